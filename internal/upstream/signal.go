package upstream

import (
	"context"
	"time"

	"github.com/patchbay/patchbay/internal/backoff"
)

// A signal wakes one waiter, now or when it next looks.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// ready reports whether ch had been raised or closed, without waiting.
func ready(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// A Wait is news that is on its way, and worth a short wait to a reader of the
// catalogue. The zero Wait is none.
type Wait struct {
	done  <-chan struct{}
	until time.Time // one deadline for all, so that a slow server holds readers up only once
}

// maxWait is how long a reader of the catalogue waits for news.
const maxWait = time.Second

// Out waits, and reports whether there was anything to wait for.
func (w Wait) Out(ctx context.Context) bool {
	if w.done != nil {
		backoff.Sleep(ctx, time.Until(w.until), w.done)
	}
	return w.done != nil
}
