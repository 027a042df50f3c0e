package upstream

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/mcp"
)

// unsubscribeTimeout bounds how long a shared server can hold up a Session that is
// leaving it.
const unsubscribeTimeout = 2 * time.Second

// Settings are what a server has been told and is told again after a restart: the
// subscriptions of its audience, and the log level.
type Settings struct {
	audience *audience

	lock     *semaphore.Weighted // held while the server is being told
	current  *Conn               // the latest to be given the settings
	logLevel mcp.LogLevel
}

// change runs do under the lock, with the connection if there is one.
func (s *Settings) change(ctx context.Context, do func(*Conn) error) error {
	if s.lock.Acquire(ctx, 1) != nil {
		return clientcore.ContextError(ctx)
	}
	defer s.lock.Release(1)
	if !s.current.alive() {
		s.current = nil
	}
	return do(s.current)
}

// restore gives a new connection the settings of the last.
func (s *Settings) restore(ctx context.Context, c *Conn) error {
	return s.change(ctx, func(*Conn) error {
		s.current = c
		if s.logLevel != "" && c.Info().Capabilities.Logging != nil {
			if err := c.SetLogLevel(ctx, s.logLevel); err != nil {
				s.audience.problem(fmt.Errorf("restoring the log level: %w", err))
			}
		}
		for _, uri := range s.audience.subscriptions() {
			if err := c.Subscribe(ctx, uri); err != nil {
				s.audience.problem(fmt.Errorf("restoring the subscription to %q: %w", uri, err))
			}
		}
		return nil
	})
}

// SetLogLevel sets the level of the server's log. A server that does not offer
// logging is asked only if insist is set.
func (s *Settings) SetLogLevel(ctx context.Context, level mcp.LogLevel, insist bool) error {
	return s.change(ctx, func(c *Conn) (err error) {
		if c != nil && (insist || c.Info().Capabilities.Logging != nil) {
			err = c.SetLogLevel(ctx, level)
		}
		if err == nil {
			s.logLevel = level
		}
		return err
	})
}

// Subscribe has m told of changes to a resource.
func (s *Settings) Subscribe(ctx context.Context, c *Conn, m *Member, uri string) error {
	return s.change(ctx, func(*Conn) error {
		// Recorded first, since an update may come before the reply.
		first, err := s.audience.watch(m, uri)
		if first {
			if err = c.Subscribe(ctx, uri); err != nil {
				s.audience.unwatch(m, uri)
			}
		}
		return err
	})
}

// Unsubscribe undoes Subscribe. Whatever it returns, m hears no more.
func (s *Settings) Unsubscribe(ctx context.Context, m *Member, uri string) error {
	if !s.audience.unwatch(m, uri) {
		return nil
	}
	return s.drop(ctx, uri)
}

// drop ends a subscription at the server, unless a member has taken it up again.
func (s *Settings) drop(ctx context.Context, uri string) error {
	return s.change(ctx, func(c *Conn) error {
		if c == nil || s.audience.watched(uri) {
			return nil
		}
		return c.Unsubscribe(ctx, uri)
	})
}
