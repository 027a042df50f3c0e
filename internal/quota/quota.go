// Package quota counts what is in use against a limit, of which one user gets only a share.
package quota

import (
	"sync"
	"sync/atomic"

	"github.com/patchbay/patchbay/mcp"
)

// Share returns the part of a limit that one user usually gets: a quarter.
func Share(limit int) int { return max(limit/4, 1) }

// A Quota is safe for concurrent use. The user "" stands for clients that cannot
// be told apart, and only the whole limit holds for it.
type Quota struct {
	whole, share mcp.LimitError
	used         atomic.Int64

	mu     sync.Mutex
	byUser map[string]int64
}

// New returns a Quota. Its errors call the limit by name.
func New(name string, limit, share int) *Quota {
	return &Quota{
		whole:  mcp.LimitError{Limit: name, Max: int64(limit)},
		share:  mcp.LimitError{Limit: "one user's " + name, Max: int64(share)},
		byUser: map[string]int64{},
	}
}

// Take counts n more for user, or returns a [*mcp.LimitError] and counts nothing.
func (q *Quota) Take(user string, n int) error {
	if user != "" {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.byUser[user]+int64(n) > q.share.Max {
			return &q.share
		}
	}
	if q.used.Add(int64(n)) > q.whole.Max {
		q.used.Add(-int64(n))
		return &q.whole
	}
	if user != "" {
		q.byUser[user] += int64(n)
	}
	return nil
}

// Give returns what Take has counted.
func (q *Quota) Give(user string, n int) {
	q.used.Add(-int64(n))
	if user == "" {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byUser[user] -= int64(n); q.byUser[user] == 0 {
		delete(q.byUser, user)
	}
}

// Spent reports whether user has the whole of a share.
func (q *Quota) Spent(user string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.byUser[user] >= q.share.Max
}
