package thread

import (
	"cmp"
	"context"
	"time"
)

// Stop ends a thread's turn, on whichever replica it runs, and returns when it has
// ended. Running calls are canceled, and those that waited never run. A turn that
// is over already is no error.
func (t *Threads) Stop(ctx context.Context, key Key) error {
	return t.stopLatest(ctx, key, time.Time{})
}

// stopLatest stops the thread's latest turn, and tells whoever it was dispatched to.
func (t *Threads) stopLatest(ctx context.Context, key Key, giveUp time.Time) error {
	m, err := t.stop(ctx, key, "", giveUp)
	t.dismiss(ctx, Job{Key: key, Turn: m.Turn, Stop: m.Dispatched && m.Status == Stopped})
	return err
}

// stop stops the given turn, or else the one that it finds. It waits for the turn's
// end, but not beyond giveUp if that is set.
func (t *Threads) stop(ctx context.Context, key Key, turn string, giveUp time.Time) (meta, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, t.opts.Poll) {
		// A turn on this replica needs no store to be stopped.
		if r := t.local(key); r != nil && (turn == "" || turn == r.driver.ID) {
			r.cancel(ErrStopped)
		}
		c, err := t.change(ctx, key, headOnly, func(c *change) error {
			m := &c.meta
			switch turn = cmp.Or(turn, m.Turn); {
			case m.Turn != turn, !m.Open, m.held() && m.Stop:
				return errUnchanged
			case m.held():
				m.Stop = true
			default:
				c.stopped()
			}
			return nil
		})
		if err != nil {
			return meta{}, err
		}
		if c.meta.Turn != turn || !c.meta.held() || !c.meta.Stop || !giveUp.IsZero() && time.Now().After(giveUp) {
			return c.meta, nil
		}
		if err := sleep(ctx, pause); err != nil {
			return meta{}, err
		}
	}
}

// stopped ends a turn that nobody is running.
func (c *change) stopped() {
	c.meta.release(Stopped, nil)
	c.meta.Open = false
	c.draft.report(statusChange(Stopped, nil))
}
