package session

import (
	"context"
	"errors"

	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/internal/upstream"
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

// toolOf returns the public form of a tool that has been judged.
func toolOf(t call.Target) Tool {
	return Tool{
		Tool: t.Tool.Tool, Server: t.Tool.Server, QualifiedName: t.Tool.QualifiedName, Alias: t.Tool.Alias,
		Mutating: t.Mutating, NeedsApproval: t.NeedsApproval,
	}
}

// Alias returns the name under which models, and a gateway's clients, know a
// server's tool. It needs no Session; with one, use [Tool.Alias], which also
// keeps apart two names whose hashes meet.
func Alias(server, tool string) string { return upstream.Alias(server, tool) }

// Settle brings the catalogue up to date, for a caller that goes by
// [Session.Generation]. It waits, a second at most, for the listings that change
// notices have caused, and for those of running servers whose last listing has
// outlived its time to live. A server that needs a login is tried again, at most
// once a second, in case the user has logged in elsewhere. Otherwise it returns at once.
func (s *Session) Settle(ctx context.Context) error {
	if err := s.usable(ctx); err != nil {
		return err
	}
	var due []upstream.Wait
	for _, m := range s.table.Load().members {
		if news := m.News(); news != (upstream.Wait{}) {
			due = append(due, news)
		}
	}
	for _, news := range due {
		news.Out(ctx)
	}
	if err := s.usable(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil // what is known is better than nothing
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
		size += len(m.Catalog.Tools().All)
	}
	tools := make([]Tool, 0, size)
	t.each(func(v verdict) {
		if v.refusal == "" {
			tools = append(tools, toolOf(v.Target))
		}
	})
	return tools, nil
}

// Tool looks up one tool by qualified name or alias. Its error matches
// [client.ErrUnknownTool], or is a [*PolicyError] for a tool that is withheld.
// If the name points at a server that has never come up, the error says why, and
// matches [client.ErrDisconnected] too.
func (s *Session) Tool(name string) (Tool, error) {
	target, err := s.table.Load().lookUp(name)
	switch t := target.Tool; {
	case t == nil:
		return Tool{}, err
	case err != nil:
		return Tool{Server: t.Server, QualifiedName: t.QualifiedName, Alias: t.Alias}, err
	}
	return toolOf(target), nil
}

// Generation returns a number that grows whenever [Session.Tools] or a server's
// instructions may have changed. Read it before reading them: while it stays
// the same, whatever was built from them is still right.
func (s *Session) Generation() uint64 { return s.calls.Generation.Load() }

// Refresh lists a server's tools again now, for a server that changes them
// without notice.
func (s *Session) Refresh(ctx context.Context, server string) error {
	m, err := s.table.Load().member(server)
	if err != nil {
		return err
	}
	return m.With(ctx, m.Catalog.List)
}
