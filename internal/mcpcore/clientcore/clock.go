package clientcore

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/person"
	"github.com/patchbay/patchbay/mcp"
)

const (
	// forever stands for no limit, and is far from overflowing.
	forever = 100 * 365 * 24 * time.Hour

	// benefit is how long a call may take to show a sign of life, after a message
	// was lost that may have been its answer.
	benefit = time.Second
)

// TimeoutError says which clock ran out. It matches context.DeadlineExceeded,
// and errors.As finds an *mcp.LimitError in it.
type TimeoutError struct {
	What  string
	Limit time.Duration
}

func (e *TimeoutError) Error() string {
	return fmt.Sprintf("timed out: over the limit on %s (%s)", e.What, e.Limit)
}

func (e *TimeoutError) Unwrap() []error {
	return []error{context.DeadlineExceeded, &mcp.LimitError{Limit: e.What + " in milliseconds", Max: e.Limit.Milliseconds()}}
}

// A Clock is the time of one call, from its first wait to its last request.
type Clock struct {
	Idle, Total time.Duration // the caller's own limits; zero for the connection's
	Spent       time.Duration // of the time in all; [Conn.Do] adds its part
}

// Wait runs a wait that comes before a request. The caller's own limit counts it.
// Without one it may take up to limit, and leaves the request all of its time.
func (c *Clock) Wait(ctx context.Context, limit time.Duration, wait func(context.Context) error) error {
	limit, began := cmp.Or(c.Total, limit), time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, limit-c.Spent, &TimeoutError{"a call in all", limit})
	defer cancel()
	err := wait(ctx)
	if c.Total > 0 {
		c.Spent += time.Since(began)
	}
	return err
}

// countdown is a [Clock] while it runs in [Conn.Do]. Its instants count from began.
type countdown struct {
	began               time.Time
	idle, total, person time.Duration

	idleEnd, totalEnd time.Duration
	pauses            int
	pausedAt          time.Duration
	doubt             error // why idleEnd was brought forward
}

func (c *countdown) start(from Clock, limits *Limits) {
	// A caller who allows a call more time in all also allows it to be silent.
	c.idle = min(cmp.Or(from.Idle, from.Total, limits.Idle), forever)
	c.total = min(cmp.Or(from.Total, limits.Call), forever)
	c.person = min(limits.Person, forever)
	c.began, c.idleEnd, c.totalEnd = time.Now(), c.idle, c.total-from.Spent
}

// spent returns how much of the time in all is gone.
func (c *countdown) spent() time.Duration {
	if c.pauses > 0 {
		return c.total - (c.totalEnd - c.pausedAt)
	}
	return c.total - (c.totalEnd - time.Since(c.began))
}

// touch restarts the idle clock.
func (c *countdown) touch() { c.idleEnd, c.doubt = time.Since(c.began)+c.idle, nil }

// suspect ends the call with err unless it shows a sign of life soon.
func (c *countdown) suspect(err error) {
	if end := time.Since(c.began) + benefit; end < c.idleEnd {
		c.idleEnd, c.doubt = end, err
	}
}

// pause stops both clocks, and starts the one for a person. Pauses nest.
func (c *countdown) pause() {
	if c.pauses++; c.pauses == 1 {
		c.pausedAt = time.Since(c.began)
	}
}

func (c *countdown) resume() {
	if c.pauses--; c.pauses == 0 {
		c.totalEnd += time.Since(c.began) - c.pausedAt
		c.touch()
	}
}

// left returns the time until a clock runs out, or the error if one has.
func (c *countdown) left() (time.Duration, error) {
	now := time.Since(c.began)
	switch {
	case c.pauses > 0 && now < c.pausedAt+c.person:
		return c.pausedAt + c.person - now, nil
	case c.pauses > 0:
		return 0, &TimeoutError{"waiting for a person", c.person}
	case now >= c.totalEnd:
		return 0, &TimeoutError{"a call in all", c.total}
	case now < c.idleEnd:
		return min(c.idleEnd, c.totalEnd) - now, nil
	case c.doubt != nil:
		return 0, c.doubt
	}
	return 0, &TimeoutError{"a call without progress", c.idle}
}

// hold pauses the call's clocks, and frees its slot, until the returned function
// is called. It needs Conn.mu, which that function takes by itself.
func (k *call) hold() (resume func()) {
	regain := k.lendSlot()
	k.pause()
	k.signal()
	return func() {
		regain()
		k.conn.mu.Lock()
		defer k.conn.mu.Unlock()
		k.resume()
		k.signal()
	}
}

// WithStartLimit returns a context that ends after the limit on a server's start,
// which begins anew once a person has been waited for.
func WithStartLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(limit, func() { cancel(&TimeoutError{"server start", limit}) })
	ctx = person.WithHook(ctx, func() func() {
		if !timer.Stop() {
			return func() {}
		}
		return func() { timer.Reset(limit) }
	})
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}
