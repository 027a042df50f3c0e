package session

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

// A call is sent at most maxSends times, and of those at most two may have run.
const (
	maxSends    = 4
	resendPause = 20 * time.Millisecond
)

// Call calls a tool by qualified name or alias, and waits for its result. args
// is a struct, a map, raw JSON or nil.
//
// A call to a server that is idle or restarting waits for it. A call that a
// lost connection interrupted is sent again only if it never left, or if a
// trusted server marks the tool read-only or idempotent.
func (s *Session) Call(ctx context.Context, name string, args any, opts ...client.CallOption) client.Result {
	t := s.table.Load()
	m, e := t.route(name)
	if e != nil && m.direct {
		if c, v := m.up.live.Load(), t.judge(m, e); c != nil && v.refusal == "" && !v.approval {
			r := c.Call(ctx, e.tool.Name, args, opts...)
			if r.Value != nil {
				m.up.observe(c, nil)
				return r
			}
			m.up.observe(c, r.Err)
			if !interrupted(r) {
				return r
			}
			return s.dispatch(ctx, name, args, opts, &delivery{sends: 1, last: r, lastClient: c, lastTool: e.tool})
		}
	}
	return s.dispatch(ctx, name, args, opts, &delivery{})
}

// Start begins a call and returns at once. The arguments are encoded before it
// returns, so the caller may reuse them.
func (s *Session) Start(ctx context.Context, name string, args any, opts ...client.CallOption) *client.Handle {
	raw, err := s.encode(name, args)
	raw, opts = bytes.Clone(raw), slices.Clone(opts)
	return client.Go(ctx, func(ctx context.Context) client.Result {
		if err != nil {
			return client.Failed(err)
		}
		return s.Call(ctx, name, json.RawMessage(raw), opts...)
	})
}

// encode encodes arguments under the nesting limit of the named tool's server.
func (s *Session) encode(name string, args any) (json.RawMessage, error) {
	depth := 0
	if m, _ := s.table.Load().route(name); m != nil {
		depth = m.up.def.Limits.Depth
	}
	return codec.Arguments(args, depth)
}

// dispatch is the whole way of a call: audit around interceptors around
// approval, limits and sending.
func (s *Session) dispatch(ctx context.Context, name string, args any, opts []client.CallOption, d *delivery) client.Result {
	start := time.Now()
	call := &Call{User: s.opts.User, Tool: Tool{QualifiedName: name}, Options: slices.Clip(opts)}
	r, last := s.run(ctx, call, args, d)
	if s.opts.Audit.Logger != nil {
		s.opts.Audit.record(ctx, call, last, r, time.Since(start))
	}
	return r
}

// run completes call and runs it. It also returns the last delivery that the
// interceptors let through, if any.
func (s *Session) run(ctx context.Context, call *Call, args any, d *delivery) (client.Result, *delivery) {
	var err error
	if call.Arguments, err = s.encode(call.Tool.QualifiedName, args); err != nil {
		return client.Failed(err), nil
	}
	m, tool, err := s.resolve(ctx, call.Tool.QualifiedName)
	if tool.QualifiedName != "" {
		call.Tool = tool
	}
	if err != nil {
		return d.failed(err), nil
	}
	d.member, d.name = m, tool.QualifiedName
	ctx, unbind := m.bind(ctx)
	defer unbind()
	if len(s.opts.Interceptors) == 0 {
		return d.send(ctx, call), d
	}
	return intercept(ctx, *call, s.opts.Interceptors, d)
}

// resolve finds a tool that may be called, asking its server if the catalogue
// does not have it.
func (s *Session) resolve(ctx context.Context, name string) (*member, Tool, error) {
	t := s.table.Load()
	m, e := t.route(name)
	if e == nil && m != nil {
		err := m.with(ctx, func(ctx context.Context, l lease) error {
			_ = l.up.listOnMiss(ctx, l.client) // if it fails, the tool is as unknown as before
			return ctx.Err()
		})
		if err != nil {
			return nil, Tool{}, err
		}
		t = s.table.Load()
		m, e = t.route(name)
	}
	if e == nil {
		return nil, Tool{}, t.unknownTool(name, m)
	}
	tool, err := t.admit(m, e)
	return m, tool, err
}

// A delivery is one call's progress towards its server.
type delivery struct {
	member   *member
	name     string          // qualified
	args     json.RawMessage // as the interceptors left them
	approved json.RawMessage // the arguments that were approved, if any

	sends      int
	mayHaveRun bool // of the sends before the last
	last       client.Result
	lastClient *client.Client
	lastTool   Tool
}

// send takes a call from the last interceptor to its server.
func (d *delivery) send(ctx context.Context, call *Call) client.Result {
	m := d.member
	d.args = call.Arguments
	for {
		if d.sends > 0 {
			if !d.mayResend() {
				return d.result(d.last)
			}
			// A lost process is seen a moment before its supervisor hears of it.
			sleep(ctx, time.Duration(d.sends)*resendPause, d.lastClient.Done())
		}
		c, tool, err := d.prepare(ctx, call)
		if err != nil {
			return d.failed(err)
		}
		if d.last.MayHaveRun && !m.safeToRepeat(&tool) { // it came back with other hints
			m.up.release()
			return d.result(d.last)
		}
		r := c.Call(ctx, tool.Name, call.Arguments, m.options(call.Options)...)
		m.up.release()
		if r.Value != nil {
			m.up.observe(c, nil)
		} else {
			m.up.observe(c, r.Err)
		}
		d.mayHaveRun = d.mayHaveRun || d.last.MayHaveRun
		d.sends, d.last, d.lastClient, d.lastTool = d.sends+1, r, c, tool
	}
}

// prepare gets approval, a turn under the rate limit and a connection, which
// the caller must release.
func (d *delivery) prepare(ctx context.Context, call *Call) (*client.Client, Tool, error) {
	m := d.member
	for {
		tool, err := d.tool()
		if err == nil && d.unapproved(&tool, call) {
			err = m.session.approve(ctx, &Call{User: m.session.opts.User, Tool: tool, Arguments: call.Arguments})
			if err == nil {
				d.approved = append(json.RawMessage{}, call.Arguments...)
			}
		}
		if err == nil {
			err = m.up.throttle(ctx)
		}
		if err != nil {
			return nil, Tool{}, err
		}
		c, err := m.up.acquire(ctx)
		if err != nil {
			return nil, Tool{}, err
		}
		// While we waited, the policy may have changed, or the server come up
		// with another definition of the tool.
		if tool, err = d.tool(); err == nil && !d.unapproved(&tool, call) {
			return c, tool, nil
		}
		m.up.release()
	}
}

// tool returns the called tool as the catalogue and the policy have it now.
func (d *delivery) tool() (Tool, error) {
	t := d.member.session.table.Load()
	m, e := t.route(d.name)
	switch {
	case m != d.member:
		return Tool{}, fmt.Errorf("server %q: %w", d.member.up.def.Name, client.ErrClosed)
	case e == nil:
		return Tool{}, t.unknownTool(d.name, m)
	}
	return t.admit(m, e)
}

func (d *delivery) unapproved(tool *Tool, call *Call) bool {
	return tool.NeedsApproval && (d.approved == nil || !bytes.Equal(d.approved, call.Arguments))
}

func interrupted(r client.Result) bool {
	return r.Outcome == client.ProtocolError && errors.Is(r.Err, client.ErrDisconnected)
}

func (d *delivery) mayResend() bool {
	if !interrupted(d.last) || d.sends >= maxSends {
		return false
	}
	// A call that was in flight at two crashes is likely their cause.
	return !d.last.MayHaveRun || !d.mayHaveRun && d.member.safeToRepeat(&d.lastTool)
}

func (m *member) safeToRepeat(t *Tool) bool {
	a := t.Annotations
	return m.trusted && a != nil && (isTrue(a.ReadOnlyHint) || isTrue(a.IdempotentHint))
}

func isTrue(hint *bool) bool { return hint != nil && *hint }

// result makes r account for the earlier sends of its call.
func (d *delivery) result(r client.Result) client.Result {
	r.MayHaveRun = r.MayHaveRun || d.mayHaveRun || d.last.MayHaveRun
	return r
}

// failed ends a call that could not be sent, or not sent again.
func (d *delivery) failed(err error) client.Result {
	r := client.Failed(err)
	var down *downError
	if errors.As(err, &down) {
		r.Outcome = client.ProtocolError // whatever the cause wraps
	}
	if d.last.MayHaveRun && r.Outcome != client.Canceled {
		r = d.last // what happened to the call matters more than why it was not repeated
	}
	return d.result(r)
}

// throttle waits for a turn under the server's rate limit.
func (u *upstream) throttle(ctx context.Context) error {
	if u.limiter == nil {
		return nil
	}
	turn := u.limiter.Reserve()
	if delay := turn.Delay(); delay > 0 {
		sleep(ctx, delay, nil)
	}
	if err := ctx.Err(); err != nil {
		turn.Cancel()
		return fmt.Errorf("server %q: waiting under its rate limit of %g calls a second: %w", u.def.Name, u.def.Rate.PerSecond, err)
	}
	return nil
}
