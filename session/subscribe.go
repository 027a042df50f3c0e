package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/internal/upstream"
	"github.com/patchbay/patchbay/mcp"
)

// Subscribe asks for a [ResourceUpdated] event whenever a resource changes. The
// subscription outlives restarts, and keeps the server from stopping when idle.
// If server is empty, it is the one that [Session.Locate] finds.
func (s *Session) Subscribe(ctx context.Context, server, uri string) error {
	return s.withResource(ctx, server, uri, func(ctx context.Context, m *member, c *upstream.Conn) error {
		return m.Settings.Subscribe(ctx, c, m.Member, uri)
	})
}

// Unsubscribe ends a subscription. If server is empty, it ends it wherever the
// Session has one. Having none is no error.
func (s *Session) Unsubscribe(ctx context.Context, server, uri string) error {
	return s.onServers(ctx, server, func(m *member) error { return m.Settings.Unsubscribe(ctx, m.Member, uri) })
}

// SetLogLevel asks a server for [Log] events from a level up, now and after
// each restart. If server is empty, it asks each that offers logging. A shared
// server has no level for one user: use [client.WithLog] on a call.
func (s *Session) SetLogLevel(ctx context.Context, server string, level mcp.LogLevel) error {
	return s.onServers(ctx, server, func(m *member) error {
		switch {
		case !m.Shared():
			return m.Settings.SetLogLevel(ctx, level, server != "")
		case server == "":
			return nil
		}
		return fmt.Errorf("server %q is shared, so its log is no one user's", server)
	})
}

// onServers runs do for the named server, or for all of them.
func (s *Session) onServers(ctx context.Context, server string, do func(*member) error) error {
	t := s.table.Load()
	if server != "" {
		m, err := t.member(server)
		if err != nil {
			return err
		}
		return do(m)
	}
	errs := []error{s.usable(ctx)}
	for _, m := range t.members {
		errs = append(errs, do(m))
	}
	return errors.Join(errs...)
}
