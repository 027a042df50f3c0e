package gateway

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/session"
)

// The pause between two refreshes that an upstream's notices bring about. It grows
// while they bring no change, as with a server that sends one after every listing.
const (
	shortestPause = 20 * time.Millisecond
	longestPause  = 5 * time.Second
)

// A follower keeps something up to date.
type follower struct {
	update func(context.Context) (changed bool)
	stale  chan struct{}

	asked atomic.Uint64 // counts the calls of refresh
	turn  chan struct{} // held during an update
	done  uint64        // the calls that an update has begun after
}

func newFollower(update func(context.Context) bool) *follower {
	return &follower{update: update, stale: make(chan struct{}, 1), turn: make(chan struct{}, 1)}
}

// refresh returns after an update that began after it did. Callers share one.
func (f *follower) refresh(ctx context.Context) (changed bool) {
	mine := f.asked.Add(1)
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return false
	}
	if f.done >= mine {
		return false
	}
	f.done = f.asked.Load()
	// Others count on this update, so it outlives a caller that gives up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), upkeepTimeout)
	defer cancel()
	return f.update(ctx)
}

// nudge asks for a refresh, without waiting.
func (f *follower) nudge() {
	select {
	case f.stale <- struct{}{}:
	default:
	}
}

// follow serves nudges until ctx ends.
func (f *follower) follow(ctx context.Context) {
	for pause := shortestPause; ; {
		select {
		case <-f.stale:
		case <-ctx.Done():
			return
		}
		if f.refresh(ctx) {
			pause = shortestPause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		if pause = min(2*pause, longestPause); len(f.stale) == 0 {
			pause = shortestPause
		}
	}
}

// A mirror copies one of the Session's listings into the server.
type mirror[T any] struct {
	list    func(context.Context) ([]T, error)
	key     func(T) string // what clients know an entry by
	owner   func(T) string // the upstream
	add     func(T) error
	remove  func(key string) bool
	log     *slog.Logger
	session *session.Session

	entries atomic.Pointer[map[string]T] // never written through
	clashes map[string]bool              // the keys that were reported as taken twice
}

// find returns the entry that clients know by key.
func (m *mirror[T]) find(key string) (entry T, ok bool) {
	if entries := m.entries.Load(); entries != nil {
		entry, ok = (*entries)[key]
	}
	return entry, ok
}

func (m *mirror[T]) update(ctx context.Context) (changed bool) {
	starting := m.starting(nil)
	listed, err := m.list(ctx)
	if err != nil {
		return false // the Session is closing; an upstream's failure is no error of a listing
	}
	next, clashes := make(map[string]T, len(listed)), map[string]bool{}
	for _, entry := range listed {
		key := m.key(entry)
		if _, taken := next[key]; taken {
			if clashes[key] = true; !m.clashes[key] {
				m.log.Warn("several upstreams list the same entry, and the first by name serves it", "entry", key)
			}
			continue
		}
		if old, ok := m.find(key); ok && reflect.DeepEqual(old, entry) {
			next[key] = old // which the server has too
			continue
		}
		next[key], changed = entry, true
		if err := m.add(entry); err != nil {
			m.remove(key)
			m.log.Warn("left out an entry that cannot be served", "error", err)
		}
	}
	m.clashes = clashes
	if previous := m.entries.Load(); previous != nil {
		starting = m.starting(starting)
		for key, entry := range *previous {
			if _, ok := next[key]; ok {
				continue
			}
			// A client that listed while a reload replaces an upstream must not miss its entries.
			if slices.Contains(starting, m.owner(entry)) {
				next[key] = entry
			} else {
				changed = m.remove(key) || changed
			}
		}
	}
	m.entries.Store(&next)
	return changed
}

// starting appends the upstreams that have yet to say what they have.
func (m *mirror[T]) starting(names []string) []string {
	for _, s := range m.session.Status() {
		if s.State == session.Connecting {
			names = append(names, s.Name)
		}
	}
	return names
}
