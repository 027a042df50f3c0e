// Package interop tests Patchbay against servers and clients built on other SDKs.
package interop

import (
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/test/interop/peer"
)

func TestMain(m *testing.M) {
	peer.Main()
	goleak.VerifyTestMain(m)
}

const (
	modern    = mcp.Protocol20260728
	handshake = mcp.Protocol20251125
	oldest    = mcp.Protocol20241105
	// awkward is text that a careless transport would damage.
	awkward = "héllo\n世界"
)

type args = map[string]any

// connect puts servers into one Session, and fails unless all of them came up.
func connect(t *testing.T, handlers client.Handlers, servers ...host.Server) *session.Session {
	t.Helper()
	for i := range servers {
		servers[i].Required = true
	}
	// A peer that starts slowly on a busy machine must not be taken for an old one.
	h, err := host.New(host.Options{Servers: servers, Handlers: handlers, Limits: client.Limits{Probe: time.Minute}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	s, err := h.Connect(peer.Context(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// reach defines a server named "peer": on stdio if path is empty, and otherwise
// started here and found at that path.
func reach(t *testing.T, program peer.Program, path string) host.Server {
	if path == "" {
		return program.Stdio("peer")
	}
	return host.Server{Name: "peer", URL: program.Serve(t).URL + path}
}

func wantProtocol(t *testing.T, s *session.Session, server, want string) {
	t.Helper()
	for _, status := range s.Status() {
		if status.Name == server && status.Info.Protocol == want && len(status.Problems) == 0 {
			return
		}
	}
	t.Errorf("%s should speak %s without problems: %+v", server, want, s.Status())
}

// wantText calls a tool, which must succeed with a text that has each of parts.
func wantText(t *testing.T, s *session.Session, tool string, input args, parts ...string) {
	t.Helper()
	r := s.Call(peer.Context(t), tool, input)
	if r.Outcome != client.OK {
		t.Fatalf("%s: %v: %v", tool, r.Outcome, r.Err)
	}
	for _, part := range parts {
		if !strings.Contains(r.Text(), part) {
			t.Errorf("%s: no %q in %q", tool, part, r.Text())
		}
	}
}

// startWorking starts a call and returns once its server has reported progress.
func startWorking(t *testing.T, s *session.Session, tool string, input args) *client.Handle {
	t.Helper()
	working := make(chan struct{})
	report := sync.OnceFunc(func() { close(working) })
	handle := s.Start(peer.Context(t), tool, input, client.WithProgress(func(mcp.Progress) { report() }))
	select {
	case <-working:
	case <-handle.Done():
		t.Fatalf("%s ended without progress: %+v", tool, handle.Wait(t.Context()))
	}
	return handle
}

// eventually calls a tool until it succeeds with a text that has part.
func eventually(t *testing.T, s *session.Session, tool string, part string) {
	t.Helper()
	until(t, tool+" to say "+part, func() bool {
		r := s.Call(t.Context(), tool, nil)
		return r.Outcome == client.OK && strings.Contains(r.Text(), part)
	})
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for limit := time.Now().Add(30 * time.Second); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("waited in vain for " + what)
		}
	}
}
