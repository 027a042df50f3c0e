package thread

import (
	"context"
	"errors"
	"time"

	"github.com/patchbay/patchbay/store"
)

const (
	// lostPlaces is more than the cursor of a dead owner can have moved since it
	// was stored. Its followers have seen those places, so they are not used again.
	lostPlaces = 1 << 32
	// maxConflicts bounds the attempts at one write, each of which another's won.
	maxConflicts = 1000
)

// A change is what someone who does not own the thread's turn is about to write.
type change struct {
	*record
	meta  meta
	draft *draft
}

// How much of a thread a change needs.
type depth int

const (
	headOnly depth = iota
	whole
	wholeOrNew
)

// errUnchanged is for an edit to return if there is nothing to write.
var errUnchanged = errors.New("nothing to write")

// change reads a thread, has edit make a change, and writes it. It starts again
// if someone else wrote first. The change is returned even if writing fails.
func (t *Threads) change(ctx context.Context, key Key, need depth, edit func(*change) error) (c *change, err error) {
	r := t.open(key)
	for range maxConflicts {
		c = &change{record: r}
		if need == headOnly {
			c.meta, err = r.head(ctx)
		} else {
			c.meta, err = r.load(ctx)
		}
		if need == wholeOrNew && errors.Is(err, store.ErrNotFound) {
			c.meta, err = newMeta(key)
		}
		if err != nil {
			return nil, err
		}
		c.draft = &draft{turn: r.turn.Clone(), cursor: c.meta.Cursor}
		if c.meta.Owner != "" && !c.meta.held() {
			c.draft.advance(lostPlaces)
		}
		if err = edit(c); errors.Is(err, errUnchanged) {
			return c, nil
		} else if err != nil {
			return nil, err
		}
		if err = c.write(ctx, t.ttl(&c.meta)); !errors.Is(err, store.ErrConflict) {
			break
		}
	}
	return c, r.failed("storing", err)
}

// write outlasts ctx, since a write that is cut short may or may not have happened.
func (c *change) write(ctx context.Context, ttl time.Duration) error {
	entries, err := c.draft.pending()
	if len(entries) > 0 {
		c.meta.Cursor = c.draft.cursor
	}
	if err == nil {
		err = c.log.Append(context.WithoutCancel(ctx), c.meta, ttl, entries...)
	}
	if err == nil {
		c.draft.drop(len(entries))
	}
	return err
}

func newMeta(key Key) (meta, error) {
	if len(key.ID) > maxIDBytes {
		return meta{}, overLimit("bytes in a thread's ID", maxIDBytes)
	}
	// Cursors start at the time, so that one from a deleted thread lies before all
	// of a new one under the same key.
	now := time.Now().UTC()
	return meta{ID: []byte(key.ID), Created: now, Status: Done, Cursor: Cursor(max(now.UnixMicro(), 0))}, nil
}

// ttl is how long the thread lasts after a write of m.
func (t *Threads) ttl(m *meta) time.Duration {
	if m.Status == Running && t.opts.Retention > 0 {
		return max(t.opts.Retention, t.opts.Lease)
	}
	return t.opts.Retention
}
