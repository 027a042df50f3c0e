package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/backoff"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
)

// A Server is one supervised server. It serves one [Member], or many if it is
// shared.
type Server struct {
	Catalog  Catalog
	Lists    Lists
	Settings Settings

	cfg        Config
	limiter    *rate.Limiter // nil without a rate limit
	audience   audience
	life       lifecycle
	supervisor supervisor
}

// New returns a Server that has not been started.
func New(cfg Config) *Server {
	cfg.Supervision = cfg.Supervision.withDefaults()
	s := &Server{cfg: cfg}
	s.audience = audience{cfg: &s.cfg, members: map[*Member]uris{}, watchers: map[string]int{}}
	s.Catalog.init(&s.cfg, &s.audience)
	s.Settings = Settings{audience: &s.audience, lock: semaphore.NewWeighted(1)}
	s.supervisor = supervisor{
		cfg: &s.cfg, life: &s.life, catalog: &s.Catalog, settings: &s.Settings, audience: &s.audience, memory: newMemory(&s.cfg),
	}
	s.life.init(&s.cfg, &s.audience, s.supervisor.run)
	if cfg.PerSecond > 0 {
		s.limiter = rate.NewLimiter(rate.Limit(cfg.PerSecond), max(cfg.Burst, 1))
	}
	return s
}

// Name returns the name that qualifies the server's tools.
func (s *Server) Name() string { return s.cfg.Client.Name }

// Shared reports whether several Sessions may use the server.
func (s *Server) Shared() bool { return s.cfg.Shared }

// Limits returns the limits of its connections. A zero field has its default.
func (s *Server) Limits() *client.Limits { return &s.cfg.Client.Limits }

// Start has the server connect, unless it has been started or stopped before.
func (s *Server) Start() { s.life.start() }

// Restart drops the connection, if there is one, and connects again at once.
func (s *Server) Restart() { s.life.restart() }

// Settle waits for the outcome of connecting, and returns why it failed.
func (s *Server) Settle(ctx context.Context) error { return s.life.settle(ctx) }

// Close stops the server, and returns when its process is gone.
func (s *Server) Close() { s.life.close() }

// Status describes the server at one moment.
func (s *Server) Status() Status {
	status := s.life.current()
	status.Stderr, status.Problems = slices.Clone(status.Stderr), s.audience.latestProblems()
	return status
}

// Down returns why the server cannot be asked now, or nil if it can.
func (s *Server) Down() error { return s.life.current().down(s.Name()) }

// Problem reports a fault that does not end the connection.
func (s *Server) Problem(err error) { s.audience.problem(err) }

// News starts what is due to bring the catalogue up to date, and returns what to
// wait for.
func (s *Server) News() Wait {
	switch wait, state := s.life.checkLogin(); state {
	case Ready:
		return s.Catalog.behind()
	case NeedsLogin:
		return wait
	default:
		return Wait{}
	}
}

// TryAdmit is [Server.Admit] if that needs no wait. Otherwise it returns nil.
func (s *Server) TryAdmit() *Conn {
	if s.limiter != nil {
		return nil
	}
	return s.life.tryAcquire()
}

// Admit waits until a tool call may go under the rate limit, and returns the
// connection for it, which must be given to [Server.Release].
func (s *Server) Admit(ctx context.Context) (*Conn, error) {
	if s.limiter != nil {
		place := s.limiter.Reserve()
		if delay := place.Delay(); ctx.Err() != nil || delay > 0 && !backoff.Sleep(ctx, delay, nil) {
			place.Cancel()
			return nil, fmt.Errorf("server %q: waiting under its rate limit of %g calls a second: %w", s.Name(), s.cfg.PerSecond, clientcore.ContextError(ctx))
		}
	}
	return s.life.acquire(ctx)
}

// Release lets the server be stopped for idleness again.
func (s *Server) Release() { s.life.release() }

// Observe takes in how a request on c ended, and returns its error as the caller
// is to see it.
func (s *Server) Observe(ctx context.Context, c *Conn, err error) error {
	s.life.observe(c, err)
	if err == nil {
		return nil
	}
	s.life.awaitLoss(ctx, c)
	if errors.Is(err, context.DeadlineExceeded) {
		c.suspect.raise()
	}
	if hung := c.hung.Load(); hung != nil && errors.Is(err, client.ErrClosed) {
		err = *hung // it was closed for the server's fault
	}
	return s.cfg.discreet(err)
}

// Unreachable notes that a request on c could not even leave. Over HTTP that does
// not end the connection, whose other calls may yet succeed. The supervisor lists
// the tools until the server answers again.
func (s *Server) Unreachable(c *Conn, err error) {
	if s.cfg.remote() {
		c.failing.Store(true)
		s.life.degrade(c, err)
		s.Catalog.doubt()
	}
}
