package upstream

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

// Lists holds what a server last listed besides its tools, to stand in for it while
// it is idle or down, and to route by. A nil list has never been fetched.
type Lists struct {
	resources atomic.Pointer[[]mcp.Resource]
	templates atomic.Pointer[[]mcp.ResourceTemplate]
	prompts   atomic.Pointer[[]mcp.Prompt]
	skills    atomic.Pointer[[]mcp.Skill]
}

// A Listing is one of the lists that are fetched on demand.
type Listing[T any] struct {
	// Key returns what an item is known by: its URI or its name.
	Key func(*T) string

	name    string
	offered func(mcp.ServerCapabilities) bool
	fetch   func(*client.Client, context.Context, ...client.CallOption) iter.Seq2[T, error]
	kept    func(*Lists) *atomic.Pointer[[]T]
}

func offersResources(c mcp.ServerCapabilities) bool { return c.Resources != nil }

func offersSkills(c mcp.ServerCapabilities) bool { return c.Extensions[mcp.ExtensionSkills] != nil }

// The listings.
var (
	Resources = Listing[mcp.Resource]{
		name: "resources", offered: offersResources, fetch: (*client.Client).Resources,
		kept: func(l *Lists) *atomic.Pointer[[]mcp.Resource] { return &l.resources },
		Key:  func(r *mcp.Resource) string { return r.URI },
	}
	Templates = Listing[mcp.ResourceTemplate]{
		name: "resource templates", offered: offersResources, fetch: (*client.Client).Templates,
		kept: func(l *Lists) *atomic.Pointer[[]mcp.ResourceTemplate] { return &l.templates },
		Key:  func(t *mcp.ResourceTemplate) string { return t.URITemplate },
	}
	Prompts = Listing[mcp.Prompt]{
		name: "prompts", offered: func(c mcp.ServerCapabilities) bool { return c.Prompts != nil }, fetch: (*client.Client).Prompts,
		kept: func(l *Lists) *atomic.Pointer[[]mcp.Prompt] { return &l.prompts },
		Key:  func(p *mcp.Prompt) string { return p.Name },
	}
	Skills = Listing[mcp.Skill]{
		name: "skills", offered: offersSkills, fetch: (*client.Client).Skills,
		kept: func(l *Lists) *atomic.Pointer[[]mcp.Skill] { return &l.skills },
		Key:  func(s *mcp.Skill) string { return s.URI },
	}
)

// Last returns what the server listed last, sorted by key.
func (l Listing[T]) Last(s *Server) []T {
	if items := l.kept(&s.Lists).Load(); items != nil {
		return *items
	}
	return nil
}

// Missing reports whether the server offers the list, and has not given it yet.
func (l Listing[T]) Missing(s *Server) bool {
	return l.Last(s) == nil && l.offered(s.life.current().Info.Capabilities)
}

// Has reports whether the server's last list has an item with the key.
func (l Listing[T]) Has(s *Server, key string) bool {
	_, found := slices.BinarySearchFunc(l.Last(s), key, func(item T, key string) int { return strings.Compare(l.Key(&item), key) })
	return found
}

// Of returns the server's list. It wakes an idle server only if it has never seen
// the list, and waits for none that is down.
func (l Listing[T]) Of(ctx context.Context, m *Member) []T {
	items, status := l.Last(m.Server), m.life.current()
	if !l.offered(status.Info.Capabilities) {
		return nil
	}
	if waking := status.State == Idle || status.State == Connecting; m.life.live.Load() == nil && (!waking || items != nil) {
		return items
	}
	err := m.With(ctx, func(ctx context.Context, c *Conn) error {
		// Without the member's identity: the list is kept for all who share it.
		fresh, err := collect(l.fetch(c.Client, ctx))
		if remote, ok := errors.AsType[*mcp.Error](err); ok && remote.Code == mcp.CodeMethodNotFound {
			fresh, err = []T{}, nil // many servers with resources have no templates
		}
		if err != nil {
			return err
		}
		slices.SortStableFunc(fresh, func(a, b T) int { return strings.Compare(l.Key(&a), l.Key(&b)) })
		items = fresh
		l.kept(&m.Lists).Store(&fresh)
		return nil
	})
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, client.ErrClosed) {
		m.Problem(fmt.Errorf("listing %s: %w", l.name, err))
	}
	return items
}
