package gateway

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/mcp"
)

// An outcome is how an upstream request ended: with err, or the result of its method.
type outcome struct {
	tool     *mcp.CallToolResult
	prompt   *mcp.GetPromptResult
	resource *mcp.ReadResourceResult

	err        error
	mayHaveRun bool
}

// A sender makes an upstream request.
type sender func(context.Context, []client.CallOption) outcome

// A target says where a request goes.
type target struct {
	owner string // the upstream
	tasks bool   // it may make a task of the request
}

// anyUpstream is the owner of a script, whose calls go to many. No upstream has
// a colon in its name. A script cannot be suspended, so it is parked instead.
const anyUpstream = ":"

// relayed is an upstream request under way.
type relayed struct {
	target
	caller   *caller
	current  atomic.Pointer[request] // a parked call is taken up by another, and so is a task
	progress throttle
	options  [5]client.CallOption
	approval approval
	*parking // nil unless it may outlive the client's request
}

// relayKey finds the *relayed in the context of a question's handler.
type relayKey struct{}

func (r *relayed) request() *request { return r.current.Load() }

// relay makes an upstream request for req, and takes its progress, logs and
// questions to the client. The outcome's error is fit for a handler to return.
func (d *desk) relay(ctx context.Context, req *request, to target, send sender) outcome {
	if d.user.ID != "" && d.lease.share() { // a call in a protocol session outlives its HTTP request
		defer d.lease.release()
	}
	earlier, err := readRound(req.State())
	if err != nil {
		return outcome{err: err}
	}
	if earlier.Ticket != "" {
		r, err := d.lot.take(earlier.Ticket)
		if err != nil {
			return outcome{err: err}
		}
		return d.attend(ctx, req, r)
	}
	if earlier.Login != "" {
		d.awaitLogin(ctx, req, earlier.Login, earlier.Link)
	}

	r := &relayed{target: to, caller: d.callerOf(req), approval: approvalOf(req, earlier)}
	r.current.Store(req)
	opts := d.callOptions(r, earlier)
	if r.caller.mayPark || to.tasks && req.CanDefer() {
		d.detach(r, send, opts)
		return d.attend(ctx, req, r)
	}
	return d.conclude(ctx, req, r, d.send(ctx, r, send, opts))
}

func (d *desk) callOptions(r *relayed, earlier round) []client.CallOption {
	req, opts := r.request(), append(r.options[:0], r.caller.identity)
	if req.WantsProgress() {
		r.progress.send = func(p mcp.Progress) { r.request().Progress(p) }
		opts = append(opts, client.WithProgress(r.progress.report))
	}
	if level := req.LogLevel(); level != "" {
		opts = append(opts, client.WithLog(level, r.log))
	}
	if r.tasks {
		opts = append(opts, r.taskOption())
	}
	if !req.CanWait() && r.owner != anyUpstream {
		if checkpoint := d.checkpoint(req, r.owner, earlier); checkpoint != nil {
			opts = append(opts, client.WithResume(checkpoint))
		}
	}
	return opts
}

func (d *desk) send(ctx context.Context, r *relayed, send sender, opts []client.CallOption) outcome {
	out := send(context.WithValue(ctx, relayKey{}, r), opts)
	r.progress.release()
	if r.owner == anyUpstream {
		r.caller.lentRoots.Range(func(owner, _ any) bool {
			d.recallRoots(r.caller, owner.(string))
			return true
		})
	} else {
		d.recallRoots(r.caller, r.owner)
	}
	return out
}

// conclude turns how the upstream request ended into how the client's does.
func (d *desk) conclude(ctx context.Context, req *request, r *relayed, out outcome) outcome {
	if out.err == nil {
		return out
	}
	if suspended, ok := errors.AsType[*client.Suspended](out.err); ok {
		if suspended.Checkpoint == nil {
			return outcome{err: r.approval.ask(req)}
		}
		return outcome{err: suspend(req, suspended.Checkpoint, r.approval.given)}
	}
	if server, ok := call.NeedsLogin(out.err); ok && !out.mayHaveRun && d.offersLogin(server) {
		return d.askLogin(ctx, req, server, r.approval.given)
	}
	return outcome{err: d.explain(ctx, req, out)}
}
