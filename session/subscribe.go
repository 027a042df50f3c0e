package session

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

// unsubscribeTimeout bounds how long a shared server can hold up a Session
// that is leaving it.
const unsubscribeTimeout = 2 * time.Second

// Subscribe asks for a [ResourceUpdated] event whenever a resource changes. The
// subscription outlives restarts, and keeps the server from stopping when idle.
// If server is empty, it is the one that [Session.Locate] finds.
func (s *Session) Subscribe(ctx context.Context, server, uri string) error {
	return s.withResource(ctx, server, uri, func(ctx context.Context, l lease) error {
		u := l.up
		if err := u.settings.take(ctx); err != nil {
			return err
		}
		defer u.settings.give()
		// Recorded first, since an update may come before the reply.
		first, err := u.watch(l.member, uri)
		if first {
			if err = l.client.Subscribe(ctx, uri); err != nil {
				u.unwatch(l.member, uri)
			}
		}
		return err
	})
}

// Unsubscribe ends a subscription. If server is empty, it ends it wherever the
// Session has one. Having none is no error.
func (s *Session) Unsubscribe(ctx context.Context, server, uri string) error {
	return s.onServers(ctx, server, func(m *member) error { return m.up.unsubscribe(ctx, m, uri) })
}

// SetLogLevel asks a server for [Log] events from a level up, now and after
// each restart. If server is empty, it asks each that offers logging. A shared
// server has no level for one user: use [client.WithLog] on a call.
func (s *Session) SetLogLevel(ctx context.Context, server string, level mcp.LogLevel) error {
	return s.onServers(ctx, server, func(m *member) error {
		u := m.up
		if u.shared {
			if server == "" {
				return nil
			}
			return fmt.Errorf("server %q is shared, so its log is no one user's", server)
		}
		if err := u.settings.take(ctx); err != nil {
			return err
		}
		defer u.settings.give()
		if c := u.current; c != nil && !drain(c.Done()) && (server != "" || c.Info().Capabilities.Logging != nil) {
			if err := c.SetLogLevel(ctx, level); err != nil {
				return err
			}
		}
		u.logLevel = level
		return nil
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

// restore gives a new connection the subscriptions and log level of the last.
func (u *upstream) restore(ctx context.Context, c *client.Client) error {
	if err := u.settings.take(ctx); err != nil {
		return err
	}
	defer u.settings.give()
	u.current = c
	if u.logLevel != "" && c.Info().Capabilities.Logging != nil {
		if err := c.SetLogLevel(ctx, u.logLevel); err != nil {
			u.problem(fmt.Errorf("restoring the log level: %w", err))
		}
	}
	u.mu.Lock()
	uris := slices.Sorted(maps.Keys(u.watchers))
	u.mu.Unlock()
	for _, uri := range uris {
		if err := c.Subscribe(ctx, uri); err != nil {
			u.problem(fmt.Errorf("restoring the subscription to %q: %w", uri, err))
		}
	}
	return nil
}

func (u *upstream) watch(m *member, uri string) (first bool, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if _, attached := u.members[m]; !attached {
		return false, errClosed
	}
	if u.watchers == nil {
		u.watchers = map[string]map[*member]struct{}{}
	}
	if first = u.watchers[uri] == nil; first {
		u.watchers[uri] = map[*member]struct{}{}
	}
	u.watchers[uri][m] = struct{}{}
	return first, nil
}

func (u *upstream) unwatch(m *member, uri string) (last bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if _, ok := u.watchers[uri][m]; !ok {
		return false
	}
	delete(u.watchers[uri], m)
	if last = len(u.watchers[uri]) == 0; last {
		delete(u.watchers, uri)
	}
	return last
}

// watchesLocked reports whether m subscribed to uri or to something that it is
// part of, since a server may report the part that changed.
func (u *upstream) watchesLocked(m *member, uri string) bool {
	for {
		if _, ok := u.watchers[uri][m]; ok {
			return true
		}
		i := strings.LastIndexAny(uri, "/#?")
		if i < 0 {
			return false
		}
		if _, ok := u.watchers[uri[:i+1]][m]; ok {
			return true
		}
		uri = uri[:i]
	}
}

func (u *upstream) unsubscribe(ctx context.Context, m *member, uri string) error {
	if err := u.settings.take(ctx); err != nil {
		u.unwatch(m, uri) // the server is not told, but the member hears no more
		return err
	}
	defer u.settings.give()
	if c := u.current; u.unwatch(m, uri) && c != nil && !drain(c.Done()) {
		return c.Unsubscribe(ctx, uri)
	}
	return nil
}

func (u *upstream) unsubscribeAll(m *member) {
	var uris []string
	u.mu.Lock()
	for uri, members := range u.watchers {
		if _, ok := members[m]; ok {
			uris = append(uris, uri)
		}
	}
	u.mu.Unlock()
	ctx, cancel := context.WithTimeout(u.ctx, unsubscribeTimeout)
	defer cancel()
	for _, uri := range uris {
		if err := u.unsubscribe(ctx, m, uri); err != nil {
			u.log.Debug("unsubscribing for a closed session", "server", u.def.Name, "error", err)
		}
	}
}
