package thread

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/patchbay/patchbay/agent/internal/journal"
	"github.com/patchbay/patchbay/store"
)

var (
	errLost    = explained{"thread: the turn was taken over elsewhere", ErrBusy}
	errDeleted = fmt.Errorf("%w: its thread was deleted", ErrStopped)
)

// A lease is the right to append to a thread's log. It lasts for as long as the
// log's head names its owner: the time in the head only says when another may
// take over.
type lease struct {
	owner string
	term  time.Duration
	ttl   func(*meta) time.Duration

	// writing guards the fields below it. It is a channel so that no mutex is held
	// around the user's Store.
	writing chan struct{}
	log     journal.Log[meta]
	stale   bool  // the head may have changed since it was read
	over    error // why nothing more can be written

	mu    sync.Mutex
	draft *draft
}

// stage adds to what the next commit writes.
func (l *lease) stage(add func(*draft)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	add(l.draft)
}

// commit writes what is staged, renews the lease and has edit, if it is not nil,
// change the metadata. It returns the metadata. If the store fails, the next
// commit writes it all.
func (l *lease) commit(ctx context.Context, edit func(*meta)) (meta, error) {
	l.writing <- struct{}{}
	defer func() { <-l.writing }()
	return l.write(ctx, edit)
}

// sync commits if something is staged or the lease is due, and otherwise only
// reads the metadata.
func (l *lease) sync(ctx context.Context) (meta, error) {
	l.writing <- struct{}{}
	defer func() { <-l.writing }()
	var empty bool
	l.stage(func(d *draft) { empty = d.empty() })
	if !empty || time.Until(l.log.Meta().Until) < l.term*2/3 {
		return l.write(ctx, nil)
	}
	err := l.refresh(ctx)
	return l.log.Meta(), err
}

func (l *lease) write(ctx context.Context, edit func(*meta)) (m meta, err error) {
	for range maxConflicts {
		if l.stale || l.over != nil {
			if err := l.refresh(ctx); err != nil {
				return m, err
			}
		}
		var entries []journal.Entry
		m = l.log.Meta()
		l.stage(func(d *draft) {
			entries, err = d.pending()
			m.Cursor = d.cursor
		})
		if err != nil {
			return m, fmt.Errorf("thread: encoding the turn: %w", err)
		}
		if m.Until = time.Now().Add(l.term).UTC(); edit != nil {
			edit(&m)
		}
		if err = l.log.Append(ctx, m, l.ttl(&m), entries...); err == nil {
			l.stage(func(d *draft) { d.drop(len(entries)) })
			if m.Owner != l.owner {
				l.over = errLost
			}
			return m, nil
		}
		if l.stale = true; !errors.Is(err, store.ErrConflict) {
			break
		}
	}
	return m, fmt.Errorf("thread: storing the turn: %w", err)
}

// refresh reads the head, and learns whether the lease still holds.
func (l *lease) refresh(ctx context.Context) error {
	if l.over != nil {
		return l.over
	}
	id, before := l.log.ID(), l.log.Len()
	switch err := l.log.Read(ctx); {
	case errors.Is(err, store.ErrNotFound), err == nil && id != "" && l.log.ID() != id:
		l.over = errDeleted
	case err != nil:
		return fmt.Errorf("thread: storing the turn: %w", err)
	case l.log.Meta().Owner != l.owner:
		l.over = errLost
	default:
		// Any new entries are from a write of ours whose reply was lost.
		l.stage(func(d *draft) { d.drop(l.log.Len() - before) })
		l.stale = false
	}
	return l.over
}

func lost(err error) bool { return errors.Is(err, errLost) || errors.Is(err, errDeleted) }
