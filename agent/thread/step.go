package thread

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/store"
)

// A Job is a turn that [Options.Dispatch] hands on. It holds nothing of the
// conversation.
type Job struct {
	Key Key
	// Turn is an ID that stays the same while the turn waits, fails and is retried.
	Turn string
	// Stop says that the turn is to end rather than go on.
	Stop bool
}

func (t *Threads) dispatch(ctx context.Context, job Job) error {
	if t.opts.Dispatch == nil {
		return nil
	}
	if err := guard("Dispatch", func() error { return t.opts.Dispatch(context.WithoutCancel(ctx), job) }); err != nil {
		return fmt.Errorf("thread: the change is stored, but the turn was not dispatched: %w", err)
	}
	return nil
}

// abandon returns the Job that tells of the end of the thread's turn. It is zero
// if nobody needs telling.
func (c *change) abandon() Job {
	if !c.meta.Dispatched || !c.meta.Open {
		return Job{}
	}
	return Job{Key: c.key, Turn: c.meta.Turn, Stop: true}
}

func (t *Threads) dismiss(ctx context.Context, job Job) {
	if job.Stop {
		_ = t.dispatch(ctx, job) // or it learns so at its next Step
	}
}

// Step takes a dispatched turn one step further: it asks the model once, or runs
// the calls that the model made. Call it again while the status is [Running], and
// after an error. It fails with [ErrBusy] while another Step has the turn, or had
// it and died less than [Options.Lease] ago. A turn that is no longer its
// thread's latest is [Done].
//
// If ctx ends, the step is canceled and left to the next. If job.Stop is set,
// Step stops the turn.
func (t *Threads) Step(ctx context.Context, job Job) (Status, error) {
	if job.Stop {
		_, err := t.stop(ctx, job.Key, job.Turn, time.Time{})
		if errors.Is(err, store.ErrNotFound) {
			err = nil
		}
		return Stopped, err
	}
	if err := t.admit(); err != nil {
		return Running, err
	}
	defer t.running.Done()
	owner, status := rand.Text(), Running
	c, err := t.change(ctx, job.Key, whole, func(c *change) error {
		m := &c.meta
		switch status = m.Status; {
		case m.Turn != job.Turn:
			status = Done
			return errUnchanged
		case m.Status != Running:
			return errUnchanged
		case m.held():
			return errBusy
		case m.Stop:
			status = Stopped
			c.stopped()
			return nil
		case m.Owner != "":
			c.draft.report(statusChange(Running, nil))
		}
		m.release(Running, nil)
		m.Owner, m.Until = owner, time.Now().Add(t.opts.Lease).UTC()
		return nil
	})
	switch {
	case errors.Is(err, store.ErrNotFound):
		return Done, nil
	case err != nil:
		return Running, err
	case status != Running:
		return status, nil
	}

	r := t.newRun(ctx, c)
	t.register(r)
	defer context.AfterFunc(ctx, func() { r.cancel(errClosed) })()
	asked := 0 // the first time is before the step
	r.take(c.meta, func() bool { asked++; return asked > 1 })
	t.running.Go(r.linger)
	switch o := &r.outcome; {
	case errors.Is(o.err, ErrStore), o.final.Status == "":
		return Running, o.err
	case o.final.Status == Running && !errors.Is(o.err, state.ErrPaused):
		return Running, errors.Join(ctx.Err(), o.err)
	default:
		return o.final.Status, nil
	}
}
