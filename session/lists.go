package session

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/patchbay/patchbay/internal/upstream"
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

// Resources lists the resources that policy permits, of all servers in parallel,
// sorted by server and URI.
//
// A server that fails, or misses the deadline of ctx, contributes what
// it listed last, and the failure is among the problems in its status.
func (s *Session) Resources(ctx context.Context) ([]Resource, error) {
	return gather(ctx, s, upstream.Resources, (*Policy).resourceRule, func(server string, r mcp.Resource) Resource { return Resource{r, server} })
}

// Templates lists resource templates, as [Session.Resources] lists resources.
func (s *Session) Templates(ctx context.Context) ([]Template, error) {
	return gather(ctx, s, upstream.Templates, (*Policy).resourceRule, func(server string, t mcp.ResourceTemplate) Template { return Template{t, server} })
}

// Prompts lists prompts, as [Session.Resources] lists resources.
func (s *Session) Prompts(ctx context.Context) ([]Prompt, error) {
	return gather(ctx, s, upstream.Prompts, (*Policy).promptRule, func(server string, p mcp.Prompt) Prompt {
		return Prompt{Prompt: p, Server: server, QualifiedName: server + ":" + p.Name, Alias: Alias(server, p.Name)}
	})
}

func gather[T, R any](ctx context.Context, s *Session, l upstream.Listing[T], rule ruleFor, wrap func(string, T) R) ([]R, error) {
	if err := s.usable(ctx); err != nil {
		return nil, err
	}
	members := s.table.Load().members
	found := make([][]T, len(members))
	var group errgroup.Group
	for i, m := range members {
		group.Go(func() error {
			found[i] = l.Of(ctx, m.Member)
			return nil
		})
	}
	_ = group.Wait() // failures are in the servers' status
	if err := s.usable(ctx); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	all, t := []R{}, s.table.Load()
	for i, m := range members {
		for _, item := range found[i] {
			if t.refusal(m, rule, l.Key(&item)) == "" {
				all = append(all, wrap(m.Name(), item))
			}
		}
	}
	return all, nil
}
