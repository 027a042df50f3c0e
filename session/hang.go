package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

// A watchdog finds a server that is connected but will never answer again. It
// sends nothing until a request has timed out.
type watchdog struct {
	suspect chan struct{} // a request has timed out
	heard   atomic.Bool   // one was answered since the last check began
	verdict atomic.Pointer[hang]

	// Requests in flight are counted in cohorts, and each check starts a new one.
	cohort  atomic.Pointer[atomic.Int64]
	earlier []*atomic.Int64 // only the supervisor uses it
}

// A hang is why a connection was given up.
type hang struct {
	client *client.Client
	err    error
}

// enter counts a request. The caller takes it off the count when it has ended.
func (w *watchdog) enter() *atomic.Int64 {
	count := w.cohort.Load()
	count.Add(1)
	return count
}

// note takes in how a request ended.
func (w *watchdog) note(err error) {
	switch {
	case err == nil && !w.heard.Load():
		w.heard.Store(true)
	case err != nil && errors.Is(err, context.DeadlineExceeded):
		signal(w.suspect)
	}
}

func (w *watchdog) earlierHaveEnded() bool {
	w.earlier = slices.DeleteFunc(w.earlier, func(count *atomic.Int64) bool { return count.Load() == 0 })
	return len(w.earlier) == 0
}

// checkAlive returns an error if the server stays silent for the limit. Many
// servers do one thing at a time, so it also waits out the requests that were
// ahead of its ping: their callers may have allowed them longer.
func (u *upstream) checkAlive(ctx context.Context, c *client.Client) error {
	w, limit := &u.watchdog, u.def.Supervision.Hang
	if limit < 0 {
		return nil
	}
	defer drain(w.suspect)
	w.heard.Store(false)
	w.earlier = append(w.earlier, w.cohort.Swap(new(atomic.Int64)))
	for began := time.Now(); !w.earlierHaveEnded() || time.Since(began) < limit; {
		pinging, cancel := context.WithTimeout(ctx, limit-time.Since(began)%limit)
		err := c.Ping(pinging)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || w.heard.Load() {
			return nil // a refusal is an answer too
		}
	}
	err := fmt.Errorf("server %q: %w: it hangs: %w", u.def.Name, client.ErrDisconnected,
		&mcp.LimitError{Limit: "silence after a ping in milliseconds", Max: limit.Milliseconds()})
	w.verdict.Store(&hang{c, err})
	return err
}

// hungErr returns the server's fault that lies behind err, if the request ended
// because its connection was closed for hanging. Otherwise it returns nil.
func (w *watchdog) hungErr(c *client.Client, err error) error {
	if h := w.verdict.Load(); h != nil && h.client == c && errors.Is(err, client.ErrClosed) {
		return h.err
	}
	return nil
}
