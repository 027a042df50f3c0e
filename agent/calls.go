package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// plan works out which tool the model's i-th call means, and with what
// arguments. atCut says that the model ran out of tokens while writing it.
func (t *turn) plan(call llm.ToolCall, i int, atCut bool) *callState {
	c := &callState{Call: Call{ID: call.ID, Name: call.Name}, Phase: undecided}
	args, err := call.Input()
	if atCut && !codec.IsObject([]byte(strings.TrimSpace(call.Arguments))) {
		err = llm.ErrBadArguments // nothing written yet is not the same as no arguments
	}
	if err == nil && call.Name == callTool {
		var name string
		name, args, err = unwrap(args)
		c.Name = cmp.Or(name, c.Name)
	}
	if err == nil {
		err = codec.Valid(args, codec.DefaultMaxDepth)
	}
	if err == nil && ambiguous(args) {
		err = errors.New("an object in the arguments has the same key twice")
	}
	if tool, unknown := t.session.Tool(c.Name); unknown == nil {
		c.Name = tool.QualifiedName
		if err == nil {
			args = dropNulls(args, tool.InputSchema)
		}
	}
	switch {
	case err != nil:
		c.refuse(fmt.Errorf("the tool was not run: %w", err))
	case i >= t.opts.Limits.Calls:
		c.refuse(overLimit("tool calls in a step", t.opts.Limits.Calls))
	default:
		c.Arguments = args
	}
	return c
}

// ambiguous reports duplicate keys, with which a person could approve one value
// and a server act on the other.
func ambiguous(args []byte) bool {
	return !jsontext.Value(args).IsValid(jsontext.AllowInvalidUTF8(true))
}

func (c *callState) refuse(err error) {
	c.Phase, c.Failure, c.err = ready, err.Error(), err
}

func (c *callState) browses() bool { return c.Name == searchTools || c.Name == describeTool }

// runCalls takes the step's calls as far as they can go without a person who
// is not here.
func (t *turn) runCalls(ctx context.Context) error {
	var batch []*callState
	for _, c := range t.Calls {
		var unknown error
		c.Tool, unknown = t.session.Tool(c.Name)
		if c.Phase == undecided {
			t.decide(ctx, c, unknown)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if c.Phase == ready {
			batch = append(batch, c)
		}
	}
	if len(batch) == 0 {
		return nil
	}

	setPhase := func(p phase) {
		for _, c := range batch {
			c.Phase = p
		}
	}
	setPhase(started)
	if err := t.journal.save(ctx, running, t.state); err != nil {
		setPhase(ready)
		return err
	}
	t.fanOut(ctx, batch)
	return ctx.Err()
}

// decide moves a call on from undecided, unless ctx ends first.
func (t *turn) decide(ctx context.Context, c *callState, unknown error) {
	if unknown != nil && !c.browses() {
		c.refuse(unknown)
		return
	}
	if t.opts.Approve == nil || c.browses() {
		c.Phase = ready
		return
	}
	switch err := guard("the approval hook", func() error { return t.opts.Approve(ctx, c.Call) }); {
	case ctx.Err() != nil:
	case err == nil:
		c.Phase, c.Approved = ready, c.Tool.NeedsApproval
	case errors.Is(err, client.ErrSuspend) && t.opts.Store == nil:
		c.refuse(fmt.Errorf("%w: %w", client.ErrRefused, errNoStore))
	case errors.Is(err, client.ErrSuspend):
		t.await(c, needsApproval)
	case errors.Is(err, client.ErrRefused):
		c.refuse(err)
	default:
		c.refuse(fmt.Errorf("%w: %w", client.ErrRefused, err))
	}
}

func (t *turn) await(c *callState, p phase) {
	t.Asked++
	c.Phase, c.Question = p, t.Asked
}

// fanOut runs calls in parallel, and returns when each has ended.
func (t *turn) fanOut(ctx context.Context, batch []*callState) {
	type ending struct {
		i      int
		result client.Result
	}
	ended := make(chan ending, len(batch))
	progressed := make(chan struct{}, 1)
	latest := make([]atomic.Pointer[mcp.Progress], len(batch))

	callCtx := elicitation.WithConversation(ctx, slices.Clip(t.Messages))
	callCtx = context.WithValue(callCtx, suspendableKey{}, t.opts.Store != nil)
	var wg sync.WaitGroup
	defer wg.Wait()
	for i, c := range batch {
		t.emit(Event{Kind: ToolStarted, Call: c.Call})
		handle := t.start(callCtx, c, func(p mcp.Progress) {
			latest[i].Store(&p)
			select {
			case progressed <- struct{}{}:
			default:
			}
		})
		// Each call ends with ctx, and only its own result knows if it may have run.
		wg.Go(func() { ended <- ending{i, handle.Wait(context.WithoutCancel(ctx))} })
	}

	report := func(i int) {
		if p := latest[i].Swap(nil); p != nil && batch[i].Phase == started {
			t.emit(Event{Kind: Progress, Call: batch[i].Call, Progress: *p})
		}
	}
	for left := len(batch); left > 0; {
		select {
		case <-progressed:
			for i := range batch {
				report(i)
			}
		case e := <-ended:
			left--
			report(e.i)
			result := t.settle(batch[e.i], e.result)
			if err := t.journal.save(ctx, running, t.state); err != nil {
				t.fail(err)
			}
			t.emit(Event{Kind: ToolFinished, Call: batch[e.i].Call, Result: result})
		}
	}
}

func (t *turn) start(ctx context.Context, c *callState, onProgress func(mcp.Progress)) *client.Handle {
	call := c.Call
	switch {
	case c.Failure != "":
		r := client.Result{Outcome: client.ToolError, Err: cmp.Or(c.err, errors.New(c.Failure))}
		if errors.Is(r.Err, client.ErrUnknownTool) {
			r = client.Failed(r.Err)
		}
		if !c.browses() {
			t.session.RecordRefusal(ctx, c.Name, c.Arguments, r)
		}
		return client.Go(ctx, func(context.Context) client.Result { return r })
	case c.browses():
		return client.Go(ctx, func(ctx context.Context) client.Result { return t.browse(ctx, call) })
	}
	opts := []client.CallOption{client.WithProgress(onProgress)}
	if c.Checkpoint != nil {
		opts = append(opts, client.WithResume(c.Checkpoint))
	}
	if c.Approved || c.Checkpoint != nil { // the latter got past approval when it began
		ctx = session.Approved(ctx, c.Name)
	}
	return t.session.Start(ctx, c.Name, c.Arguments, opts...)
}

// settle records how a call ended: with a reply, or with a question. It returns
// the result to report, in which a call that waits is never a failure.
func (t *turn) settle(c *callState, r client.Result) client.Result {
	paused, isPaused := errors.AsType[*client.Suspended](r.Err)
	refusal, isRefusal := errors.AsType[*session.PolicyError](r.Err)
	switch {
	case t.opts.Store != nil && isPaused:
		c.Checkpoint = paused.Checkpoint
		t.await(c, needsInput)
	case t.opts.Store != nil && isRefusal && errors.Is(refusal.Err, client.ErrSuspend) && !c.Approved && !r.MayHaveRun:
		t.await(c, needsApproval) // by the Session's own Approver
		return client.Failed(&client.Suspended{})
	default:
		c.Phase, c.Reply, c.Checkpoint, c.Failure = done, t.reply(c.ID, r), nil, ""
	}
	return r
}
