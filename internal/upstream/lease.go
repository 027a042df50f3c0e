package upstream

import (
	"context"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
)

// waitLocked sleeps, without the lock, until the status changes.
func (l *lifecycle) waitLocked(ctx context.Context) error {
	changed, state := l.changed, l.status.State
	l.mu.Unlock()
	defer l.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("server %q is still %s: %w", l.cfg.Client.Name, state, clientcore.ContextError(ctx))
	}
}

func (l *lifecycle) settle(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.status.State == Connecting {
		if err := l.waitLocked(ctx); err != nil {
			return err
		}
	}
	return l.status.down(l.cfg.Client.Name)
}

// awaitLoss waits, if c has ended, until the supervisor has recorded that. A caller
// who is told of a lost connection must not then find the server Ready.
func (l *lifecycle) awaitLoss(ctx context.Context, c *Conn) {
	if c.alive() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.live.Load() == c {
		if l.waitLocked(ctx) != nil {
			return
		}
	}
}

// tryAcquire is acquire if that needs no wait. Otherwise it returns nil.
func (l *lifecycle) tryAcquire() *Conn {
	if l.cfg.Supervision.IdleStop > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
	}
	return l.lend()
}

// lend returns the connection, if it is alive. It needs the lock only if the server
// may be stopped for idleness.
func (l *lifecycle) lend() *Conn {
	c := l.live.Load()
	if !c.alive() {
		return nil
	}
	if !c.used.Load() {
		c.used.Store(true)
	}
	if l.cfg.Supervision.IdleStop > 0 {
		l.leases++
	}
	return c
}

// acquire returns the live connection, which is not stopped for idleness until
// release. It wakes an idle server and waits through one attempt to connect, so
// that a server which stays down fails its callers promptly.
func (l *lifecycle) acquire(ctx context.Context) (*Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for failures := l.failures; ; {
		if c := l.lend(); c != nil {
			return c, nil
		}
		switch state := l.status.State; {
		case state == Idle:
			l.abandonLocked(Connecting)
		case state == Connecting, state == Ready: // the supervisor has yet to see the end of the connection
		case l.failures != failures, state == Stopped, state == Parked, l.interrupt == nil:
			return nil, l.status.down(l.cfg.Client.Name)
		case l.cfg.remote(), state == NeedsLogin:
			// Trying costs little, and the outage or the lack of a login may be over.
			l.demand.raise()
		case state == Failed:
			return nil, l.status.down(l.cfg.Client.Name)
		}
		if err := l.waitLocked(ctx); err != nil {
			return nil, err
		}
	}
}

func (l *lifecycle) release() {
	if l.cfg.Supervision.IdleStop > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.leases--
		l.lastUsed = time.Now()
	}
}
