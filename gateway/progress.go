package gateway

import (
	"sync"
	"time"

	"github.com/patchbay/patchbay/mcp"
)

// A call's first reports go at once, and then one in each interval.
const (
	progressBurst    = 8
	progressInterval = 100 * time.Millisecond
)

// A throttle passes on a call's progress at a bounded rate. A report that must wait
// is replaced by the next, so the latest always gets through.
type throttle struct {
	send func(mcp.Progress)

	mu      sync.Mutex
	sent    int
	last    time.Time
	waiting *mcp.Progress
	timer   *time.Timer
}

func (t *throttle) report(p mcp.Progress) {
	t.mu.Lock()
	defer t.mu.Unlock()
	scheduled := t.waiting != nil
	t.waiting = &p
	switch wait := progressInterval - time.Since(t.last); {
	case scheduled:
	case t.sent < progressBurst || wait <= 0:
		t.flush()
	default:
		t.timer = time.AfterFunc(wait, t.release)
	}
}

// release sends what is waiting. Once the reports have ended, nothing follows it.
func (t *throttle) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waiting != nil {
		t.timer.Stop()
		t.flush()
	}
}

func (t *throttle) flush() {
	t.send(*t.waiting)
	t.sent, t.last, t.waiting = t.sent+1, time.Now(), nil
}
