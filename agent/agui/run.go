package agui

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/store"
)

// A run is one request. It reads the thread, gives it the client's input, and
// follows the turn. Its first snapshot is sent only once the input is stored, so
// an error before that means that nothing has changed.
type run struct {
	*handler
	key  thread.Key
	in   *input
	out  *stream
	view *view

	cursor  thread.Cursor // of the last update in the view
	state   thread.Update // the last change of status
	started bool          // this run has set the turn going
	usage   []usage
}

func (r *run) serve(ctx context.Context) {
	r.out.send(event{Type: "RUN_STARTED", ThreadID: r.in.ThreadID, RunID: r.in.RunID, ProtocolVersion: protocolVersion})
	err := r.replay(ctx)
	if err == nil {
		err = r.start(ctx)
	}
	if err == nil {
		err = r.follow(ctx)
	}
	switch {
	case ctx.Err() != nil:
		if r.started && r.opts.StopOnDisconnect {
			r.stop(ctx)
		}
	case err != nil:
		e, whole := explain(err)
		if !whole {
			r.opts.Logger.Error("agui: a run failed", "user", r.key.User, "thread", r.key.ID, "error", err)
		}
		r.out.send(e)
	default:
		r.out.send(r.ending())
	}
}

// replay builds the view of what is stored.
func (r *run) replay(ctx context.Context) error {
	info, err := r.threads.Stat(ctx, r.key)
	if errors.Is(err, store.ErrNotFound) {
		r.state.Status = thread.Done
		return nil
	} else if err != nil {
		return err
	}
	for u, err := range r.threads.Follow(ctx, r.key, 0) {
		if err != nil {
			return err
		}
		r.apply(u)
		// Only a turn that is running would keep Follow from ending.
		if info.Status == thread.Running && u.Cursor >= info.Cursor || u.Status == thread.Running && u.Cursor > info.Cursor {
			break
		}
	}
	return nil
}

func (r *run) apply(u thread.Update) {
	r.view.apply(u)
	r.cursor = u.Cursor
	switch u.Kind {
	case thread.StatusChange:
		r.state = u
	case thread.UserMessage:
		r.state = thread.Update{Status: thread.Running}
	}
}

// start gives the thread what is new in the input, if anything is.
func (r *run) start(ctx context.Context) error {
	answers, err := readAnswers(r.in.Resume, r.state.Questions, r.view.asked)
	if err != nil {
		return err
	}
	id, message, err := r.in.newMessage(r.view.sent)
	if err != nil {
		return err
	}
	var in thread.Input
	switch {
	case len(message.Parts) > 0:
		// A message gives up the turn that waits, so it may follow only questions that are turned down.
		accepted := func(a elicitation.Answer) bool { return a.Action == elicitation.Accept }
		if len(answers) < len(r.state.Questions) || slices.ContainsFunc(slices.Collect(maps.Values(answers)), accepted) {
			return refuse(codeInterrupted, "Answer the open question first, or stop the turn.")
		}
		in = thread.Input{ID: id, Message: message}
	case len(answers) > 0:
		in = thread.Input{Answers: answers}
	case r.state.Status == thread.Failed && (r.in.retry() || len(r.in.Messages) > 0):
	case r.state.Status == thread.Stopped && r.in.retry():
	default:
		return nil
	}
	_, err = r.threads.Start(ctx, r.key, in)
	if invalid, ok := errors.AsType[*mcp.ValidationError](err); ok {
		return invalidAnswer(onlyEdit(answers), invalid)
	}
	if r.started = err == nil; r.started && in.Answers != nil {
		r.state = thread.Update{Status: thread.Running}
	}
	return err
}

// onlyEdit returns the question whose arguments were edited, if just one's were.
func onlyEdit(answers map[string]elicitation.Answer) (id string) {
	for question, a := range answers {
		if a.Arguments != nil && id != "" {
			return ""
		} else if a.Arguments != nil {
			id = question
		}
	}
	return id
}

// follow streams the turn until it ends or waits. It takes over a turn whose
// replica has died.
func (r *run) follow(ctx context.Context) error {
	r.view.writing, r.view.emit = nil, r.out.send
	defer r.view.endText()
	if !r.started || r.state.Status == thread.Running { // otherwise it waits for the input to show among the updates
		r.snapshot()
	}
	for more := r.started; more || r.underWay(); more = false {
		if !more && r.state.Status == thread.Interrupted {
			if _, err := r.threads.Start(ctx, r.key, thread.Input{}); err != nil && !errors.Is(err, thread.ErrBusy) && !errors.Is(err, thread.ErrAnswered) {
				return err
			}
		}
		for u, err := range r.threads.Follow(ctx, r.key, r.cursor) {
			if err != nil {
				return err
			}
			r.relay(u)
		}
	}
	if f := r.state.Failure; r.started && f != nil {
		r.opts.Logger.Warn("agui: a turn failed", "user", r.key.User, "thread", r.key.ID, "kind", f.Kind, "error", f.Message)
	}
	return nil
}

func (r *run) relay(u thread.Update) {
	if r.view.stale && u.Kind == thread.AgentEvent {
		r.snapshot()
	}
	if r.apply(u); r.view.stale {
		r.snapshot()
	}
	if u.Kind == thread.AgentEvent && u.Event.Kind == agent.Usage {
		r.usage = append(r.usage, usage(u.Event.Usage))
	}
}

func (r *run) underWay() bool {
	return r.state.Status == thread.Running || r.state.Status == thread.Interrupted
}

func (r *run) snapshot() { r.view.snapshot(r.underWay()) }

func (r *run) ending() event {
	end := &outcome{Type: "success"}
	switch {
	case r.state.Failure != nil && r.state.Status == thread.Failed:
		failed := turnFailed(r.state.Failure)
		failed.Usage = r.usage
		return failed
	case r.state.Status == thread.Stopped:
		end.Type = "cancelled"
	}
	for _, q := range r.state.Questions {
		end.Type, end.Interrupts = "interrupt", append(end.Interrupts, asInterrupt(q, r.view.open[q.Call.ID].ID))
	}
	return event{Type: "RUN_FINISHED", ThreadID: r.in.ThreadID, RunID: r.in.RunID, Outcome: end, Usage: r.usage}
}

func (r *run) stop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.opts.Transfer)
	defer cancel()
	if err := r.threads.Stop(ctx, r.key); err != nil {
		r.opts.Logger.Error("agui: stopping a turn failed", "user", r.key.User, "thread", r.key.ID, "error", err)
	}
}
