package thread

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/store"
)

// Follow yields a thread's updates after a cursor, and then those of a running
// turn as they happen. From zero it replays the whole thread, without what was
// rewound. It works on any replica: on the turn's own each update comes at once,
// and on others within about twice [Options.Poll].
//
// Unless it fails, it ends with a [StatusChange] to a status other than
// [Running], also if the cursor is past that.
func (t *Threads) Follow(ctx context.Context, key Key, after Cursor) iter.Seq2[Update, error] {
	return t.follow(ctx, key, after, nil)
}

// follow starts with the feed of own, if that is not nil.
func (t *Threads) follow(ctx context.Context, key Key, after Cursor, own *run) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		f := &follower{threads: t, key: key, after: after, run: own}
		for {
			b, err := f.next(ctx)
			if err != nil {
				yield(Update{}, err)
				return
			}
			for _, u := range f.trim(b) {
				if !yield(u, nil) {
					return
				}
			}
			if b.final != nil {
				return
			}
		}
	}
}

// A follower takes updates from a run on this replica if it can, and otherwise
// from the store.
type follower struct {
	threads *Threads
	key     Key
	after   Cursor
	run     *run
	past    *run    // one that has nothing more to tell
	record  *record // nil until the store is read
}

// A batch is some updates, and the status after them unless that is Running.
type batch struct {
	updates []Update
	final   *Update
}

// trim returns what of b is new, and moves on.
func (f *follower) trim(b batch) []Update {
	var fresh []Update
	for _, u := range b.updates {
		if u, ok := u.since(f.after); ok {
			fresh, f.after = append(fresh, u), u.Cursor
		}
	}
	if b.final == nil {
		return fresh
	}
	if n := len(fresh) - 1; n >= 0 && fresh[n].Kind == StatusChange && fresh[n].Status == b.final.Status {
		fresh = fresh[:n]
	}
	b.final.Cursor = max(b.final.Cursor, f.after)
	return append(fresh, *b.final)
}

// next waits for a batch that is not empty.
func (f *follower) next(ctx context.Context) (b batch, err error) {
	for polled := false; err == nil && len(b.updates) == 0 && b.final == nil; {
		if r := f.threads.local(f.key); f.run == nil && r != nil && r != f.past && !r.ended() && f.after >= r.feed.start {
			f.run = r
		}
		switch {
		case f.run != nil:
			b, err = f.fromRun(ctx)
		case polled && f.threads.closing.Err() != nil:
			err = errClosed
		case polled:
			polled, err = false, sleep(ctx, f.threads.opts.Poll)
		default:
			b, err = f.fromStore(ctx)
			polled = true
		}
	}
	return b, err
}

func (f *follower) fromRun(ctx context.Context) (b batch, err error) {
	r := f.run
	for ctx.Err() == nil {
		if len(r.asker.questions()) > 0 {
			r.poll() // they may have been answered on another replica
		}
		ended := r.ended()
		updates, changed := r.feed.since(f.after)
		b.updates = updates
		switch questions := r.asker.questions(); {
		case ended && (r.outcome.final.Status == "" || r.outcome.final.Status == Running):
			f.run, f.past = nil, r
			return b, nil
		case ended:
			b.final = new(r.outcome.final)
		case len(questions) > 0 && r.ctx.Err() == nil:
			b.final = &Update{Kind: StatusChange, Status: Waiting, Questions: questions}
		}
		if len(b.updates) > 0 || b.final != nil {
			return b, nil
		}
		select {
		case <-changed:
		case <-r.done:
		case <-ctx.Done():
		}
	}
	return b, ctx.Err()
}

func (f *follower) fromStore(ctx context.Context) (b batch, err error) {
	if f.record == nil {
		f.record = f.threads.open(f.key)
	}
	m, entries, err := f.record.loadSince(ctx, f.after)
	if err != nil {
		return b, err
	}
	for i := range entries {
		if entries[i].Cursor <= f.after {
			continue
		}
		u, err := f.record.update(ctx, &entries[i])
		if err != nil {
			return b, err
		}
		if u.Kind == Rewound {
			if i := slices.IndexFunc(b.updates, func(v Update) bool { return v.Kind == UserMessage && v.MessageID == u.MessageID }); i >= 0 {
				b.updates = b.updates[:i]
			}
		}
		b.updates = append(b.updates, u)
	}
	status := m.status()
	if status == Running {
		return b, nil
	}
	b.final = &Update{Cursor: m.Cursor, Kind: StatusChange, Status: status, Failure: m.Failure}
	if status == Waiting {
		res, err := f.record.result(ctx)
		if err != nil {
			return b, err
		}
		if res.Suspension != nil {
			b.final.Questions = res.Suspension.Questions
		}
	}
	return b, nil
}

// do starts an input, and follows what comes of it to the end.
func (t *Threads) do(ctx context.Context, key Key, in Input, onEvent func(agent.Event)) (*agent.Result, error) {
	after, r, err := t.start(ctx, key, in)
	if err != nil {
		return new(agent.Result), err
	}
	var last Update
	for last, err = range t.follow(ctx, key, after, r) {
		if last.Kind == AgentEvent && onEvent != nil {
			err = guard("the event handler", func() error { onEvent(last.Event); return nil })
		}
		if err != nil || r != nil && r.ended() && r.outcome.final.Status == "" {
			break
		}
	}
	switch ended := r != nil && r.ended(); {
	case ended && r.outcome.final.Status == "": // the turn is gone, or another's
		return new(agent.Result), r.outcome.err
	case r == nil && errors.Is(err, store.ErrNotFound):
		return new(agent.Result), errDeleted
	case err != nil:
		return new(agent.Result), err
	case ended && r.outcome.result != nil && r.outcome.result.Conversation != nil:
		return r.outcome.shown(), r.outcome.err
	case ended:
		err = r.outcome.err
	case last.Status == Failed:
		err = last.Failure
	case last.Status == Stopped:
		err = ErrStopped
	case last.Status == Interrupted:
		err = errors.New("thread: the turn was interrupted, and can be retried")
	}
	res, loadErr := t.Load(ctx, key)
	return res, cmp.Or(err, loadErr)
}

// shown returns the result as Load would.
func (o *outcome) shown() *agent.Result {
	if o.final.Status == Stopped {
		o.result.Suspension, o.result.Conversation.Suspended = nil, ""
	}
	return o.result
}

// Load returns a thread's conversation, and how its latest turn ended or where
// that stands. The Result has a Suspension unless the turn is over. Its Questions
// are empty if the turn is running or only needs to be retried, which
// [Threads.Stat] tells apart. The Result is never nil.
//
// To draw a thread and keep it up to date, use [Threads.Follow] from zero instead. It
// also gives the messages' IDs, the status and a cursor.
func (t *Threads) Load(ctx context.Context, key Key) (*agent.Result, error) {
	r := t.open(key)
	if _, err := r.load(ctx); err != nil {
		return new(agent.Result), err
	}
	return r.result(ctx)
}

// Stat describes a thread, at the cost of one read.
func (t *Threads) Stat(ctx context.Context, key Key) (Info, error) {
	m, err := t.open(key).head(ctx)
	if err != nil {
		return Info{}, err
	}
	return m.info(), nil
}
