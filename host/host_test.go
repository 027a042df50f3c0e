package host_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

func TestNewRefusesBadOptions(t *testing.T) {
	srv := server.New(server.Options{Name: "a"})
	for want, opts := range map[string]host.Options{
		"needs a name":  {Servers: []host.Server{{InProcess: srv}}},
		"colon":         {Servers: []host.Server{{Name: "a:b", InProcess: srv}}},
		"defined twice": {Servers: []host.Server{{Name: "a", InProcess: srv}, {Name: "a", InProcess: srv}}},
		"exactly one":   {Servers: []host.Server{{Name: "a", InProcess: srv, Command: "x"}}},
		"its URL":       {Servers: []host.Server{{Name: "a", URL: "localhost/mcp"}}},
		"wildcards":     {Policy: session.Policy{Deny: []string{"a:{x,y}"}}},
	} {
		if _, err := host.New(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
	}
}

func TestOneFailureSparesTheRest(t *testing.T) {
	servers := []host.Server{child("good", "plain"), child("bad", "broken"), {Name: "off", Disabled: true}}
	s := open(t, servers...)
	wantText(t, s.Call(t.Context(), "good:echo", text{Text: "x"}), "child says x")
	wantEqual(t, "servers", len(s.Status()), 2)
	if st := status(s, "bad"); st.State != session.Failed || !strings.Contains(st.Err.Error(), "cannot open the database") ||
		!slices.Contains(st.Stderr, "cannot open the database") {
		t.Errorf("status = %+v", st)
	}
	servers[1].Required = true
	if _, err := newHost(t, host.Options{Servers: servers}).Connect(t.Context(), nil); err == nil || !strings.Contains(err.Error(), `"bad"`) {
		t.Errorf("with a required server: %v", err)
	}
}

func TestCloseCancelsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own, shared := newRig("own"), newRig("shared")
		h := newHost(t, host.Options{Servers: []host.Server{{Name: "own", InProcess: own}, {Name: "shared", InProcess: shared, Shared: true}}})
		s, other := connect(t, h, nil), connect(t, h, &host.SessionOptions{Only: []string{"shared"}})
		events := s.Events(t.Context())
		survivor := other.Start(t.Context(), "shared:nap", nap{Millis: 9000})
		handles := []*client.Handle{s.Start(t.Context(), "own:nap", nap{Millis: 9000}), s.Start(t.Context(), "shared:nap", nap{Millis: 9000})}
		synctest.Wait()
		s.Close()
		wantEqual(t, "connections left", own.Running.Load(), 0)
		for _, r := range session.Completed(t.Context(), handles...) {
			wantFailure(t, r, client.Canceled, client.ErrClosed)
		}
		wantFailure(t, s.Call(t.Context(), "own:echo", nil), client.Canceled, client.ErrClosed)
		for range events {
			continue // until it is closed
		}
		wantText(t, survivor.Wait(t.Context()), "shared9000")
		h.Close()
		wantEqual(t, "shared connections left", shared.Running.Load(), 0)
		if _, err := h.Connect(t.Context(), nil); !errors.Is(err, client.ErrClosed) {
			t.Fatal(err)
		}
	})
}

func TestSharedServerKeepsItsStderrFromUsers(t *testing.T) {
	crashing, broken := child("a", "crashing"), child("broken", "broken")
	crashing.Shared, broken.Shared = true, true
	log := must(os.Create(t.TempDir() + "/log"))
	defer log.Close()
	h := newHost(t, host.Options{
		Servers: []host.Server{crashing, broken}, Supervision: session.Supervision{MaxRestarts: -1},
		Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	one, two := connect(t, h, &host.SessionOptions{User: "one"}), connect(t, h, &host.SessionOptions{User: "two"})
	events := two.Events(t.Context())
	r := one.Call(t.Context(), "a:crash", nil)
	wantFailure(t, r, client.ProtocolError, client.ErrDisconnected)
	next := two.Call(t.Context(), "a:pid", nil)
	wantState(t, two, "a", session.Parked)
	seen := fmt.Sprint(r.Text(), next.Text(), status(two, "a"), pending(events, session.StateChanged))
	if strings.Contains(seen, "out of cheese") {
		t.Errorf("users see %s", seen)
	}
	// A server that never came up has been told nothing of any user.
	wantEqual(t, "stderr of a failed start", strings.Join(status(two, "broken").Stderr, "\n"), "cannot open the database")
	h.Close()
	wantEqual(t, "the operator's log has it", strings.Contains(string(must(os.ReadFile(log.Name()))), "out of cheese"), true)
}
