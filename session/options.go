package session

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/upstream"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session/search"
	"github.com/patchbay/patchbay/store"
)

// Options configures a Session. The zero value permits every call and grants
// servers nothing.
type Options struct {
	// User says whose Session this is, in audit records and in the keys of
	// remembered catalogues.
	User string
	// Info is how the host introduces itself to servers, as in [client.Options].
	Info mcp.Implementation
	// Extensions are announced to every server, as in [client.Options].
	Extensions mcp.Fields
	// Handlers answers the servers' requests for sampling, input and roots.
	Handlers client.Handlers

	// Policy is the operator's policy.
	Policy Policy
	// UserPolicy applies on top of Policy, and can only narrow it.
	UserPolicy Policy
	// Approver decides on calls that need approval. Without one they are refused.
	Approver Approver
	// Interceptors wrap every call of a visible tool, the first outermost.
	Interceptors []Interceptor
	// Audit, if it has a Logger, gets a record of every call.
	Audit Audit

	// Ranker builds the index for [Session.Search]. The default is lexical.
	Ranker search.Ranker
	// ToolBudget is reported by [Session.ToolBudget].
	ToolBudget ToolBudget
	// EventBuffer is how far a consumer of [Session.Events] may fall behind. The
	// default is 256 events.
	EventBuffer int

	// Store, if set, remembers each server's revision, and the catalogue of a
	// lazy server, beyond the life of the Session.
	Store store.Store
	// Logger gets diagnostics. The default is silent.
	Logger *slog.Logger
	// OnClose, if set, is called once, when the Session has closed.
	OnClose func()
}

// A ToolBudget is the size of catalogue above which an agent should offer its
// model tool search in place of every definition. Zero leaves it to the agent.
type ToolBudget struct {
	Count int // of tools
	Bytes int // of their definitions
}

// A Server is one server's place in a Session.
type Server struct {
	// Name qualifies the server's tools. It is any text without a colon.
	Name string
	// Required makes [Connect] fail if this server does.
	Required bool
	// Trusted makes the server's read-only and idempotent hints count, both for
	// policy and for resending a call whose reply was lost.
	Trusted bool
	// Policy applies to this server's tools only.
	Policy Policy
	// Handlers replaces the Session's handlers for this server, field by field.
	Handlers client.Handlers

	// Shared, if set, is the connection to use, under the name that it was
	// shared with. The fields below are then ignored.
	Shared *Shared

	// Endpoint says how to reach the server.
	Endpoint client.Endpoint
	// Prepare, if set, runs before each attempt to connect, for up to Limits.Start. It
	// may set the fields of a copy of Endpoint, for example to put fresh secrets in a
	// new Env. Its error fails that attempt.
	Prepare func(context.Context, *client.Endpoint) error
	// Protocol pins a revision. The default detects it.
	Protocol string
	// Limits bounds the connection. Its InFlight is the concurrency limit.
	Limits client.Limits
	// Rate bounds how fast tool calls are sent.
	Rate Rate
	// Supervision says when the server is started, restarted and stopped.
	Supervision Supervision
	// Fingerprint is as in [client.Options].
	Fingerprint func() string
	// Err, if set, is why the server cannot be started. It fails that server alone.
	Err error
}

// Validate reports a definition that no Session accepts.
func (s Server) Validate() error {
	switch {
	case s.Name == "":
		return errors.New("a server needs a name")
	case s.Shared != nil && s.Shared.server.Name() != s.Name:
		return fmt.Errorf("server %q: the connection was shared as %q", s.Name, s.Shared.server.Name())
	case s.Err != nil:
		return nil // it never gets tools, and its status says why
	case s.Shared == nil && strings.Contains(s.Name, ":"):
		return fmt.Errorf("server %q: a name cannot contain a colon, which ends it in a qualified name", s.Name)
	case s.Rate.PerSecond < 0 || s.Rate.Burst < 0:
		return fmt.Errorf("server %q: a rate limit cannot be negative", s.Name)
	case min(s.Supervision.Backoff, s.Supervision.MaxBackoff, s.Supervision.Stable, s.Supervision.IdleStop) < 0:
		return fmt.Errorf("server %q: a supervision time cannot be negative", s.Name)
	}
	if err := s.Policy.Validate(); err != nil {
		return fmt.Errorf("server %q: %w", s.Name, err)
	}
	return nil
}

// A Rate bounds the tool calls on one connection. Calls above it wait,
// under their context. The zero Rate is no bound.
type Rate struct {
	PerSecond float64
	Burst     int // how many may go at once after a pause; at least 1
}

// Supervision says when a server is started, restarted and stopped. A zero field
// takes its default.
type Supervision struct {
	// Lazy puts off starting a server whose catalogue is remembered in the
	// Store until something needs it.
	Lazy bool
	// IdleStop, if set, stops a server that has had no request for so long and
	// has no subscription. The next request starts it again. By default a server
	// keeps running.
	IdleStop time.Duration

	// Backoff is the pause before the first restart. It doubles, with jitter,
	// up to MaxBackoff. The defaults are 100 milliseconds and 30 seconds.
	Backoff, MaxBackoff time.Duration
	// MaxRestarts is how many restarts in a row may fail before the server is
	// parked. The default is 5. If it is negative, the server is never restarted
	// automatically.
	MaxRestarts int
	// Stable is how long a server must stay up for its restart to count as a
	// success. Answering a call counts too. The default is 10 seconds.
	Stable time.Duration
	// Hang is how long a server may answer nothing, not even a ping, after a
	// request has timed out. It is then restarted. The default is a minute, and a
	// negative value turns this off.
	Hang time.Duration
	// Cooldown is how long a server that is parked, or needs a login, rests before
	// one more try. The default is 5 minutes. If it is negative, there is no such try.
	Cooldown time.Duration
}

func (o *Options) orDefault() Options {
	var opts Options
	if o != nil {
		opts = *o
	}
	opts.Logger, opts.Interceptors = contain.Logger(opts.Logger), slices.Clone(opts.Interceptors)
	if opts.Audit.Logger != nil {
		opts.Audit.Logger = contain.Logger(opts.Audit.Logger)
	}
	return opts
}

func (o *Options) validate() error {
	if o.Audit.Strict && o.Audit.Logger == nil {
		return errors.New("a strict audit needs a Logger")
	}
	return errors.Join(o.Policy.Validate(), o.UserPolicy.Validate())
}

// config describes the server to package upstream.
func (s *Server) config(opts *Options, commons *upstream.Commons) upstream.Config {
	return upstream.Config{
		Endpoint: s.Endpoint, Prepare: s.Prepare, Err: s.Err,
		Client: client.Options{
			Name: s.Name, Info: opts.Info, Extensions: opts.Extensions, Protocol: s.Protocol,
			Handlers: s.Handlers, Limits: s.Limits, Fingerprint: s.Fingerprint, Logger: opts.Logger,
		},
		Supervision: upstream.Supervision(s.Supervision), PerSecond: s.Rate.PerSecond, Burst: s.Rate.Burst,
		User: opts.User, Store: opts.Store, Commons: commons,
	}
}
