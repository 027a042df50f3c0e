package session

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchbay/patchbay/client"
	calls "github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
)

// A call is sent at most maxSends times, and of those at most two may have run.
const (
	maxSends    = 4
	resendPause = 20 * time.Millisecond
)

// A delivery is one call's progress towards its server.
type delivery struct {
	member   *member
	name     string          // qualified
	args     json.RawMessage // as the interceptors left them
	approved json.RawMessage // the arguments that were approved, if any

	gate       calls.Gate
	patience   patience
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
			if !d.mayResend(ctx) {
				if errors.Is(d.last.Err, client.ErrDisconnected) && !d.last.MayHaveRun {
					m.up.unreachable(d.lastClient, d.last.Err)
				}
				return d.result(d.last)
			}
			// A lost process is seen a moment before its supervisor hears of it.
			_ = d.patience.wait(ctx, func(ctx context.Context) error {
				sleep(ctx, time.Duration(d.sends)*resendPause, d.lastClient.Done())
				return nil
			})
		}
		c, tool, err := d.prepare(ctx, call)
		if err != nil {
			return d.failed(err)
		}
		if d.last.MayHaveRun && !m.safeToRepeat(&tool) { // it came back with other hints
			m.up.release()
			return d.result(d.last)
		}
		sent, opts := time.Now(), m.options(d.patience.shorten(call.Options, d.sends > 0))
		if m.up.crowded() {
			opts = append(slices.Clip(opts), d.judgeAgain(call))
		}
		r := m.up.call(ctx, c, tool.Name, call.Arguments, opts)
		d.patience.spent += time.Since(sent)
		m.up.release()
		if errors.Is(r.Err, errVerdictChanged) {
			continue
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
		if err == nil && d.gate != nil && (d.sends == 0 || d.unapproved(&tool, call)) {
			var approved bool
			if approved, err = d.gate(ctx, calls.Proposal{Tool: d.name, Arguments: call.Arguments, NeedsApproval: tool.NeedsApproval}); approved {
				d.approved = call.Arguments
			}
			if err != nil {
				return nil, Tool{}, err
			}
		}
		if err == nil && d.unapproved(&tool, call) {
			err = m.session.approve(ctx, &Call{User: m.session.opts.User, Tool: tool, Arguments: call.Arguments})
			if err == nil {
				d.approved = append(json.RawMessage{}, call.Arguments...)
			}
		}
		var c *client.Client
		if err == nil {
			err = d.patience.wait(ctx, func(ctx context.Context) (err error) {
				if err = m.up.throttle(ctx); err == nil {
					c, err = m.up.acquire(ctx)
				}
				return err
			})
		}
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

// crowded reports whether a call may have to wait for a turn in the client.
func (u *upstream) crowded() bool {
	return u.def.Limits.InFlight > 0 || u.watchdog.cohort.Load().Load() >= clientcore.DefaultInFlight/2
}

var errVerdictChanged = errors.New("the policy changed while the call waited for its turn")

// judgeAgain takes a call back from the client if, by the time that it has its
// turn, it may no longer be sent.
func (d *delivery) judgeAgain(call *Call) client.CallOption {
	return func(o *clientcore.CallOptions) {
		o.OnTurn = func() error {
			if tool, err := d.tool(); err != nil || d.unapproved(&tool, call) {
				return errVerdictChanged
			}
			return nil
		}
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

// interrupted reports whether a call lost its connection, or found it closed
// for a restart.
func (m *member) interrupted(ctx context.Context, r *client.Result) bool {
	return r.Outcome == client.ProtocolError && errors.Is(r.Err, client.ErrDisconnected) ||
		!r.MayHaveRun && errors.Is(r.Err, client.ErrClosed) && ctx.Err() == nil && m.ctx.Err() == nil
}

func (d *delivery) mayResend(ctx context.Context) bool {
	if !d.member.interrupted(ctx, &d.last) || d.sends >= maxSends || d.patience.spent >= d.patience.limit {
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
	} else if _, refused := errors.AsType[*PolicyError](err); refused {
		r.Outcome = client.ToolError // likewise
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
	if ctx.Err() != nil {
		turn.Cancel()
		return fmt.Errorf("server %q: waiting under its rate limit of %g calls a second: %w", u.def.Name, u.def.Rate.PerSecond, clientcore.ContextError(ctx))
	}
	return nil
}

// A patience is what is left of a call's time. The client has a clock of its own
// for each send; this one covers the waits before it, and the earlier sends.
type patience struct {
	limit time.Duration
	own   bool          // the limit is the caller's, not the server's
	idle  time.Duration // the server's limit on a call without progress
	spent time.Duration
}

func newPatience(m *member, opts []client.CallOption) patience {
	p := patience{limit: cmp.Or(m.up.def.Limits.Call, clientcore.DefaultCall), idle: cmp.Or(m.up.def.Limits.Idle, clientcore.DefaultIdle)}
	if total := requested(opts).Total; total > 0 {
		p.limit, p.own = total, true
	}
	return p
}

// requested returns what a call's options ask for.
func requested(opts []client.CallOption) clientcore.Request {
	var o clientcore.CallOptions
	_ = clientcore.Apply(&o, opts) // the client reports a bad one
	return o.Request
}

// wait runs a wait under the time that is left.
func (p *patience) wait(ctx context.Context, wait func(context.Context) error) error {
	start := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, p.limit-p.spent, &clientcore.TimeoutError{What: "a call", Limit: p.limit})
	defer cancel()
	err := wait(ctx)
	p.spent += time.Since(start)
	return err
}

// shorten takes the time spent off a caller's own timeout, and for a call that is
// sent again, off the server's too.
func (p *patience) shorten(opts []client.CallOption, again bool) []client.CallOption {
	if !p.own && !again || p.spent < time.Millisecond {
		return opts
	}
	if !p.own {
		opts = append([]client.CallOption{client.WithIdleTimeout(p.idle)}, opts...)
	}
	return append(slices.Clip(opts), client.WithTimeout(max(p.limit-p.spent, time.Millisecond).Round(time.Millisecond)))
}
