package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/agent/internal/history"
	"github.com/patchbay/patchbay/agent/internal/reply"
	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/agent/internal/tool"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/internal/toolargs"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// plan works out which tool a model's call means, and with what arguments. atCut
// says that the model ran out of tokens while writing it.
func plan(offer *tool.Offer, made llm.ToolCall, atCut bool) *state.Call {
	c := &state.Call{ID: made.ID, Name: made.Name, Phase: state.Undecided}
	args, err := toolargs.Read([]byte(made.Arguments))
	if atCut && !strings.HasPrefix(strings.TrimSpace(made.Arguments), "{") {
		err = llm.ErrBadArguments // nothing written yet is not the same as no arguments
	}
	t, unknown := offer.Resolve(c.Name)
	if wrapper, ok := t.(tool.Wrapper); ok && err == nil {
		var name string
		name, args, err = wrapper.Unwrap(args)
		c.Name = cmp.Or(name, c.Name)
		if t, unknown = offer.Resolve(c.Name); err == nil && c.Name == made.Name {
			unknown = fmt.Errorf("%w %q: it cannot call itself", client.ErrUnknownTool, name)
		}
	}
	return prepared(c, t, unknown, args, err)
}

// prepared gives c its tool's name and the repaired arguments, or refuses it.
func prepared(c *state.Call, t tool.Tool, unknown error, args []byte, unreadable error) *state.Call {
	if unknown == nil {
		c.Name = t.Definition().QualifiedName
	}
	switch {
	case unreadable != nil:
		c.Refuse(fmt.Errorf("the tool was not run: %w", unreadable))
	case unknown != nil:
		c.Arguments = args
		c.Refuse(unknown)
	default:
		c.Arguments = toolargs.Repair(args, t.Definition().InputSchema)
	}
	return c
}

// A dispatcher runs the calls of one step in parallel, and the calls that those
// make. Each goes the same way: open, decide, start, settle. Its methods run on
// the turn's goroutine.
type dispatcher struct {
	*scope
	offer   *tool.Offer
	desk    desk
	active  int   // calls that are running
	made    int   // calls of the step, nested ones too
	replied int   // bytes of the replies so far
	halt    error // why a sub-agent stopped where it can go on later
}

// run returns when each call has ended or waits.
func (d *dispatcher) run(ctx context.Context) error {
	var batch []*running
	for _, c := range d.state.Calls {
		if d.made++; c.Inner != nil && len(c.Inner.Messages) == 0 {
			d.made += len(c.Inner.Calls)
		}
		if c.Phase != state.Undecided && c.Phase != state.Ready {
			continue
		}
		r := d.open(c, nil)
		if d.decide(ctx, r); ctx.Err() != nil {
			return ctx.Err()
		}
		if c.Phase == state.Ready {
			batch = append(batch, r)
		}
	}
	d.desk.bell = make(chan struct{}, 1)
	if err := d.start(elicitation.WithConversation(ctx, slices.Clip(d.state.Messages)), batch...); err != nil {
		return err
	}
	d.desk.serve(func() bool { return d.active > 0 }, d.fail)
	return cmp.Or(ctx.Err(), d.halt)
}

// open finds the tool of a call, which parent made if it is not nil.
func (d *dispatcher) open(c *state.Call, parent *running) *running {
	r := &running{dispatcher: d, record: c, id: c.ID, owner: d.state}
	resolve := d.offer.Resolve
	if parent != nil {
		r.owner, resolve = parent.record.Inner, d.offer.Lookup
	}
	if outer := cmp.Or(parent, d.within); outer != nil {
		r.id, r.parentID = outer.id+"/"+c.ID, outer.id
	}
	var unknown error
	if r.tool, unknown = resolve(c.Name); unknown == nil {
		r.definition = r.tool.Definition()
	} else if c.Failure == "" {
		c.Refuse(unknown)
	}
	return r
}

// start records that the calls are about to leave, and only then runs them.
func (d *dispatcher) start(ctx context.Context, batch ...*running) error {
	if len(batch) == 0 {
		return nil
	}
	setPhase := func(p state.Phase) {
		for _, r := range batch {
			r.record.Phase = p
		}
	}
	setPhase(state.Started)
	if err := d.save(ctx, state.Running); err != nil {
		setPhase(state.Ready)
		return err
	}
	for _, r := range batch {
		if !r.announced {
			r.announced = true
			d.emit(r.event(ToolStarted))
		}
		d.active++
		r.launch(ctx, func(result client.Result) {
			d.active--
			d.settle(ctx, r, result)
		})
	}
	return nil
}

// settle records how a run ended: with a reply, with a question, or with
// arguments that a person changed, which are then decided on and run.
func (d *dispatcher) settle(ctx context.Context, r *running, result client.Result) {
	c, again := r.record, false
	defer func() {
		if !again && r.ended != nil {
			r.ended(result)
		}
	}()
	r.report()
	if d.reopen(ctx, r, result) {
		if d.decide(ctx, r); c.Phase == state.Ready && d.halt == nil && ctx.Err() == nil {
			err := d.start(ctx, r)
			if again = err == nil; again {
				return
			}
			d.fail(err)
		}
		if !tool.Waits(result) {
			result = tool.Suspend() // a call that waits is never a failure
		}
	} else if r.ended != nil {
		c.Finish(nil, state.ResultOf(result))
	} else {
		c.Finish(d.reply(ctx, r, result), nil)
	}
	finished := r.event(ToolFinished)
	if finished.Result = result; d.driver.StoresEvents {
		d.emit(finished)
	} else {
		defer d.emit(finished) // so that a result that was reported is never lost
	}
	if err := d.save(ctx, state.Running); err != nil {
		d.fail(err)
	}
}

// reopen moves a call that has not ended with this result to its next phase.
func (d *dispatcher) reopen(ctx context.Context, r *running, result client.Result) bool {
	c := r.record
	paused, _ := errors.AsType[*client.Suspended](result.Err)
	switch waits := d.canWait && tool.Waits(result); {
	case c.Failure != "":
		return false
	case waits && paused.Checkpoint != nil:
		c.Checkpoint = paused.Checkpoint
		if approved := r.proposed.Load(); approved != nil {
			c.Shown = *approved
		}
		r.owner.Await(c, state.NeedsInput)
		return true
	case waits && c.Inner != nil && (c.Inner.Waiting() || d.halt != nil):
		if r.owner.Await(c, state.NeedsInner); d.halt != nil {
			c.Phase = state.Ready
		}
		return true
	case result.Err == nil || result.MayHaveRun:
		return false
	}
	return d.awaitLogin(ctx, r, result.Err) || d.reconsider(r, result.Err)
}

// awaitLogin has a call wait for a login, if it needs one and there is a link to it.
func (d *dispatcher) awaitLogin(ctx context.Context, r *running, cause error) bool {
	server, needed := call.NeedsLogin(cause)
	if !needed || d.driver.Login == nil {
		return false
	}
	url := d.driver.Login(ctx, server, cause)
	if _, err := elicitation.ParseLink(&elicitation.Request{Params: &mcp.ElicitParams{URL: url}}); err != nil {
		return false
	}
	r.record.Login = state.Login{Server: server, URL: url}
	r.owner.Await(r.record, state.NeedsLogin)
	return true
}

// reply turns a result into what the model reads, and keeps one that is too large.
func (d *dispatcher) reply(ctx context.Context, r *running, result client.Result) *llm.ToolResult {
	c, opts := r.record, reply.Options{Media: d.agent.opts.Media, MediaBytes: d.limits.MediaBytes}
	if d.agent.opts.Resources {
		opts.Server = r.definition.Server
	}
	draft := reply.Of(result, opts)
	if c.Inner != nil && !result.MayHaveRun { // it was stopped between two of its runs
		draft.Text = strings.TrimSpace(draft.Text + "\n" + c.Inner.Effects())
	}
	// Results that each fit could still crowd each other out of the window.
	most := d.limits.ResultBytes
	if len(draft.Text) <= most && history.TextTokens(d.replied+len(draft.Text)) > d.limits.ContextTokens/4*3 {
		most /= 3
	}
	if len(draft.Text) > most && !r.definition.Paged {
		if d.results.Keep(ctx, &d.state.Memory, c.ID, &draft, most) != nil {
			draft.Cut(most)
			draft.Text += "\n[The rest could not be kept: the store failed.]"
		}
	}
	d.replied += len(draft.Text)
	if c.Edited {
		draft.Text = fmt.Sprintf("[The user changed the arguments to %s]\n%s", c.Arguments, draft.Text)
	}
	return draft.To(c.ID)
}
