// Package gateway serves a whole Session as one MCP server.
//
// It is a server whose catalogue mirrors the Session's, and whose handlers make
// requests of their own to the upstream servers. No message is forwarded, so
// nothing of a client's envelope or credentials can reach an upstream.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

// Options configure a Gateway.
type Options struct {
	// Solo says that there is just one client, as on stdio. What an upstream says
	// outside any call is then that client's; otherwise it is nobody's.
	Solo bool
	// Unprefixed serves the tools and prompts of the only upstream under their own names.
	Unprefixed bool

	// Tokens are the bearer tokens that get in over HTTP. Without any, all do.
	Tokens []string
	// AllowedHosts and AllowedOrigins are as in [server.HTTPOptions].
	AllowedHosts, AllowedOrigins []string
	// StateKey is as in [server.Options].
	StateKey []byte

	Limits Limits
	// Logger gets what an operator should know, and clients should not.
	Logger *slog.Logger
}

// Limits bound what clients can cost. Start from [DefaultLimits].
type Limits struct {
	Requests     int // under way at once
	MessageBytes int
	Parked       int // calls kept in memory while their clients answer

	Call  time.Duration // if set, caps each upstream's own limit on a call
	Input time.Duration // for a client's answer
	Start time.Duration // for upstreams that are not required, before serving without them
	Drain time.Duration // for the calls under way, once told to stop
}

// DefaultLimits returns the limits that docs/limits.md gives.
func DefaultLimits() Limits {
	return Limits{
		Requests: 1024, MessageBytes: 64 << 20, Parked: 256,
		Input: 10 * time.Minute, Start: 15 * time.Second, Drain: 25 * time.Second,
	}
}

// upkeepTimeout bounds a request that the gateway makes for itself.
const upkeepTimeout = 5 * time.Second

// A Gateway is made by [New], started, served once, and closed.
type Gateway struct {
	opts      Options
	log       *slog.Logger
	host      *host.Host
	session   *session.Session // set by Start
	server    *server.Server
	upstreams map[string]*upstream // never written after New
	bare      string               // the upstream that goes unprefixed, if any

	fixedRoots bool // the config gives roots to some upstream

	catalog       catalog
	callers       sync.Map // a *caller for each callerKey
	lot           lot
	subscriptions subscriptions

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	ending  sync.RWMutex // orders the start of a worker and the end of life
}

// An upstream is what the gateway knows of a server besides what the Session does.
type upstream struct {
	required bool
	roots    roots.Handler // the operator's, which no client can replace
	watchers watchers      // of its roots
}

// New checks the options and the policy. It starts nothing.
func New(config host.Options, opts Options) (*Gateway, error) {
	g := &Gateway{opts: opts, log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), upstreams: map[string]*upstream{}}
	g.lot.limits = opts.Limits
	config.Servers = slices.Clone(config.Servers)
	for i := range config.Servers {
		if config.Servers[i].Disabled {
			continue
		}
		if err := g.adopt(&config.Servers[i], &config); err != nil {
			return nil, err
		}
	}
	if opts.Unprefixed && len(g.upstreams) != 1 {
		return nil, fmt.Errorf("only a single server can go unprefixed, and there are %d", len(g.upstreams))
	}
	config.Approver = func(context.Context, *session.Call) error {
		return errors.New("the gateway has no operator to ask, and a client cannot approve its own call")
	}
	serving := server.Options{
		Name: "patchbay", Version: config.Info.Version, StateKey: opts.StateKey, Logger: g.log,
		Limits: server.Limits{MessageBytes: opts.Limits.MessageBytes, InFlight: opts.Limits.Requests, Input: opts.Limits.Input},
		HTTP: server.HTTPOptions{
			AllowedHosts: opts.AllowedHosts, AllowedOrigins: opts.AllowedOrigins, Auth: bearer(opts.Tokens),
			Limits: server.HTTPLimits{Requests: opts.Limits.Requests},
		},
		BeforeList: g.beforeList, CallTool: g.callUnlisted, ReadResource: g.readUnlisted, Complete: g.complete,
		Subscribe: g.subscribe, Unsubscribe: g.unsubscribe, OnNotification: g.notified,
	}
	err := serving.Validate()
	if err == nil {
		g.host, err = host.New(config)
	}
	if err != nil {
		return nil, err
	}
	g.server = server.New(serving)
	g.life, g.end = context.WithCancel(context.Background())
	return g, nil
}

// adopt makes s an upstream.
func (g *Gateway) adopt(s *host.Server, config *host.Options) error {
	u, paths := &upstream{required: s.Required}, s.Roots
	if paths == nil {
		paths = config.Roots
	}
	if paths != nil {
		set, err := roots.New(paths...)
		if err != nil {
			return err
		}
		u.roots = set.Handler()
	}
	g.upstreams[s.Name], g.fixedRoots = u, g.fixedRoots || u.roots.List != nil
	if g.opts.Unprefixed {
		g.bare = s.Name
	}
	// A handshake comes before any client does, so it offers all that one might serve.
	s.Handlers = *g.handlers(everything, g.askAnyone)
	s.Handlers.Roots.Watch = u.watchers.add
	s.Shared = false // there is only one Session
	if most := g.opts.Limits.Call; most > 0 {
		s.Limits.Call = min(most, cmp.Or(s.Limits.Call, config.Limits.Call, most))
	}
	return nil
}

// Start connects the upstreams, and fails only if a required one does.
func (g *Gateway) Start(ctx context.Context) (err error) {
	connecting, required := ctx, false
	for _, u := range g.upstreams {
		required = required || u.required
	}
	if !required {
		var cancel context.CancelFunc
		connecting, cancel = context.WithTimeout(ctx, g.opts.Limits.Start)
		defer cancel()
	}
	if g.session, err = g.host.Connect(connecting, nil); err != nil {
		return err
	}
	events := g.session.Events(g.life)
	for _, s := range g.session.Status() {
		g.reportState(s.Name, s.State, s.Err)
	}
	for _, withheld := range g.session.Withheld() {
		g.log.Debug("policy withholds a tool", "tool", withheld.Tool, "rule", withheld.Rule)
	}
	g.startMirrors(ctx)
	g.workers.Go(func() {
		for event := range events {
			g.handle(event)
		}
	})
	return ctx.Err()
}

// Close cancels what is under way, and returns when the upstreams have stopped.
func (g *Gateway) Close() {
	g.server.Close()
	g.ending.Lock()
	g.end()
	g.ending.Unlock()
	g.host.Close()
	g.workers.Wait()
}

// spawn starts a worker for a handler, which may still be running after Close. The
// work then has nothing left to wait for, and is done on the spot.
func (g *Gateway) spawn(work func()) {
	g.ending.RLock()
	open := g.life.Err() == nil
	if open {
		g.workers.Go(work)
	}
	g.ending.RUnlock()
	if !open {
		work()
	}
}

func (g *Gateway) handle(e session.Event) {
	switch c := &g.catalog; e.Kind {
	case session.StateChanged, session.EventsLost:
		if e.Kind == session.StateChanged {
			g.reportState(e.Server, e.State, e.Err)
		} else {
			g.resourcesUpdated(func(string, string) bool { return true })
		}
		for _, m := range c.followers() {
			m.nudge()
		}
	case session.ToolsChanged:
		c.tools.nudge()
	case session.ResourcesChanged:
		c.resources.nudge()
		c.templates.nudge()
	case session.PromptsChanged:
		c.prompts.nudge()
	case session.ResourceUpdated:
		g.resourcesUpdated(func(owner, uri string) bool { return owner == e.Server && covers(uri, e.URI) })
	case session.Log:
		if conn := g.soloConn(); conn != nil {
			_ = conn.Log(*e.Log) // a client without a handshake gets only the logs of its calls
		}
	case session.Problem:
		g.log.Warn("an upstream misbehaved", "server", e.Server, "error", e.Err)
	}
}

func (g *Gateway) reportState(name string, state session.State, err error) {
	if err != nil && state != session.Stopped {
		g.log.Warn("an upstream is down", "server", name, "state", state, "error", err)
	}
}

// soloConn returns the connection of the only client, or nil.
func (g *Gateway) soloConn() *server.Conn {
	if g.opts.Solo {
		for _, conn := range g.server.Conns() {
			return conn
		}
	}
	return nil
}

// status returns the state of the named upstream.
func (g *Gateway) status(name string) session.Status {
	for _, s := range g.session.Status() {
		if s.Name == name {
			return s
		}
	}
	return session.Status{}
}

// hadHandshake reports whether an upstream keeps its calls and settings with the
// connection. Revisions are dates, so they sort as text.
func hadHandshake(s session.Status) bool { return s.Info.Protocol < mcp.Protocol20260728 }
