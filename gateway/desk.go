package gateway

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/session"
)

// A request is one that a client has made.
type request = servercore.Call

// A desk serves one Session as an MCP server. Its catalogue mirrors the Session's,
// and its handlers make requests through the Session.
type desk struct {
	*commons
	user    User  // the zero User is the operator
	solo    *solo // nil over HTTP
	log     *slog.Logger
	session *session.Session
	server  *servercore.Server
	ready   chan struct{} // closed once the catalogue is filled

	lease         lease
	catalog       catalog
	callers       sync.Map // a *caller for each callerKey
	tickets       sync.Map // of the login link for each upstream
	lot           lot
	subscriptions subscriptions
	crew
}

func newDesk(life context.Context, c *commons, s *session.Session, user User, only *solo) *desk {
	d := &desk{commons: c, user: user, solo: only, log: c.opts.Logger, session: s, ready: make(chan struct{})}
	if user.ID != "" {
		d.log = d.log.With("user", user.ID)
	}
	d.life, d.end = context.WithCancel(life)
	d.lot = lot{room: c.parked, user: user.ID, life: c.opts.Limits.Input}
	config := c.core
	config.Logger, config.BeforeList, config.Complete = d.log, d.beforeList, d.complete
	config.CallTool, config.ReadResource = d.callUnlisted, d.readUnlisted
	config.Subscribe, config.Unsubscribe = d.subscribe, d.unsubscribe
	if only != nil {
		config.OnNotification = only.notified
	}
	d.server = servercore.New(config)
	if only != nil {
		only.server.Store(d.server)
	}
	return d
}

// run follows the Session until it closes or the gateway does. It then calls
// closing, and returns when all that the desk began has ended.
func (d *desk) run(closing func()) {
	events := d.session.Events(d.life)
	for _, s := range d.session.Status() {
		d.reportState(s.Name, s.State, s.Err)
	}
	for _, withheld := range d.session.Withheld() {
		d.log.Debug("policy withholds a tool", "tool", withheld.Tool, "rule", withheld.Rule)
	}
	d.startMirrors()
	close(d.ready)
	for event := range events {
		d.handle(event)
	}
	closing()
	d.server.Close()
	d.dismiss()
	d.session.Close()
	d.lot.clear()
	d.workers.Wait()
}

func (d *desk) handle(e session.Event) {
	switch c := &d.catalog; e.Kind {
	case session.StateChanged, session.EventsLost:
		if e.Kind == session.StateChanged {
			d.reportState(e.Server, e.State, e.Err)
		} else {
			d.resourcesUpdated(func(string, string) bool { return true })
		}
		for _, m := range c.followers() {
			m.nudge()
		}
	case session.ToolsChanged:
		c.tools.nudge()
		if e.Server == "" { // a new policy, which covers the rest too
			c.resources.nudge()
			c.templates.nudge()
			c.prompts.nudge()
		}
	case session.ResourcesChanged:
		c.resources.nudge()
		c.templates.nudge()
	case session.PromptsChanged:
		c.prompts.nudge()
	case session.ResourceUpdated:
		d.resourcesUpdated(func(owner, uri string) bool { return owner == e.Server && covers(uri, e.URI) })
	case session.Log:
		if conn := d.solo.conn(); conn != nil {
			_ = conn.Log(*e.Log) // a client without a handshake gets only the logs of its calls
		}
	case session.Problem:
		if e.Server == "" { // such as an audit record that was lost
			d.log.Error("a Session has a problem", "error", e.Err)
		} else {
			d.log.Warn("an upstream misbehaved", "server", e.Server, "error", e.Err)
		}
	}
}

func (d *desk) reportState(name string, state session.State, err error) {
	if err != nil && state != session.Stopped && (!errors.Is(err, auth.ErrLoginRequired) || !d.offersLogin(name)) {
		d.log.Warn("an upstream is down", "server", name, "state", state, "error", err)
	}
}

// status returns the state of the named upstream.
func (d *desk) status(name string) session.Status {
	for _, s := range d.session.Status() {
		if s.Name == name {
			return s
		}
	}
	return session.Status{}
}

// hadHandshake reports whether an upstream keeps its calls and settings with the connection.
func hadHandshake(s session.Status) bool {
	rev := revision.Find(s.Info.Protocol)
	return rev == nil || !rev.Stateless
}

// A crew is the goroutines of a desk.
type crew struct {
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	ending  sync.RWMutex // orders the start of a worker and the end of life
}

// spawn starts a worker for a handler, which may still be running after dismiss. The
// work then has nothing left to wait for, and is done on the spot.
func (c *crew) spawn(work func()) {
	c.ending.RLock()
	open := c.life.Err() == nil
	if open {
		c.workers.Go(work)
	}
	c.ending.RUnlock()
	if !open {
		work()
	}
}

// dismiss tells the workers to stop. None starts afterwards.
func (c *crew) dismiss() {
	c.ending.Lock()
	defer c.ending.Unlock()
	c.end()
}
