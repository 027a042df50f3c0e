package session

import (
	"context"
	"errors"
	"time"

	"github.com/patchbay/patchbay/mcp"
)

const (
	// maxCatchUp is how long a reader of the catalogue waits for a listing.
	maxCatchUp = time.Second
	// promptRefresh is the longest pause before a listing that is still waited for.
	promptRefresh = 4 * minRefreshGap
	// assumedTTL is for a server that says neither when its tools change nor for
	// how long they will not.
	assumedTTL = 30 * time.Second
)

// A catchUp is the wait for a listing that is due.
type catchUp struct {
	done  chan struct{}
	until time.Time // one deadline for all, so that a slow server holds readers up only once
}

// wait reports whether there was anything to wait for.
func (c *catchUp) wait(ctx context.Context) bool {
	if c != nil {
		sleep(ctx, time.Until(c.until), c.done)
	}
	return c != nil
}

// Settle brings the catalogue up to date, for a caller that goes by
// [Session.Generation]. It waits, a second at most, for the listings that change
// notices have caused, and for those of running servers whose last listing has
// outlived its time to live. Otherwise it returns at once.
func (s *Session) Settle(ctx context.Context) error {
	if err := s.usable(ctx); err != nil {
		return err
	}
	var due []*catchUp
	for _, m := range s.table.Load().members {
		if c := m.up.behind(); c != nil {
			due = append(due, c)
		}
	}
	for _, c := range due {
		c.wait(ctx)
	}
	if err := s.usable(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil // what is known is better than nothing
}

// behind starts a listing if the catalogue has expired, and returns what to wait
// for, if anything.
func (u *upstream) behind() *catchUp {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.state != Ready {
		return nil
	}
	if !u.expires.IsZero() && time.Now().After(u.expires) {
		u.expires = time.Now().Add(assumedTTL) // stands if the listing fails
		signal(u.expired)
		u.fallBehindLocked()
	}
	return u.catchUp
}

func (u *upstream) fallBehindLocked() {
	if u.catchUp == nil {
		u.catchUp = &catchUp{done: make(chan struct{}), until: time.Now().Add(maxCatchUp)}
	}
}

// caughtUp lets the readers go on, unless more news has just come.
func (u *upstream) caughtUp() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.catchUp != nil && len(u.stale)+len(u.expired) == 0 {
		close(u.catchUp.done)
		u.catchUp = nil
	}
}

// setExpiry notes when a listing that has just come stops being fresh. A ttl of
// zero is the default of most servers, and so says nothing.
func (u *upstream) setExpiry(ttl time.Duration, offered *mcp.ListCapability) {
	var expires time.Time
	switch {
	case ttl > 0:
		expires = time.Now().Add(max(ttl, minRefreshGap))
	case offered == nil || !offered.ListChanged:
		expires = time.Now().Add(assumedTTL)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.expires = expires
}
