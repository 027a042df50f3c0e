package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/backoff"
	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/mcp"
)

// A supervisor is a server's one goroutine. Only it connects and disconnects.
type supervisor struct {
	cfg      *Config
	life     *lifecycle
	catalog  *Catalog
	settings *Settings
	audience *audience
	memory   memory
}

// run connects, and reconnects after each failure, until ctx ends or the server is
// to stay down: idle, or parked for good.
func (s *supervisor) run(ctx context.Context) {
	if idle := s.recall(ctx); idle {
		return
	}
	rules := &s.cfg.Supervision
	for pauses, strikes := 0, 0; ctx.Err() == nil; {
		began := time.Now()
		c, err := s.connect(ctx, began)
		up := err == nil
		if up {
			since := time.Now()
			err = s.serve(ctx, c)
			if c.answered.Load() || time.Since(since) >= rules.Stable {
				pauses, strikes = 0, 0
			}
		}
		// A remote server that cannot be reached is having an outage, which
		// ends by itself. That is no crash loop.
		if up || !s.cfg.remote() {
			strikes++
		}
		giveUp := strikes > rules.MaxRestarts && !errors.Is(err, auth.ErrLoginRequired)
		switch state, failed := s.end(ctx, c, outage{err: err, wasUp: up, giveUp: giveUp, took: time.Since(began)}); {
		case !failed, giveUp && (rules.MaxRestarts < 0 || rules.Cooldown < 0):
			return
		case giveUp:
			backoff.Sleep(ctx, rules.Cooldown, nil)
		case state == NeedsLogin && rules.Cooldown < 0:
			s.pause(ctx, rules.Backoff, math.MaxInt64)
		case state == NeedsLogin:
			s.pause(ctx, rules.Backoff, rules.Cooldown)
		default:
			s.pause(ctx, rules.Backoff/2, backoff.Delay(rules.Backoff, rules.MaxBackoff, pauses)-rules.Backoff/2)
			pauses++
		}
	}
}

// pause waits for least, and then for rest unless a request needs the server.
func (s *supervisor) pause(ctx context.Context, least, rest time.Duration) {
	backoff.Sleep(ctx, least, nil)
	backoff.Sleep(ctx, rest, s.life.demand)
}

// recall reads the Store, and reports whether what it has stands in for the server.
func (s *supervisor) recall(ctx context.Context) (idle bool) {
	rec, err := s.memory.recall(ctx)
	if s.audience.problem(err); rec.Server == nil || rec.Capabilities == nil {
		return false
	}
	s.memory.tools = s.catalog.set(rec.Tools)
	return s.life.recalled(client.Info{Protocol: rec.Protocol, Server: *rec.Server, Capabilities: *rec.Capabilities, Instructions: rec.Instructions})
}

// end closes c, which may be nil, and returns the state that the outage leads to.
// It reports false if the end was asked for.
func (s *supervisor) end(ctx context.Context, c *Conn, o outage) (state State, failed bool) {
	if c != nil {
		defer c.Close()
		o.stderr = c.Stderr()
	} else if start, ok := errors.AsType[*client.StartError](o.err); ok {
		o.stderr = start.Stderr
	}
	if o.err == nil {
		return Idle, false
	}
	if state, failed = s.life.failed(ctx, o); failed {
		s.cfg.Client.Logger.Warn("server down", "server", s.cfg.Client.Name, "state", string(state), "error", o.err)
	}
	return state, failed
}

// connect makes a connection ready for calls. It may return one beside an error,
// for the caller to read its stderr and close it.
func (s *supervisor) connect(ctx context.Context, began time.Time) (*Conn, error) {
	endpoint, opts := s.cfg.Endpoint, s.cfg.Client
	if err := s.prepare(ctx, &endpoint); err != nil {
		return nil, fmt.Errorf("server %q: %w", opts.Name, err)
	}
	opts.ProtocolHint, opts.OnEvent = cmp.Or(s.life.current().Info.Protocol, s.memory.protocol), s.onEvent
	c, err := s.open(ctx, endpoint, opts)
	if c != nil && opts.Protocol == "" {
		for _, opts.Protocol = range clientcore.InPlaceOf(c.Info().Protocol, err) {
			c.Close()
			if c, err = s.open(ctx, endpoint, opts); c == nil || clientcore.InPlaceOf(opts.Protocol, err) == nil {
				break
			}
		}
	}
	if c == nil {
		return nil, err
	}
	// A server that answers the listing with an error is up, and may have
	// prompts and resources to offer.
	if _, refused := errors.AsType[*mcp.Error](err); refused {
		s.audience.problem(fmt.Errorf("listing tools: %w", err))
		s.catalog.doubt()
	} else if err != nil {
		return c, err
	}
	if err := s.settings.restore(ctx, c); err != nil {
		return c, err
	}
	s.audience.problem(s.memory.remember(ctx, c.Info(), s.catalog.Tools()))
	return c, s.life.connected(ctx, c, time.Since(began))
}

// open connects, and lists the tools. An error beside a connection is the listing's.
func (s *supervisor) open(ctx context.Context, endpoint client.Endpoint, opts client.Options) (*Conn, error) {
	connected, err := client.Connect(ctx, endpoint, &opts)
	if err != nil {
		return nil, err
	}
	c := newConn(connected)
	ready(s.catalog.stale)
	err = s.catalog.List(ctx, c)
	if err == nil && ready(s.catalog.stale) {
		// Some servers add tools as soon as they have seen our capabilities.
		err = s.catalog.List(ctx, c)
	}
	return c, err
}

func (s *supervisor) prepare(ctx context.Context, endpoint *client.Endpoint) (err error) {
	if s.cfg.Prepare == nil {
		return nil
	}
	ctx, cancel := clientcore.WithStartLimit(ctx, cmp.Or(s.cfg.Client.Limits.Start, clientcore.DefaultStart))
	defer cancel()
	defer contain.Recover(&err)
	return s.cfg.Prepare(ctx, endpoint)
}

// serve keeps the catalogue current until the connection ends, and returns why
// it did. It returns nil after deciding to stop an idle server.
func (s *supervisor) serve(ctx context.Context, c *Conn) error {
	var idle, due <-chan time.Time
	if d := s.cfg.Supervision.IdleStop; d > 0 {
		idle = time.After(d)
	}
	var pace pacer
	defer s.catalog.caughtUp()
	for {
		if due == nil || pace.delay() > promptRefresh {
			s.catalog.caughtUp()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.Done():
			return cmp.Or(c.Err(), client.ErrDisconnected)
		case <-s.catalog.stale:
			if due == nil {
				due = time.After(pace.delay())
			}
		case <-due:
			due = nil
			changed, err := s.refresh(ctx, c)
			if pace.done(changed); err != nil || c.Core.Unheard() != nil {
				s.catalog.stale.raise() // without notices, asking is the only way to know
			}
		case <-s.catalog.expired:
			_, _ = s.refresh(ctx, c) // after a failure the catalogue just expires again
		case <-s.life.demand:
			_, _ = s.refresh(ctx, c) // it shows whether the user has logged in since
		case <-c.Core.HearingChanged():
			s.checkHearing(c)
		case <-c.suspect:
			if err := c.checkAlive(ctx, s.cfg.Client.Name, s.cfg.Supervision.Hang); err != nil {
				return err
			}
		case <-idle:
			left := s.life.stopIfIdle(ctx)
			if left <= 0 {
				return nil
			}
			idle = time.After(left)
		}
	}
}

// checkHearing makes the state say whether the server's notifications are heard.
func (s *supervisor) checkHearing(c *Conn) {
	if err := c.Core.Unheard(); err != nil {
		s.life.degrade(c, fmt.Errorf("server %q: %w", s.cfg.Client.Name, err))
		s.catalog.doubt()
	} else {
		s.catalog.expired.raise() // a listing at once finds what was missed
	}
}

// refresh lists the tools, and reports whether there was a change.
func (s *supervisor) refresh(ctx context.Context, c *Conn) (changed bool, err error) {
	before := s.catalog.Tools()
	if err := s.catalog.List(ctx, c); err != nil {
		if ctx.Err() == nil && c.alive() {
			c.failing.Store(true)
			if s.life.observe(c, err); errors.Is(err, context.DeadlineExceeded) {
				c.suspect.raise()
			}
			s.audience.problem(fmt.Errorf("listing tools: %w", err))
		}
		return false, err
	}
	s.life.recovered(c)
	if changed = s.catalog.Tools() != before; changed {
		s.audience.problem(s.memory.remember(ctx, c.Info(), s.catalog.Tools()))
	}
	return changed, nil
}

// onEvent passes a client's news on to the Sessions that may have it.
func (s *supervisor) onEvent(e client.Event) {
	switch {
	case e.Kind == client.ToolsChanged:
		s.catalog.noticed()
	case e.Kind == client.Problem:
		s.audience.problem(e.Err)
	case s.cfg.Shared && (e.Kind == client.Log || e.Kind == client.Notification):
	default:
		s.audience.publish(Event{Event: e})
	}
}
