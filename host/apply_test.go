package host_test

import (
	"strings"
	"testing"
	"testing/synctest"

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
