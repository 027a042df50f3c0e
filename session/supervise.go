package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

// supervise is the upstream's one goroutine. It ends when the server is to
// stay down: stopped, idle, or parked for good.
func (u *upstream) supervise() {
	u.recall(u.ctx)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.state == Connecting && u.def.Supervision.Lazy && !u.wanted && u.catalog.Load().known {
		u.setLocked(Idle, nil)
	}
	// The state is Connecting again after a restart, and after a request that
	// came while an idle server was being stopped.
	for u.state == Connecting {
		ctx, cancel := context.WithCancel(u.ctx)
		u.interrupt = cancel
		u.mu.Unlock()
		u.keepUp(ctx)
		cancel()
		u.mu.Lock()
	}
	u.running, u.interrupt = false, nil
}

// keepUp connects, and reconnects after each failure, until ctx ends or the
// server is to stay down.
func (u *upstream) keepUp(ctx context.Context) {
	rules := u.def.Supervision
	backoff, strikes := rules.Backoff, 0
	for ctx.Err() == nil {
		c, err := u.connect(ctx)
		up := err == nil
		if up {
			since := time.Now()
			err = u.serve(ctx, c)
			if u.answered.Load() || time.Since(since) >= rules.Stable {
				backoff, strikes = rules.Backoff, 0
			}
		}
		// A remote server that cannot be reached is having an outage, which
		// ends by itself. That is no crash loop.
		if up || !u.remote() {
			strikes++
		}
		giveUp := strikes > rules.MaxRestarts && !errors.Is(err, auth.ErrLoginRequired)
		state := u.fail(ctx, c, err, up, giveUp)
		if c != nil {
			c.Close()
		}
		switch {
		case state == "":
			return
		case giveUp && (rules.MaxRestarts < 0 || rules.Cooldown < 0):
			return
		case giveUp:
			sleep(ctx, rules.Cooldown, nil)
		case state == NeedsLogin:
			sleep(ctx, rules.Backoff, nil)
			if rules.Cooldown < 0 {
				sleep(ctx, math.MaxInt64, u.demand)
			} else {
				sleep(ctx, rules.Cooldown, u.demand)
			}
		default:
			// Demand can cut the pause short, but not to nothing.
			sleep(ctx, rules.Backoff/2, nil)
			sleep(ctx, backoff/2+rand.N(backoff/2+1)-rules.Backoff/2, u.demand)
			backoff = min(2*backoff, rules.MaxBackoff)
		}
	}
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
}

// fail records the end of a connection, or of an attempt at one, and returns
// the new state. It returns "" if the end was asked for.
func (u *upstream) fail(ctx context.Context, c *client.Client, err error, wasUp, giveUp bool) State {
	var stderr []string
	if c != nil {
		stderr = c.Stderr()
	} else if start, ok := errors.AsType[*client.StartError](err); ok {
		stderr = start.Stderr
	}
	u.mu.Lock()
	if err == nil || ctx.Err() != nil {
		u.mu.Unlock()
		return ""
	}
	state := Restarting
	switch {
	case errors.Is(err, auth.ErrLoginRequired):
		state = NeedsLogin
	case !u.wasReady:
		state = Failed
	case giveUp:
		state = Parked
	}
	if !wasUp {
		u.failures++
		drain(u.demand) // those callers now have their answer
	}
	shown := err
	if u.shared && wasUp && u.used { // its last lines may be about any user
		shown = u.discreet(err)
	} else if len(stderr) > 0 {
		u.stderr = stderr
	}
	u.live.Store(nil)
	u.setLocked(state, shown)
	u.mu.Unlock()
	u.log.Warn("server down", "server", u.def.Name, "state", string(state), "error", err)
	return state
}

// connect makes a connection ready for calls. It may return a client beside an
// error, for the caller to read its stderr and close it.
func (u *upstream) connect(ctx context.Context) (*client.Client, error) {
	u.mu.Lock()
	hint := u.info.Protocol
	u.mu.Unlock()
	c, err := client.Connect(ctx, u.def.Endpoint, &client.Options{
		Name: u.def.Name, Info: u.host, Extensions: u.extensions, Protocol: u.def.Protocol, ProtocolHint: cmp.Or(hint, u.memory.protocol),
		Handlers: u.def.Handlers, Limits: u.def.Limits, Logger: u.log,
		OnEvent: u.onEvent, Fingerprint: u.def.Fingerprint,
	})
	if err != nil {
		return nil, err
	}
	drain(u.stale)
	drain(u.watchdog.suspect)
	err = u.listTools(ctx, c)
	if err == nil && drain(u.stale) {
		// Some servers add tools as soon as they have seen our capabilities.
		err = u.listTools(ctx, c)
	}
	// A server that answers the listing with an error is up, and may have
	// prompts and resources to offer.
	var refusal *mcp.Error
	if errors.As(err, &refusal) {
		u.problem(fmt.Errorf("listing tools: %w", err))
		u.markStale()
	} else if err != nil {
		return c, err
	}
	if err := u.restore(ctx, c); err != nil {
		return c, err
	}
	u.remember(ctx, c.Info())

	u.mu.Lock()
	defer u.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return c, err
	}
	if u.state == Restarting || u.state == Parked {
		u.restarts++
	}
	was := u.info
	u.info, u.wasReady, u.used, u.lastUsed = c.Info(), true, false, time.Now()
	if u.info.Instructions != was.Instructions {
		u.publishLocked(Event{Kind: ToolsChanged})
	}
	// Whatever changed while the server was away went unannounced.
	if u.info.Capabilities.Resources != nil || was.Capabilities.Resources != nil {
		u.publishLocked(Event{Kind: ResourcesChanged})
	}
	if u.info.Capabilities.Prompts != nil || was.Capabilities.Prompts != nil {
		u.publishLocked(Event{Kind: PromptsChanged})
	}
	u.answered.Store(false)
	u.live.Store(c)
	drain(u.demand)
	u.setLocked(Ready, nil)
	return c, nil
}

// serve keeps the catalogue current until the connection ends, and returns why
// it did. It returns nil after deciding to stop an idle server.
func (u *upstream) serve(ctx context.Context, c *client.Client) error {
	var idle, due <-chan time.Time
	if d := u.def.Supervision.IdleStop; d > 0 {
		idle = time.After(d)
	}
	var pace pacer
	defer u.caughtUp()
	for {
		if due == nil || pace.delay() > promptRefresh {
			u.caughtUp()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.Done():
			return cmp.Or(c.Err(), client.ErrDisconnected)
		case <-u.stale:
			if due == nil {
				due = time.After(pace.delay())
			}
		case <-due:
			due = nil
			changed, err := u.refresh(ctx, c)
			if pace.done(changed); err != nil {
				u.markStale()
			}
		case <-u.expired:
			_, _ = u.refresh(ctx, c) // after a failure the catalogue just expires again
		case <-u.watchdog.suspect:
			if err := u.checkAlive(ctx, c); err != nil {
				return err
			}
		case <-idle:
			left := u.stopIfIdle(ctx)
			if left <= 0 {
				return nil
			}
			idle = time.After(left)
		}
	}
}

// stopIfIdle makes the server Idle, or returns how long that is at least away.
func (u *upstream) stopIfIdle(ctx context.Context) time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	limit := u.def.Supervision.IdleStop
	if u.busy > 0 || len(u.watchers) > 0 || ctx.Err() != nil {
		return limit
	}
	left := limit - time.Since(u.lastUsed)
	if left <= 0 {
		u.live.Store(nil)
		u.setLocked(Idle, nil)
	}
	return left
}

// onEvent passes a client's news on to the Sessions that may have it.
func (u *upstream) onEvent(e client.Event) {
	switch {
	case e.Kind == client.ToolsChanged:
		u.mu.Lock()
		defer u.mu.Unlock()
		u.markStale()
		u.fallBehindLocked()
		return
	case e.Kind == client.Problem:
		u.problem(e.Err)
		return
	case u.shared && (e.Kind == client.Log || e.Kind == client.Notification):
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.publishLocked(Event{Kind: EventKind(e.Kind), URI: e.URI, Log: e.Log, Method: e.Method, Params: e.Params})
}
