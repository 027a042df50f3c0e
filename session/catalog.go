package session

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/mcp"
)

// A Tool is a server's tool under its names in a Session, with what policy
// says of it. Its slices and pointers are shared and must not be changed.
type Tool struct {
	mcp.Tool // as the server defines it

	Server        string
	QualifiedName string // "server:tool"
	Alias         string // for models: within [A-Za-z0-9_-]{1,64}, and stable

	// Mutating is true unless policy declares the tool harmless or a trusted
	// server marks it read-only.
	Mutating bool
	// NeedsApproval says that each call must be approved first.
	NeedsApproval bool
}

// A catalog is one server's tools at one moment. It never changes, so calls
// read it without a lock and Sessions share it.
type catalog struct {
	known   bool              // false until the server has been listed or remembered
	entries []entry           // sorted by name
	byName  map[string]*entry // by qualified name and by alias; only the first has a colon
}

type entry struct {
	tool Tool // with the fields of policy unset

	hashOnce sync.Once
	hash     string
}

func newCatalog(server string, tools []mcp.Tool) *catalog {
	slices.SortStableFunc(tools, func(a, b mcp.Tool) int { return strings.Compare(a.Name, b.Name) })
	tools = slices.CompactFunc(tools, func(a, b mcp.Tool) bool { return a.Name == b.Name })
	c := &catalog{known: true, entries: make([]entry, len(tools)), byName: make(map[string]*entry, 2*len(tools))}
	for i, t := range tools {
		name := alias(server, t.Name, 0)
		for salt := 1; c.byName[name] != nil; salt++ {
			name = alias(server, t.Name, salt)
		}
		e := &c.entries[i]
		e.tool = Tool{Tool: t, Server: server, QualifiedName: server + ":" + t.Name, Alias: name}
		c.byName[e.tool.QualifiedName], c.byName[name] = e, e
	}
	return c
}

func (c *catalog) equal(other *catalog) bool {
	if c.known != other.known || len(c.entries) != len(other.entries) {
		return false
	}
	for i := range c.entries {
		if !reflect.DeepEqual(&c.entries[i].tool.Tool, &other.entries[i].tool.Tool) {
			return false
		}
	}
	return true
}

// Tools returns the tools that policy lets this Session call, sorted by
// qualified name, after [Session.Settle]. The catalogue follows the servers'
// change notices, and keeps the tools of one that is idle or down.
func (s *Session) Tools(ctx context.Context) ([]Tool, error) {
	if err := s.Settle(ctx); err != nil {
		return nil, err
	}
	t := s.table.Load()
	size := 0
	for _, m := range t.members {
		size += len(m.up.catalog.Load().entries)
	}
	tools := make([]Tool, 0, size)
	t.each(func(e *entry, v verdict) {
		if v.refusal == "" {
			tools = append(tools, v.apply(e))
		}
	})
	return tools, nil
}

// Tool looks up one tool by qualified name or alias. Its error matches
// [client.ErrUnknownTool], or is a [*PolicyError] for a tool that is withheld.
func (s *Session) Tool(name string) (Tool, error) {
	t := s.table.Load()
	m, e := t.route(name)
	if e == nil {
		return Tool{}, t.unknownTool(name, m)
	}
	return t.admit(m, e)
}

// Generation returns a number that grows whenever [Session.Tools] or a server's
// instructions may have changed. Read it before reading them: while it stays
// the same, whatever was built from them is still right.
func (s *Session) Generation() uint64 { return s.generation.Load() }

// Refresh lists a server's tools again now, for a server that changes them
// without notice.
func (s *Session) Refresh(ctx context.Context, server string) error {
	return s.with(ctx, server, func(ctx context.Context, l lease) error {
		return l.up.listTools(ctx, l.client)
	})
}
