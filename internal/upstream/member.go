package upstream

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/backoff"
)

// drainPoll is how often a member that is draining looks whether its work is done.
const drainPoll = 20 * time.Millisecond

// A Member is one Session's use of a Server.
type Member struct {
	*Server
	// Trusted makes the server's read-only and idempotent hints count.
	Trusted bool
	// Identity marks a request as this user's. It is nil unless the server is shared.
	Identity client.CallOption

	notify   func(Event)
	draining atomic.Bool
	work     atomic.Int64    // calls and other requests under way
	ctx      context.Context // ends when the member leaves
	cancel   context.CancelFunc
}

// NewMember returns a member of s that has yet to join. notify must not block, and
// must not call the Server.
func NewMember(s *Server, notify func(Event)) *Member {
	m := &Member{Server: s, notify: notify}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m
}

// Join has the member told of the server's news, beginning with its state.
func (m *Member) Join() { m.life.introduce(m) }

// Cancel cancels the member's requests, those to come too.
func (m *Member) Cancel() { m.cancel() }

// Canceled reports whether the member's requests have been canceled.
func (m *Member) Canceled() bool { return m.ctx.Err() != nil }

// Dismissed reports whether the member was removed with no regard for its requests.
func (m *Member) Dismissed() bool { return m.Canceled() && !m.draining.Load() }

// Leave lets the requests under way go on for up to drain, and cancels those that
// are left. Unless the server is shared, it has stopped when Leave returns.
func (m *Member) Leave(drain time.Duration) {
	orphans := m.audience.remove(m)
	m.draining.Store(drain > 0)
	// The first pause is for requests that have found the member, and not yet begun.
	for until := time.Now().Add(drain); time.Now().Before(until); {
		if !backoff.Sleep(m.ctx, min(drainPoll, time.Until(until)), nil) || m.work.Load() == 0 {
			break
		}
	}
	m.cancel()
	if !m.Shared() {
		m.Close()
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), unsubscribeTimeout)
	defer cancel()
	for _, uri := range orphans {
		if err := m.Settings.drop(ctx, uri); err != nil {
			m.cfg.Client.Logger.Debug("unsubscribing for a closed session", "server", m.Name(), "error", err)
		}
	}
}

// Begin counts a piece of work that draining waits for, until End.
func (m *Member) Begin() { m.work.Add(1) }

// End undoes Begin.
func (m *Member) End() { m.work.Add(-1) }

// Bind returns a context that also ends when the member's requests are canceled.
// Closing the client cannot do that for a shared connection, nor for a wait.
func (m *Member) Bind(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(m.ctx, func() { cancel(client.ErrClosed) })
	return ctx, func() { stop(); cancel(nil) }
}

// With runs do on the connection to the server, once that is up.
func (m *Member) With(ctx context.Context, do func(context.Context, *Conn) error) error {
	m.Begin()
	defer m.End()
	ctx, unbind := m.Bind(ctx)
	defer unbind()
	c, err := m.life.acquire(ctx)
	if err != nil {
		return err
	}
	defer m.Release()
	return m.Observe(ctx, c, do(ctx, c))
}

// Options puts the member's identity before the caller's options, so that a caller
// can still bring handlers of its own.
func (m *Member) Options(opts []client.CallOption) []client.CallOption {
	if m.Identity == nil {
		return opts
	}
	return append([]client.CallOption{m.Identity}, opts...)
}
