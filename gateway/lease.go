package gateway

import "sync"

// A lease keeps the pool from closing a desk's Session, for as long as a request,
// a call or a task needs it. They share one hold on the pool.
type lease struct {
	mu      sync.Mutex
	holders int
	end     func() // gives the Session back to the pool
}

// keep adds a holder who has come from the pool, with the way to give its hold back.
func (l *lease) keep(end func()) {
	l.mu.Lock()
	if l.holders++; l.holders == 1 {
		l.end, end = end, nil
	}
	l.mu.Unlock()
	if end != nil {
		end()
	}
}

// share adds a holder if there is one already, and reports whether it did.
func (l *lease) share() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holders > 0 {
		l.holders++
	}
	return l.holders > 0
}

func (l *lease) release() {
	l.mu.Lock()
	l.holders--
	last, end := l.holders == 0, l.end
	l.mu.Unlock()
	if last {
		end()
	}
}
