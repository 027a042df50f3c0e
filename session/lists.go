package session

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

// A Resource is a resource and the server that has it.
type Resource struct {
	mcp.Resource
	Server string
}

// A Template is a resource template and the server that has it.
type Template struct {
	mcp.ResourceTemplate
	Server string
}

// A Prompt is a server's prompt under its names in a Session.
type Prompt struct {
	mcp.Prompt
	Server        string
	QualifiedName string // "server:prompt"
	Alias         string // formed as a tool's is
}

// lists holds what a server last listed, to stand in for it while it is idle or
// down, and to route by. A nil list has never been fetched.
type lists struct {
	resources []mcp.Resource
	templates []mcp.ResourceTemplate
	prompts   []mcp.Prompt
}

// A listing is one of the lists that are fetched on demand.
type listing[T any] struct {
	name    string
	offered func(mcp.ServerCapabilities) bool
	fetch   func(*client.Client, context.Context, ...client.CallOption) iter.Seq2[T, error]
	kept    func(*lists) *[]T
	key     func(*T) string
}

func offersResources(c mcp.ServerCapabilities) bool { return c.Resources != nil }

var (
	resourceListing = listing[mcp.Resource]{
		name: "resources", offered: offersResources, fetch: (*client.Client).Resources,
		kept: func(l *lists) *[]mcp.Resource { return &l.resources },
		key:  func(r *mcp.Resource) string { return r.URI },
	}
	templateListing = listing[mcp.ResourceTemplate]{
		name: "resource templates", offered: offersResources, fetch: (*client.Client).Templates,
		kept: func(l *lists) *[]mcp.ResourceTemplate { return &l.templates },
		key:  func(t *mcp.ResourceTemplate) string { return t.URITemplate },
	}
	promptListing = listing[mcp.Prompt]{
		name: "prompts", offered: func(c mcp.ServerCapabilities) bool { return c.Prompts != nil }, fetch: (*client.Client).Prompts,
		kept: func(l *lists) *[]mcp.Prompt { return &l.prompts },
		key:  func(p *mcp.Prompt) string { return p.Name },
	}
)

// Resources lists the resources of all servers, in parallel, sorted by server
// and URI. A server that fails, or misses the deadline of ctx, contributes what
// it listed last, and the failure is among the problems in its status.
func (s *Session) Resources(ctx context.Context) ([]Resource, error) {
	return gather(ctx, s, resourceListing, func(server string, r mcp.Resource) Resource { return Resource{r, server} })
}

// Templates lists resource templates, as [Session.Resources] lists resources.
func (s *Session) Templates(ctx context.Context) ([]Template, error) {
	return gather(ctx, s, templateListing, func(server string, t mcp.ResourceTemplate) Template { return Template{t, server} })
}

// Prompts lists prompts, as [Session.Resources] lists resources.
func (s *Session) Prompts(ctx context.Context) ([]Prompt, error) {
	return gather(ctx, s, promptListing, func(server string, p mcp.Prompt) Prompt {
		return Prompt{Prompt: p, Server: server, QualifiedName: server + ":" + p.Name, Alias: alias(server, p.Name, 0)}
	})
}

func gather[T, R any](ctx context.Context, s *Session, l listing[T], wrap func(string, T) R) ([]R, error) {
	if err := s.usable(ctx); err != nil {
		return nil, err
	}
	members := s.table.Load().members
	found := make([][]T, len(members))
	var group errgroup.Group
	for i, m := range members {
		group.Go(func() error {
			found[i] = l.of(ctx, m)
			return nil
		})
	}
	_ = group.Wait() // failures are in the servers' status
	if err := s.usable(ctx); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	all := []R{}
	for i, m := range members {
		for _, item := range found[i] {
			all = append(all, wrap(m.up.def.Name, item))
		}
	}
	return all, nil
}

func (l listing[T]) last(u *upstream) []T {
	u.mu.Lock()
	defer u.mu.Unlock()
	return *l.kept(&u.lists)
}

// of returns one server's list. It wakes an idle server only if it has never
// seen the list, and waits for none that is down.
func (l listing[T]) of(ctx context.Context, m *member) []T {
	u := m.up
	u.mu.Lock()
	items, state, offered := *l.kept(&u.lists), u.state, l.offered(u.info.Capabilities)
	u.mu.Unlock()
	if !offered {
		return nil
	}
	if waking := state == Idle || state == Connecting; u.live.Load() == nil && (!waking || items != nil) {
		return items
	}
	err := m.with(ctx, func(ctx context.Context, held lease) error {
		// Without the member's identity: the list is kept for all who share it.
		fresh, err := collect(l.fetch(held.client, ctx))
		if remote, ok := errors.AsType[*mcp.Error](err); ok && remote.Code == mcp.CodeMethodNotFound {
			fresh, err = []T{}, nil // many servers with resources have no templates
		}
		if err != nil {
			return err
		}
		slices.SortStableFunc(fresh, func(a, b T) int { return strings.Compare(l.key(&a), l.key(&b)) })
		u.mu.Lock()
		defer u.mu.Unlock()
		items, *l.kept(&u.lists) = fresh, fresh
		return nil
	})
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, client.ErrClosed) {
		u.problem(fmt.Errorf("listing %s: %w", l.name, err))
	}
	return items
}

// has reports whether the server's last list has an item with the key.
func (l listing[T]) has(u *upstream, key string) bool {
	_, found := slices.BinarySearchFunc(l.last(u), key, func(item T, key string) int { return strings.Compare(l.key(&item), key) })
	return found
}
