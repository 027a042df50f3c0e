package session

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/client"
)

// A member is one server as one Session sees it.
type member struct {
	session  *Session
	up       *upstream
	trusted  bool
	policy   *Policy // nil if it has no rule
	handlers *client.Handlers
	// identity marks a request as this user's on a shared connection.
	identity []client.CallOption
	// direct says that a call needs nothing but the client: no rate limit, idle
	// clock, identity, interceptor or audit record.
	direct bool

	ctx    context.Context // ends when the member leaves
	cancel context.CancelCauseFunc
}

// options puts the member's identity before the caller's options, so that a
// caller can still bring handlers of its own.
func (m *member) options(opts []client.CallOption) []client.CallOption {
	switch {
	case len(m.identity) == 0:
		return opts
	case len(opts) == 0:
		return m.identity
	}
	return slices.Concat(m.identity, opts)
}

// bind returns a context that also ends when the member leaves. Closing the
// client cannot do that for a shared connection, nor for a call still waiting.
func (m *member) bind(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(m.ctx, func() { cancel(client.ErrClosed) })
	return ctx, func() { stop(); cancel(nil) }
}

// A table is a Session's servers and policy at one moment. It never changes,
// so calls read it without a lock. It holds nothing per tool.
type table struct {
	members        []*member // in the order of their qualified names
	byName         map[string]*member
	byPrefix       map[string][]*member // by the start of their aliases
	operator, user *Policy              // nil if they have no rule
	closed         bool
}

func (t *table) withMembers(members []*member) *table {
	slices.SortFunc(members, func(a, b *member) int { return strings.Compare(a.up.def.Name+":", b.up.def.Name+":") })
	next := &table{
		members: members, operator: t.operator, user: t.user,
		byName: make(map[string]*member, len(members)), byPrefix: make(map[string][]*member, len(members)),
	}
	for _, m := range members {
		next.byName[m.up.def.Name] = m
		for _, prefix := range m.up.prefixes {
			next.byPrefix[prefix] = append(next.byPrefix[prefix], m)
		}
	}
	return next
}

// route finds a tool by qualified name or alias. Without such a tool it still
// returns the server that the name points at, if there is exactly one.
func (t *table) route(name string) (*member, *entry) {
	if server, _, ok := strings.Cut(name, ":"); ok {
		m := t.byName[server]
		if m == nil {
			return nil, nil
		}
		return m, m.up.catalog.Load().byName[name]
	}
	prefix, _, ok := strings.Cut(name, aliasSeparator)
	if !ok {
		return nil, nil
	}
	var owner *member
	var found *entry
	candidates := t.byPrefix[prefix]
	for _, m := range candidates {
		if e := m.up.catalog.Load().byName[name]; e != nil {
			if found != nil {
				return nil, nil // two hashes meet: better no call than the wrong one
			}
			owner, found = m, e
		}
	}
	if found == nil && len(candidates) == 1 {
		owner = candidates[0]
	}
	return owner, found
}

// each visits every tool in order, withheld ones too.
func (t *table) each(visit func(*entry, verdict)) {
	for _, m := range t.members {
		entries := m.up.catalog.Load().entries
		for i := range entries {
			visit(&entries[i], t.judge(m, &entries[i]))
		}
	}
}

func (t *table) unknownTool(name string, m *member) error {
	switch {
	case t.closed:
		return errClosed
	case m != nil:
		return fmt.Errorf("server %q: %w %q", m.up.def.Name, client.ErrUnknownTool, name)
	case !strings.Contains(name, ":") && !strings.Contains(name, aliasSeparator):
		return fmt.Errorf("%w %q: write it as server:tool", client.ErrUnknownTool, name)
	}
	return fmt.Errorf("%w %q: no server of that name", client.ErrUnknownTool, name)
}

func (t *table) member(server string) (*member, error) {
	if t.closed {
		return nil, errClosed
	}
	if m := t.byName[server]; m != nil {
		return m, nil
	}
	return nil, fmt.Errorf("%w %q", ErrUnknownServer, server)
}
