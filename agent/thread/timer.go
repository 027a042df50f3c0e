package thread

import (
	"context"
	"sync"
	"time"
)

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// A repeater calls a function again and again, and holds no goroutine between
// the calls.
type repeater struct {
	calls sync.WaitGroup

	mu     sync.Mutex
	period time.Duration // zero once stopped
	timer  *time.Timer
}

func every(period time.Duration, f func()) *repeater {
	r := &repeater{period: max(period, time.Millisecond)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls.Add(1)
	r.timer = time.AfterFunc(r.period, func() {
		f()
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.period == 0 {
			r.calls.Done()
		} else {
			r.timer.Reset(r.period)
		}
	})
	return r
}

func (r *repeater) setPeriod(period time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.period = period; r.timer.Stop() {
		r.timer.Reset(period)
	}
}

// stop returns when no call is under way.
func (r *repeater) stop() {
	r.mu.Lock()
	if r.period = 0; r.timer.Stop() {
		r.calls.Done()
	}
	r.mu.Unlock()
	r.calls.Wait()
}
