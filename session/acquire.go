package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
)

// waitLocked sleeps, without the lock, until the state changes.
func (u *upstream) waitLocked(ctx context.Context) error {
	changed, state := u.changed, u.state
	u.mu.Unlock()
	defer u.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("server %q is still %s: %w", u.def.Name, state, clientcore.ContextError(ctx))
	}
}

// settle waits for the outcome of connecting, and returns why it failed.
func (u *upstream) settle(ctx context.Context) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	for u.state == Connecting {
		if err := u.waitLocked(ctx); err != nil {
			return err
		}
	}
	if u.state == Ready || u.state == Idle {
		return nil
	}
	return u.downLocked()
}

// acquire returns the live client, which is not stopped for idleness until
// release. It wakes an idle server and waits through one attempt to connect,
// so that a server which stays down fails its callers promptly.
func (u *upstream) acquire(ctx context.Context) (*client.Client, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for failures := u.failures; ; {
		if c := u.live.Load(); c != nil && !drain(c.Done()) {
			u.busy, u.used = u.busy+1, true
			return c, nil
		}
		switch {
		case u.state == Idle:
			u.wakeLocked()
		case u.failures != failures, u.state == Stopped, u.state == Parked, !u.running:
			return nil, u.downLocked()
		case u.remote():
			// Trying costs little, and the outage or the lack of a login may be over.
			signal(u.demand)
		case u.state == Failed, u.state == NeedsLogin:
			return nil, u.downLocked()
		}
		if err := u.waitLocked(ctx); err != nil {
			return nil, err
		}
	}
}

func (u *upstream) release() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.busy--
	u.lastUsed = time.Now()
}

// call sends a tool call on c.
func (u *upstream) call(ctx context.Context, c *client.Client, tool string, args any, opts []client.CallOption) client.Result {
	defer u.watchdog.enter().Add(-1)
	r := c.Call(ctx, tool, args, opts...)
	if r.Value != nil {
		u.observe(c, nil)
		return r
	}
	u.observe(c, r.Err)
	if err := u.watchdog.hungErr(c, r.Err); err != nil {
		r.Outcome, r.Err = client.ProtocolError, err
	}
	r.Err = u.discreet(r.Err)
	return r
}

// observe keeps the state true to what requests on c find: credentials can
// lapse, and be renewed elsewhere, while the connection lives.
func (u *upstream) observe(c *client.Client, err error) {
	u.watchdog.note(err)
	if err == nil && u.answered.Load() || err != nil && !errors.Is(err, auth.ErrLoginRequired) {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.live.Load() != c {
		return
	}
	u.answered.Store(err == nil)
	if err != nil {
		u.setLocked(NeedsLogin, err)
	} else if u.state != Ready {
		u.setLocked(Ready, nil)
	}
}

// unreachable notes that a request on c could not even leave. Over HTTP that
// does not end the connection, whose other calls may yet succeed; the supervisor
// lists the tools until the server answers again.
func (u *upstream) unreachable(c *client.Client, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.remote() && u.state == Ready && u.live.Load() == c {
		u.answered.Store(false)
		u.setLocked(Restarting, err)
		u.markStale()
	}
}

func (u *upstream) downLocked() error {
	if u.state == Stopped {
		return fmt.Errorf("server %q: %w", u.def.Name, client.ErrClosed)
	}
	return &downError{server: u.def.Name, state: u.state, cause: u.err}
}

// A downError says that a request was never sent because its server is down.
type downError struct {
	server string
	state  State
	cause  error
}

func (e *downError) Error() string {
	return fmt.Sprintf("server %q is unavailable (%s): %v", e.server, e.state, e.cause)
}

func (e *downError) ServerName() string   { return e.server }
func (e *downError) Is(target error) bool { return target == client.ErrDisconnected }
func (e *downError) Unwrap() error        { return e.cause }
