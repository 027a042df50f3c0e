package upstream

import (
	"cmp"
	"context"
	"iter"
	"math"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/backoff"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/tooldef"
	"github.com/patchbay/patchbay/mcp"
)

// assumedTTL is for a server that says neither when its tools change nor for how
// long they will not.
const assumedTTL = 30 * time.Second

// A Catalog is a server's one list of tools. It outlives connections, and knows
// when the tools need listing again.
type Catalog struct {
	cfg      *Config
	audience *audience
	tools    atomic.Pointer[Toolset]
	stale    signal // the supervisor is to list the tools, at its own pace
	expired  signal // it is to list them now, since a reader is waiting

	mu       sync.Mutex
	listing  chan struct{} // closed when the listing under way has ended; nil if there is none
	listed   listed
	missedAt time.Time     // of the last listing for an unknown tool
	expires  time.Time     // zero for never
	catchUp  chan struct{} // closed when the listing that is due has come; nil if none is
	dueSince time.Time
}

// listed says where and when the tools were last listed.
type listed struct {
	conn    weak.Pointer[Conn]
	changes int64 // that the connection had seen when the listing began
	at      time.Time
}

func (l *listed) overtaken(c *Conn) bool {
	return l.conn.Value() != c || l.changes != c.Core.ToolChanges()
}

func (k *Catalog) init(cfg *Config, a *audience) {
	k.cfg, k.audience, k.stale, k.expired = cfg, a, newSignal(), newSignal()
	k.tools.Store(&Toolset{})
}

// Tools returns the tools as they were last listed or remembered.
func (k *Catalog) Tools() *Toolset { return k.tools.Load() }

// List lists the tools.
func (k *Catalog) List(ctx context.Context, c *Conn) error {
	return k.listIf(ctx, c, func() bool { return true })
}

// ListOnMiss lists the tools because a call named an unknown one: it may be so new
// that its notice has not been acted on, or the server may send none.
func (k *Catalog) ListOnMiss(ctx context.Context, c *Conn) error {
	needed := false
	err := k.listIf(ctx, c, func() bool {
		needed = time.Since(k.missedAt) >= missRefreshGap || k.listed.overtaken(c)
		return needed
	})
	if needed && err == nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.missedAt = time.Now()
	}
	return err
}

// ListIfOutdated lists the tools because a definition refused a value, if the server
// has announced a change since or may have been replaced unannounced.
func (k *Catalog) ListIfOutdated(ctx context.Context, c *Conn) error {
	return k.listIf(ctx, c, func() bool { return k.listed.overtaken(c) || time.Since(k.listed.at) > tooldef.DistrustAfter })
}

// listIf waits for the listing under way, and makes another if that is still
// needed, which it asks under the lock.
func (k *Catalog) listIf(ctx context.Context, c *Conn, needed func() bool) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for k.listing != nil && needed() {
		listing := k.listing
		k.mu.Unlock()
		waited := backoff.Sleep(ctx, math.MaxInt64, listing)
		if k.mu.Lock(); !waited {
			return clientcore.ContextError(ctx)
		}
	}
	if k.listing != nil || !needed() {
		return nil
	}
	k.listing = make(chan struct{})
	changes := c.Core.ToolChanges()
	k.mu.Unlock()
	expires, err := k.fetch(ctx, c)
	k.mu.Lock()
	close(k.listing)
	if k.listing = nil; err == nil {
		k.listed, k.expires = listed{weak.Make(c), changes, time.Now()}, expires
	}
	return err
}

// fetch replaces the tools, and returns when they stop being fresh.
func (k *Catalog) fetch(ctx context.Context, c *Conn) (expires time.Time, err error) {
	var ttl time.Duration // the least that a page states; most say zero, which means nothing
	tools, err := collect(c.Tools(ctx, func(o *clientcore.CallOptions) {
		o.Uncached, o.Unkept = true, true
		o.OnTTL = func(fresh time.Duration) { ttl = min(cmp.Or(ttl, fresh), cmp.Or(fresh, ttl)) }
	}))
	if err != nil {
		return expires, err
	}
	k.set(tools)
	switch offered := c.Info().Capabilities.Tools; {
	case ttl > 0:
		expires = time.Now().Add(max(ttl, minRefreshGap))
	case offered == nil || !offered.ListChanged:
		expires = time.Now().Add(assumedTTL)
	}
	return expires, nil
}

func (k *Catalog) set(tools []mcp.Tool) *Toolset {
	next := k.cfg.Commons.toolset(k.cfg.Client.Name, tools, k.Tools())
	if k.tools.Swap(next) != next {
		k.audience.publish(Event{Event: client.Event{Kind: client.ToolsChanged}})
	}
	return next
}

// doubt notes that the tools may have changed unannounced, as during an outage.
func (k *Catalog) doubt() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.listed = listed{}
	k.stale.raise()
}

// noticed takes in the server's notice of a change.
func (k *Catalog) noticed() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stale.raise()
	k.fallBehindLocked()
}

// behind asks for a listing if the tools have expired, and returns what to wait for.
func (k *Catalog) behind() Wait {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.expires.IsZero() && time.Now().After(k.expires) {
		k.expires = time.Now().Add(assumedTTL) // stands if the listing fails
		k.expired.raise()
		k.fallBehindLocked()
	}
	if k.catchUp == nil {
		return Wait{}
	}
	return Wait{k.catchUp, k.dueSince.Add(maxWait)}
}

func (k *Catalog) fallBehindLocked() {
	if k.catchUp == nil {
		k.catchUp, k.dueSince = make(chan struct{}), time.Now()
	}
}

// caughtUp lets the readers go on, unless more news has just come.
func (k *Catalog) caughtUp() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.catchUp != nil && len(k.stale)+len(k.expired) == 0 {
		close(k.catchUp)
		k.catchUp = nil
	}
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
