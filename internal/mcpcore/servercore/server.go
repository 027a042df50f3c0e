package servercore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/schema"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/seal"
	"github.com/patchbay/patchbay/mcp"
)

// ErrClosed is the cause of what ends, or is refused, because the server stops.
var ErrClosed = errors.New("the server is shutting down")

// Server holds what is served. It is safe for concurrent use.
type Server struct {
	cfg       Config
	err       error
	revisions []*revision.Revision // those served, the newest first
	versions  []string
	sealer    *seal.Sealer
	forms     *schema.Cache
	identity  []byte // the member of a result's _meta that names the server

	tools     catalog[*Tool]
	resources catalog[*resource]
	templates catalog[*template]
	prompts   catalog[*prompt]
	skills    catalog[*skill]
	hasSkills atomic.Bool
	watchers  watchers
	tasks     taskTable
	shared    *Conn // of the requests that belong to no connection

	declared atomic.Pointer[mcp.ServerCapabilities] // never written through
	active   atomic.Int64                           // calls and tasks that run
	idle     chan struct{}                          // closed once draining leaves none
	draining chan struct{}
	closed   chan struct{}

	mu           sync.Mutex
	conns        map[*Conn]struct{}
	offered      mcp.ServerCapabilities // follows from the handlers
	override     *mcp.ServerCapabilities
	instructions string
}

// New returns a Server. If cfg is wrong, Err says so and nothing can be served.
func New(cfg Config) *Server {
	s := &Server{
		cfg: cfg, forms: schema.NewCache(64), conns: map[*Conn]struct{}{},
		idle: make(chan struct{}), draining: make(chan struct{}), closed: make(chan struct{}),
	}
	if err := s.configure(); err != nil {
		s.err = fmt.Errorf("server options: %w", err)
	}
	s.shared = &Conn{srv: s, calls: map[callKey]*Call{}}
	s.offer(func(caps *mcp.ServerCapabilities) {
		caps.Logging = mcp.Fields{}
		if cfg.Complete != nil {
			caps.Completions = mcp.Fields{}
		}
		if cfg.ReadResource != nil {
			offerResources(caps)
		}
	})
	return s
}

// Err reports what is wrong with the configuration.
func (s *Server) Err() error { return s.err }

// Limits returns the limits in force.
func (s *Server) Limits() *Limits { return &s.cfg.Limits }

// Logger returns the server's own log.
func (s *Server) Logger() *slog.Logger { return s.cfg.Logger }

// Revision returns the served revision with the given version, or nil.
func (s *Server) Revision(version string) *revision.Revision {
	if i := slices.Index(s.versions, version); i >= 0 {
		return s.revisions[i]
	}
	return nil
}

// Newest returns the newest served revision of one era, or nil.
func (s *Server) Newest(stateless bool) *revision.Revision {
	for _, rev := range s.revisions {
		if rev.Stateless == stateless {
			return rev
		}
	}
	return nil
}

// offer changes the capabilities that follow from the handlers.
func (s *Server) offer(edit func(*mcp.ServerCapabilities)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.offered)
	caps := s.offered
	if s.override != nil {
		caps = *s.override
	} else if caps.Resources == nil && caps.Prompts == nil {
		// A server that has nothing yet is taken to be waiting for its tools.
		caps.Tools = &mcp.ListCapability{ListChanged: true}
	}
	s.declared.Store(&caps)
}

// SetCapabilities declares caps in place of those that follow from the handlers.
func (s *Server) SetCapabilities(caps *mcp.ServerCapabilities) {
	s.offer(func(*mcp.ServerCapabilities) { s.override = caps })
}

// SetInstructions sets the text that later clients are given for their model.
func (s *Server) SetInstructions(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.instructions = text
}

func (s *Server) currentInstructions() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.instructions
}

// Conns returns the open connections.
func (s *Server) Conns() []*Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

// Draining is closed when the server starts to shut down.
func (s *Server) Draining() <-chan struct{} { return s.draining }

// IsDraining reports whether the server has started to shut down.
func (s *Server) IsDraining() bool { return isClosed(s.draining) }

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// raise closes one of the server's channels, unless that has happened.
func (s *Server) raise(ch chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !isClosed(ch) {
		close(ch)
	}
}

// leave ends one piece of work that was counted in s.active.
func (s *Server) leave() {
	if s.active.Add(-1) == 0 && isClosed(s.draining) {
		s.raise(s.idle)
	}
}

// Shutdown refuses new work, ends the long-lived streams, waits for calls and
// tasks until ctx ends, and then closes the server.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.Close()
	s.active.Add(1)
	s.raise(s.draining)
	s.leave()
	select {
	case <-s.idle:
	case <-s.closed:
	case <-ctx.Done():
		if !isClosed(s.idle) {
			return ctx.Err()
		}
	}
	return nil
}

// Close cancels every call and task, and closes every connection.
func (s *Server) Close() {
	s.raise(s.draining)
	s.raise(s.closed)
	s.shared.cancelCalls(ErrClosed)
	for _, conn := range s.Conns() {
		conn.Close(ErrClosed)
	}
	s.tasks.clear()
	s.watchers.stop()
}

// errPanic is what a client learns of a panic. The value may hold secrets, so it
// goes to the server's log alone.
var errPanic = &mcp.Error{Code: mcp.CodeInternalError, Message: "the handler panicked"}

// Guard runs code that includes a user's, and turns its panic into an error.
func (s *Server) Guard(what string, run func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			s.cfg.Logger.Error("a handler panicked", "method", what, "panic", v, "stack", string(debug.Stack()))
			err = errPanic
		}
	}()
	return run()
}
