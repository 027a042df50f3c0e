package host_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/session"
)

func TestApplyTouchesOnlyWhatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rigs, defs := map[string]*rig{}, map[string]host.Server{}
		for _, name := range []string{"kept", "keptShared", "changed", "changedShared", "removed", "added"} {
			rigs[name] = newRig(name)
			defs[name] = host.Server{Name: name, InProcess: rigs[name], Shared: strings.HasSuffix(name, "Shared")}
		}
		h := newHost(t, host.Options{Servers: []host.Server{defs["kept"], defs["keptShared"], defs["changed"], defs["changedShared"], defs["removed"]}})
		s, _ := connect(t, h, nil), connect(t, h, nil)
		running := s.Start(t.Context(), "kept:nap", nap{Millis: 1000})
		next := host.Options{Servers: []host.Server{defs["changed"], defs["changedShared"], defs["added"], defs["kept"], defs["keptShared"]}}
		next.Servers[0].Protocol, next.Servers[1].Protocol = eras[1], eras[1]

		next.Policy.Allow = []string{"["}
		wantEqual(t, "an invalid config is refused", h.Apply(t.Context(), next) != nil, true)
		wantState(t, s, "removed", session.Ready)

		next.Policy.Allow = []string{"nap"}
		check(h.Apply(t.Context(), next))
		wantNames(t, s, "added:nap", "changed:nap", "changedShared:nap", "kept:nap", "keptShared:nap")
		wantText(t, running.Wait(t.Context()), "kept1000")
		wantEqual(t, "revision", status(s, "changedShared").Info.Protocol, eras[1])
		for name, want := range map[string][2]int32{
			"kept": {2, 2}, "keptShared": {1, 1}, "changed": {4, 2}, "changedShared": {2, 1}, "removed": {2, 0}, "added": {2, 2},
		} {
			wantEqual(t, "starts and connections of "+name, [2]int32{rigs[name].Starts.Load(), rigs[name].Running.Load()}, want)
		}
	})
}

func TestApplyWaitsForNoEarlierApply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bank := host.Server{Name: "bank", InProcess: newServer("bank", "pay")}
		slow := host.Server{Name: "slow", InProcess: late{StreamServer: newServer("slow"), Delay: 30 * time.Second}, Required: true}
		h := newHost(t, host.Options{Servers: []host.Server{bank}})
		s, first := connect(t, h, nil), make(chan error)
		go func() { first <- h.Apply(t.Context(), host.Options{Servers: []host.Server{bank, slow}}) }()
		synctest.Wait()
		began := time.Now()
		check(h.Apply(t.Context(), host.Options{Servers: []host.Server{bank, slow}, Policy: session.Policy{Deny: []string{"pay"}}}))
		wantRefusal(t, s.Call(t.Context(), "bank:pay", nil), session.RuleDeny)
		wantEqual(t, "fake time", time.Since(began), 0)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		slow.Protocol = eras[1]
		err := h.Apply(ctx, host.Options{Servers: []host.Server{bank, slow}})
		if !errors.Is(err, host.ErrNotAllStarted) || !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
			t.Fatalf("after %v: %v", time.Since(began), err)
		}
		check(<-first)
		wantText(t, s.Call(t.Context(), "slow:echo", text{Text: "x"}), "slow says x")
	})
}

func TestApplyWithDrainLosesNoCall(t *testing.T) {
	for _, shared := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			old, next := newRig("old"), newRig("new")
			with := func(srv client.StreamServer) host.Options {
				return host.Options{Drain: 10 * time.Second, Servers: []host.Server{{Name: "a", InProcess: srv, Shared: shared, Limits: client.Limits{InFlight: 2}}}}
			}
			h := newHost(t, with(old))
			s := connect(t, h, nil)
			quick, endless := s.Start(t.Context(), "a:nap", nap{Millis: 5000}), s.Start(t.Context(), "a:nap", nap{Millis: 50_000})
			synctest.Wait()
			queued := s.Start(t.Context(), "a__echo", text{Text: "x"})
			synctest.Wait()
			check(h.Apply(t.Context(), with(next)))
			wantText(t, s.Call(t.Context(), "a__echo", text{Text: "x"}), "new says x")
			wantText(t, quick.Wait(t.Context()), "old5000")
			wantText(t, queued.Wait(t.Context()), "new says x")
			wantFailure(t, endless.Wait(t.Context()), client.Canceled, client.ErrClosed)
			time.Sleep(time.Second)
			wantEqual(t, "old connections", old.Running.Load(), 0)
		})
	}
}
