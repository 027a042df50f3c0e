package session

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/internal/upstream"
)

// A member is one server as one Session sees it.
type member struct {
	*upstream.Member
	policy   *Policy // nil if it has no rule
	handlers *client.Handlers
	searched atomic.Pointer[searchedPart]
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
	slices.SortFunc(members, func(a, b *member) int { return strings.Compare(a.Name()+":", b.Name()+":") })
	next := &table{
		members: members, operator: t.operator, user: t.user,
		byName: make(map[string]*member, len(members)), byPrefix: make(map[string][]*member, len(members)),
	}
	for _, m := range members {
		next.byName[m.Name()] = m
		for _, prefix := range upstream.AliasPrefixes(m.Name()) {
			next.byPrefix[prefix] = append(next.byPrefix[prefix], m)
		}
	}
	return next
}

// route finds a tool by qualified name or alias. Without such a tool it still
// returns the server that the name points at, or of several one that has yet to
// list its tools.
func (t *table) route(name string) (owner *member, found *upstream.Tool) {
	if server, _, ok := strings.Cut(name, ":"); ok {
		m := t.byName[server]
		if m == nil {
			return nil, nil
		}
		return m, m.Catalog.Tools().Find(name)
	}
	prefix, ok := upstream.AliasPrefix(name)
	if !ok {
		return nil, nil
	}
	candidates := t.byPrefix[prefix]
	for _, m := range candidates {
		tools := m.Catalog.Tools()
		switch tool := tools.Find(name); {
		case tool != nil && found != nil:
			return nil, nil // two hashes meet: better no call than the wrong one
		case tool != nil, found == nil && (len(candidates) == 1 || !tools.Known):
			owner, found = m, tool
		}
	}
	return owner, found
}

// lookUp is [call.Owner.Lookup].
func (t *table) lookUp(name string) (call.Target, error) {
	m, tool := t.route(name)
	switch {
	case m == nil:
		return call.Target{}, t.noServerFor(name)
	case tool == nil:
		return call.Target{Member: m.Member}, m.unknownTool(name)
	}
	v := t.judge(m, tool)
	if v.refusal != "" {
		return v.Target, &PolicyError{Tool: tool.QualifiedName, Rule: v.refusal}
	}
	return v.Target, nil
}

// each visits every tool in order, withheld ones too.
func (t *table) each(visit func(verdict)) {
	for _, m := range t.members {
		tools := m.Catalog.Tools().All
		for i := range tools {
			visit(t.judge(m, &tools[i]))
		}
	}
}

func (t *table) noServerFor(tool string) error {
	if t.closed {
		return errClosed
	}
	if _, isAlias := upstream.AliasPrefix(tool); !isAlias && !strings.Contains(tool, ":") {
		return fmt.Errorf("%w %q: write it as server:tool, or as its alias, server__tool", client.ErrUnknownTool, tool)
	}
	return fmt.Errorf("%w %q: no server of that name", client.ErrUnknownTool, tool)
}

func (m *member) unknownTool(name string) error {
	if !m.Catalog.Tools().Known {
		if down := m.Down(); down != nil {
			return unlisted{down}
		}
	}
	return fmt.Errorf("server %q: %w %q", m.Name(), client.ErrUnknownTool, name)
}

// unlisted is the error for a tool that is unknown because its server is down.
type unlisted struct{ down error }

func (e unlisted) Error() string   { return e.down.Error() }
func (e unlisted) Unwrap() []error { return []error{e.down, client.ErrUnknownTool} }

func (t *table) member(server string) (*member, error) {
	if t.closed {
		return nil, errClosed
	}
	if m := t.byName[server]; m != nil {
		return m, nil
	}
	return nil, fmt.Errorf("%w %q", ErrUnknownServer, server)
}
