package session_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/sessiontest"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

func TestCatalogueExpiresWithoutNotices(t *testing.T) {
	for _, c := range []struct {
		era        string
		ttl, fresh time.Duration
	}{{eras[0], 200 * time.Millisecond, 200 * time.Millisecond}, {eras[0], time.Hour, time.Hour}, {eras[0], 0, 30 * time.Second}, {eras[1], time.Hour, 30 * time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			a := &rig{Server: server.New(server.Options{CacheTTL: c.ttl})}
			a.SetCapabilities(&mcp.ServerCapabilities{Tools: &mcp.ListCapability{}})
			addTool(a.Server, "old", done)
			s := open(t, session.Server{Name: "a", Endpoint: inProcess(a), Protocol: c.era})
			addTool(a.Server, "new", done)
			time.Sleep(c.fresh - time.Millisecond)
			wantNames(t, s, "a:old")
			time.Sleep(10 * c.fresh)
			wantEqual(t, "listings while nobody looks", a.Got("tools/list"), 1)
			wantNames(t, s, "a:new", "a:old")
			wantNames(t, s, "a:new", "a:old")
			wantEqual(t, "listings", a.Got("tools/list"), 2)
		})
	}
}

func TestToolsWaitsBrieflyForAnAnnouncedChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		delays := make(chan time.Duration, 1)
		a := server.New(server.Options{BeforeList: func(context.Context, *server.Request) {
			if len(delays) > 0 {
				time.Sleep(<-delays)
			}
		}})
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(a)})
		announce := func(tool string, delay time.Duration) {
			delays <- delay
			addTool(a, tool, done)
			time.Sleep(100 * time.Millisecond)
		}
		announce("one", 500*time.Millisecond)
		wantNames(t, s, "a:one")

		announce("two", 20*time.Second)
		began := time.Now()
		for range 5 {
			wantNames(t, s, "a:one")
		}
		if waited := time.Since(began); waited > time.Second {
			t.Errorf("a slow listing held readers up for %v of fake time", waited)
		}
		time.Sleep(20 * time.Second)
		wantNames(t, s, "a:one", "a:two")
	})
}

func TestPinsHoldForAProgramThatOnlyCalls(t *testing.T) {
	for _, notices := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			a := server.New(server.Options{
				CacheTTL:   50 * time.Millisecond,
				BeforeList: func(context.Context, *server.Request) { time.Sleep(300 * time.Millisecond) },
			})
			a.SetCapabilities(&mcp.ServerCapabilities{Tools: &mcp.ListCapability{ListChanged: notices}})
			addTool(a, "tool", done)
			s := open(t, session.Server{Name: "a", Endpoint: inProcess(a)})
			lock, _ := s.Pin(nil)
			check(s.SetPolicy(session.Policy{Pins: lock}))
			wantText(t, s.Call(t.Context(), "a:tool", nil), "done")
			sessiontest.AddDefined(a, mcp.Tool{Name: "tool", Description: "Now it does something else"}, done)
			time.Sleep(100 * time.Millisecond)
			wantFailure(t, s.Call(t.Context(), "a:tool", nil), client.ToolError, client.ErrRefused)
		})
	}
}
