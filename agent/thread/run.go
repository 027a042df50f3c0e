package thread

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/session"
)

const (
	// lingerTime is how long the end of a turn is offered to a store that is down.
	lingerTime = 10 * time.Minute
	// progressPerPoll bounds the progress reports that are kept of a chatty server.
	progressPerPoll = 16
)

// A run is one replica's stretch of a turn, from when it takes the lease until
// the turn ends, waits or pauses.
type run struct {
	threads *Threads
	key     Key
	lease   lease
	feed    feed
	asker   asker
	driver  state.Driver
	results results

	ctx      context.Context // the turn's
	lasting  context.Context // the same without an end: what a stopped turn did is still stored
	cancel   context.CancelCauseFunc
	progress atomic.Int32 // reports since the last poll

	done    chan struct{} // closed once outcome is set
	outcome outcome
}

// An outcome is how a run ended.
type outcome struct {
	result *agent.Result
	err    error
	final  Update      // with no Status if the turn is now another's
	edit   func(*meta) // stores it
	owed   bool        // it is yet to be stored
}

// newRun goes on from a change that took the lease.
func (t *Threads) newRun(ctx context.Context, c *change) *run {
	r := &run{threads: t, key: c.key, done: make(chan struct{}), lasting: context.WithoutCancel(ctx)}
	r.lease = lease{owner: c.meta.Owner, term: t.opts.Lease, ttl: t.ttl, writing: make(chan struct{}, 1), log: c.log, draft: c.draft}
	r.feed.start, r.results = c.draft.cursor, results{r, c.log}
	r.driver = state.Driver{ID: c.meta.Turn, Journal: r, Turn: c.draft.turn.Clone(), Status: state.Interrupted, StoresEvents: true, Results: resultPrefix}
	r.ctx, r.cancel = context.WithCancelCause(r.lasting)
	return r
}

// runKey leads from the context of a call to its run.
type runKey struct{}

// KeyFrom returns the thread whose turn ctx belongs to. It is how a Go tool learns
// whom it serves, on whichever replica the turn goes on:
//
//	orders, err := agent.Func("orders", "List the user's orders", func(ctx context.Context, _ struct{}) ([]Order, error) {
//		key, _ := thread.KeyFrom(ctx)
//		return db.OrdersOf(ctx, key.User)
//	})
//
// It also works in hooks, in Approve and, for a turn, in [Options.ForUser].
func KeyFrom(ctx context.Context) (key Key, ok bool) {
	if r, ok := ctx.Value(runKey{}).(*run); ok {
		return r.key, true
	}
	return Key{}, false
}

func (r *run) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// take runs the turn until it ends, waits, or is told to pause. m is the
// metadata with which the lease was taken.
func (r *run) take(m meta, pause func() bool) {
	t := r.threads
	defer context.AfterFunc(t.drained, func() { r.cancel(errClosed) })()
	r.driver.Pause = func() bool { return t.closing.Err() != nil || pause() }
	r.driver.Login = func(ctx context.Context, server string, _ error) string { return t.loginLink(ctx, r.key.User, server) }

	// A turn that waits for a Session has nothing to tell, and there may be many.
	polling := every(t.opts.Lease/3, r.poll)
	var res *agent.Result
	var logins []question
	err := guard("a turn", func() error {
		ctx := context.WithValue(r.ctx, runKey{}, r)
		opts, err := t.optionsFor(ctx, r.key.User)
		if err != nil {
			return err
		}
		s, release, err := r.session(opts)
		if err != nil {
			if logins = t.loginFor(r.ctx, r.key.User, err, m.Declined); logins != nil {
				return nil
			}
			return err
		}
		defer release()
		polling.setPeriod(t.opts.Poll)
		if logins = t.missingLogins(r.ctx, s, r.driver.Turn, m.Declined); logins != nil {
			return nil
		}
		opts.Agent.Store = r.results
		bot, err := agent.New(s, opts.Agent)
		if err == nil {
			res, err = bot.Resume(state.Drive(ctx, &r.driver), r.driver.ID, nil, r.report)
		}
		return err
	})
	polling.stop()
	r.end(m, res, logins, err)
}

// session waits for the user's Session, but not beyond the start of Close.
func (r *run) session(opts *UserOptions) (*session.Session, func(), error) {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	defer context.AfterFunc(r.threads.closing, cancel)()
	s, release, err := r.threads.pool.Get(ctx, &opts.Session)
	if err != nil && r.threads.closing.Err() != nil {
		err = errClosed
	}
	return s, release, err
}

// Save implements [state.Journal]. The last one is left to end, which writes it
// together with the thread's status.
func (r *run) Save(_ context.Context, status state.Status, t *state.Turn) error {
	var changed bool
	r.lease.stage(func(d *draft) { changed = d.setTurn(t) })
	if r.driver.Status = status; !changed || status != state.Running {
		return nil
	}
	return r.commit(nil)
}

func (r *run) report(e agent.Event) {
	if e.Kind != agent.Progress || r.progress.Add(1) <= progressPerPoll {
		r.publish(Update{Kind: AgentEvent, Event: e})
	}
}

func (r *run) publish(u Update) {
	r.lease.stage(func(d *draft) { r.feed.add(d.report(u)) })
}

func (r *run) commit(edit func(*meta)) error { return r.heed(r.lease.commit(r.lasting, edit)) }

// poll exchanges news with the store. If that is down, the next Save says so.
func (r *run) poll() {
	r.progress.Store(0)
	_ = r.heed(r.lease.sync(r.lasting))
}

// heed acts on what others have written.
func (r *run) heed(m meta, err error) error {
	switch {
	case lost(err):
		r.cancel(err)
	case err == nil && m.Stop:
		r.cancel(ErrStopped)
	case err == nil:
		r.deliver(m.Answers)
	}
	return err
}

// end stores how the run ended, and tells those who wait for it.
func (r *run) end(m meta, res *agent.Result, logins []question, err error) {
	if cause := context.Cause(r.ctx); err != nil && cause != nil {
		err = cause
	}
	r.cancel(nil)
	o := &r.outcome
	o.result, o.err, o.final = res, err, Update{Kind: StatusChange}
	open := r.driver.Status != state.Finished
	paused := errors.Is(err, state.ErrPaused) || errors.Is(err, errClosed)
	switch {
	case errors.Is(err, ErrStopped):
		o.final.Status, open = Stopped, false
	case paused && !open: // the answer came in time
		o.final.Status, o.err = Done, nil
	case m.Dispatched && open && (paused || errors.Is(err, ErrStore)):
		o.final.Status = Running // the next Step goes on
	case paused:
		o.final.Status, o.err = Interrupted, fmt.Errorf("%w, and the turn can be retried elsewhere", errClosed)
	case err != nil:
		o.final.Status, o.final.Failure = Failed, failureOf(err)
	case logins != nil:
		o.final.Status = Waiting
		o.final.Questions, o.err = public(logins)
	case res.Suspension != nil:
		o.final.Status, o.final.Questions = Waiting, res.Suspension.Questions
	default:
		o.final.Status = Done
	}
	status, failure := o.final.Status, o.final.Failure
	o.edit = func(m *meta) {
		m.release(status, failure)
		m.Open, m.Asking = open, logins
	}

	// Followers on this replica hear of the end only once a new turn can start.
	stored := statusChange(status, failure, o.final.Questions...)
	if status != Running || !errors.Is(err, state.ErrPaused) {
		r.lease.stage(func(d *draft) { o.final.Cursor = d.report(stored).Cursor })
	}
	unsaved := r.flush()
	switch {
	case lost(unsaved):
		o.err, o.final = unsaved, Update{}
	case unsaved != nil && !errors.Is(o.err, ErrStore):
		o.err = errors.Join(o.err, unsaved)
	}
	if o.owed = unsaved != nil && !lost(unsaved); !o.owed {
		r.threads.unregister(r)
	} else if status != Running {
		o.final = Update{Cursor: o.final.Cursor - 1, Kind: StatusChange, Status: Failed, Failure: failureOf(unsaved)}
	}
	close(r.done)
}

// flush stores the outcome.
func (r *run) flush() error {
	_, err := r.lease.commit(r.lasting, r.outcome.edit)
	return err
}

// linger keeps offering an outcome that could not be stored, so that a store
// that comes back loses neither a result nor a lease's time.
func (r *run) linger() {
	t := r.threads
	if !r.outcome.owed {
		return
	}
	defer t.unregister(r)
	for giveUp := time.Now().Add(lingerTime); time.Now().Before(giveUp); {
		closed := sleep(t.closing, 4*t.opts.Poll) != nil
		if err := r.flush(); closed || !errors.Is(err, ErrStore) {
			return
		}
	}
}
