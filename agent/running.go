package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/agent/internal/tool"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/toolargs"
	"github.com/patchbay/patchbay/mcp"
)

// A running is one call while a dispatcher has it, and its tool's [tool.Host]. The
// Host's methods run on the tool's goroutines, and reach the turn through its desk.
type running struct {
	dispatcher   *dispatcher
	record       *state.Call
	owner        *state.Turn // whose Calls has the record
	id, parentID string      // with the IDs of the calls that they lie within
	tool         tool.Tool   // nil if there is none of that name
	definition   tool.Definition
	ended        func(client.Result) // gives a nested call's result to the tool that made it

	announced bool
	edits     int
	children  map[string]*state.Call // by key

	granted  grant // as it was when the run began
	proposed atomic.Pointer[json.RawMessage]
	progress atomic.Pointer[mcp.Progress]
}

func (r *running) call() Call {
	c := r.record
	return Call{ID: r.id, Name: c.Name, Arguments: c.Arguments, Edited: c.Edited, Tool: r.definition.Tool}
}

func (r *running) event(kind EventKind) Event {
	return Event{Kind: kind, Parent: r.parentID, Call: r.call()}
}

// launch runs the call on a goroutine, and posts done with its result.
func (r *running) launch(ctx context.Context, done func(client.Result)) {
	d, c := r.dispatcher, r.record
	r.granted = grantOf(c)
	var failure error
	if c.Failure != "" {
		failure = cmp.Or(c.Err, errors.New(c.Failure))
	}
	described := r.call()
	run := &tool.Call{ID: r.id, Arguments: c.Arguments, Offer: d.offer, Host: r, Notes: slices.Clip(c.Notes), Checkpoint: c.Checkpoint, CanWait: d.canWait}
	go func() {
		ctx, cancel := context.WithCancel(ctx)
		result := client.Result{Outcome: client.ToolError, Err: errors.New("the tool ended its goroutine"), MayHaveRun: true}
		defer func() {
			cancel()
			d.desk.post(func() { done(result) })
		}()
		if err := guard("the tool", func() error {
			if failure != nil {
				result = r.refuse(ctx, described, failure)
			} else {
				result = r.run(ctx, described, run)
			}
			return nil
		}); err != nil {
			result.Err = err
		}
	}()
}

// run runs the tool inside the Tool hook.
func (r *running) run(ctx context.Context, described Call, call *tool.Call) (result client.Result) {
	if hook := r.dispatcher.agent.opts.Hooks.Tool; hook != nil {
		var end func(client.Result)
		if ctx, end = hook(ctx, described); end != nil {
			result = client.Result{Outcome: client.ToolError, Err: errors.New("the tool panicked"), MayHaveRun: true}
			defer func() { end(result) }()
		}
	}
	return r.tool.Run(ctx, call)
}

// refuse returns the result of a call that never reaches its tool, and has the
// Session audit it if it was meant for a server or a tool of the program.
func (r *running) refuse(ctx context.Context, call Call, why error) client.Result {
	result := client.Result{Outcome: client.ToolError, Err: why}
	if errors.Is(why, client.ErrUnknownTool) {
		result = client.Failed(why)
	}
	if r.tool == nil || r.definition.Guarded || r.definition.Ruled {
		r.dispatcher.agent.session.RecordRefusal(ctx, call.Name, call.Arguments, result)
	}
	return result
}

// Progress implements [tool.Host].
func (r *running) Progress(p mcp.Progress) {
	if r.progress.Swap(&p) == nil {
		r.dispatcher.desk.post(r.report)
	}
}

func (r *running) report() {
	if p := r.progress.Swap(nil); p != nil && r.record.Phase == state.Started {
		e := r.event(Progress)
		e.Progress = *p
		r.dispatcher.emit(e)
	}
}

// Note implements [tool.Host].
func (r *running) Note(entry json.RawMessage) {
	r.dispatcher.desk.post(func() { r.record.Notes = append(r.record.Notes, entry) })
}

// Start implements [tool.Host].
func (r *running) Start(ctx context.Context, key, name string, args json.RawMessage) *client.Handle {
	callCtx, cancel := context.WithCancelCause(ctx)
	ended := make(chan client.Result, 1)
	r.dispatcher.desk.post(func() { r.nest(callCtx, key, name, args, func(result client.Result) { ended <- result }) })
	return client.Go(ctx, func(ctx context.Context) client.Result {
		defer cancel(nil)
		defer context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })()
		return <-ended
	})
}

// nest takes a nested call as far as it goes, and calls ended once.
func (r *running) nest(ctx context.Context, key, name string, args json.RawMessage, ended func(client.Result)) {
	d := r.dispatcher
	c, same := r.child(key, name, args)
	if !same {
		ended(client.Failed(tool.ErrDiverged))
		return
	}
	if c.Phase == state.Done {
		ended(c.Result.Client())
		return
	}
	child := d.open(c, r)
	child.ended = ended
	switch d.decide(ctx, child); {
	case c.Waiting():
		ended(tool.Suspend())
	case c.Phase == state.Started:
		ended(client.Failed(tool.ErrDiverged))
	case ctx.Err() != nil:
		ended(client.Failed(ctx.Err()))
	default:
		if err := d.start(ctx, child); err != nil {
			d.fail(err)
			ended(client.Failed(err))
		}
	}
}

// child returns the record of a nested call, which it makes if the key is new, and
// whether that is a record of this name and these arguments.
func (r *running) child(key, name string, args json.RawMessage) (c *state.Call, same bool) {
	d, parent := r.dispatcher, r.record
	if parent.Inner == nil {
		parent.Inner = new(state.Turn)
	}
	if r.children == nil {
		r.children = map[string]*state.Call{}
		for _, c := range parent.Inner.Calls {
			r.children[c.ID] = c
		}
	}
	digest := sha256.Sum256(slices.Concat([]byte(name+"\n"), args))
	if c = r.children[key]; c != nil {
		return c, slices.Equal(c.Digest, digest[:])
	}
	t, unknown := d.offer.Lookup(name)
	args, unreadable := toolargs.Read(args)
	c = prepared(&state.Call{ID: key, Name: name, Phase: state.Undecided, Digest: digest[:]}, t, unknown, args, unreadable)
	if d.made++; d.made > d.limits.Calls {
		c.Refuse(overLimit("tool calls in a step", d.limits.Calls))
	}
	parent.Inner.Calls, r.children[key] = append(parent.Inner.Calls, c), c
	return c, true
}

// inParent runs f on the goroutine of the turn that made the call, and waits.
func (r *running) inParent(f func(*scope)) { r.dispatcher.desk.do(func() { f(r.dispatcher.scope) }) }
