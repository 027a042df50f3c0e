package session

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
)

// The least time between two listings that change notices cause, and the most
// that it grows to while they find nothing new.
const (
	minRefreshGap = 50 * time.Millisecond
	maxRefreshGap = 10 * time.Second
)

// missRefreshGap is the least time between two listings that calls of unknown
// tools cause.
const missRefreshGap = time.Second

// A pacer spaces listings out. A notice after a quiet spell is acted on at
// once; a server that announces a change after every listing is asked ever
// less often.
type pacer struct {
	last time.Time
	gap  time.Duration
}

func (p *pacer) delay() time.Duration {
	left := p.gap - time.Since(p.last)
	if left < -maxRefreshGap {
		p.gap = 0
	}
	return max(left, 0)
}

func (p *pacer) done(changed bool) {
	p.last = time.Now()
	if changed {
		// Growing slowly even now bounds a server whose every listing differs.
		p.gap = min(max(p.gap+p.gap/4, minRefreshGap), missRefreshGap)
		return
	}
	p.gap = min(max(2*p.gap, minRefreshGap), maxRefreshGap)
}

// markStale has the supervisor list the tools, at its own pace.
func (u *upstream) markStale() {
	u.noticed.Store(true)
	signal(u.stale)
}

// refresh lists the tools for the supervisor, and reports whether there was a change.
func (u *upstream) refresh(ctx context.Context, c *client.Client) (changed bool, err error) {
	before := u.catalog.Load()
	if err := u.listTools(ctx, c); err != nil {
		if ctx.Err() == nil && !drain(c.Done()) {
			u.observe(c, err)
			u.problem(fmt.Errorf("listing tools: %w", err))
		}
		return false, err
	}
	u.mu.Lock()
	if u.state != Ready && u.live.Load() == c {
		u.setLocked(Ready, nil)
	}
	u.mu.Unlock()
	changed = u.catalog.Load() != before
	if changed {
		u.remember(ctx, c.Info())
	}
	return changed, nil
}

func (u *upstream) listTools(ctx context.Context, c *client.Client) error {
	if err := u.listing.take(ctx); err != nil {
		return err
	}
	defer u.listing.give()
	return u.listToolsInTurn(ctx, c)
}

// listOnMiss lists the tools because a call named an unknown one: it may be so
// new that its notice has not been acted on, or the server may send none.
func (u *upstream) listOnMiss(ctx context.Context, c *client.Client) error {
	if err := u.listing.take(ctx); err != nil {
		return err
	}
	defer u.listing.give()
	if time.Since(u.missedAt) < missRefreshGap && !u.noticed.Load() {
		return nil
	}
	err := u.listToolsInTurn(ctx, c)
	if err == nil {
		u.missedAt = time.Now()
	}
	return err
}

func (u *upstream) listToolsInTurn(ctx context.Context, c *client.Client) error {
	u.noticed.Store(false)
	var ttl time.Duration // the least that a page states
	tools, err := collect(c.Tools(ctx, client.WithoutCache(), func(o *clientcore.CallOptions) {
		o.OnTTL = func(fresh time.Duration) { ttl = min(cmp.Or(ttl, fresh), cmp.Or(fresh, ttl)) }
	}))
	if err != nil {
		return err
	}
	u.setExpiry(ttl, c.Info().Capabilities.Tools)
	u.setCatalog(newCatalog(u.def.Name, tools))
	return nil
}

func (u *upstream) setCatalog(next *catalog) {
	if next.equal(u.catalog.Load()) {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.catalog.Store(next)
	u.publishLocked(Event{Kind: ToolsChanged})
}

func collect[T any](seq iter.Seq2[T, error]) ([]T, error) {
	items := []T{}
	for item, err := range seq {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
