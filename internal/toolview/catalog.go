// Package toolview is a Session's tools as a model sees them: which are meant for
// it, what it is told of a name that is wrong, and the three tools that stand in
// for a large catalogue. The agent and the gateway share it.
package toolview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// Visible reports whether a tool is meant for models. By MCP Apps, one whose
// _meta.ui.visibility lacks "model" is for its server's app alone.
func Visible(t mcp.Tool) bool {
	audience := codec.Get(t.Meta["ui"], "visibility")
	for member := range codec.Elements(audience) {
		if codec.Unquote(member) == "model" {
			return true
		}
	}
	return codec.IsNull(audience) || codec.Unquote(audience) == "model"
}

// Definition returns a tool as a model is offered it.
func Definition(t session.Tool) llm.Tool {
	return llm.Tool{Name: t.Alias, Description: cmp.Or(t.Description, t.Title), InputSchema: t.InputSchema}
}

// A Catalog is the tools of a Session that policy permits and that are [Visible].
type Catalog struct {
	Session *session.Session
	// Only, unless it is nil, narrows the catalogue to the tools that it lists,
	// by alias or by a pattern as in [session.Policy.Allow].
	Only []string
}

// Has reports whether a permitted tool is in the catalogue.
func (c Catalog) Has(t session.Tool) bool {
	return Visible(t.Tool) && (c.Only == nil || slices.Contains(c.Only, t.Alias) || t.Matches(c.Only...))
}

// Tools lists the catalogue in the Session's order.
func (c Catalog) Tools(ctx context.Context) ([]session.Tool, error) {
	tools, err := c.Session.Tools(ctx)
	return slices.DeleteFunc(tools, func(t session.Tool) bool { return !c.Has(t) }), err
}

// Lookup is [session.Session.Tool], to which a tool outside the catalogue is unknown.
func (c Catalog) Lookup(name string) (session.Tool, error) {
	t, err := c.Session.Tool(name)
	if err == nil && !c.Has(t) {
		return session.Tool{}, fmt.Errorf("%w %q", client.ErrUnknownTool, name)
	}
	return t, err
}

// Search is [session.Session.Search] within the catalogue.
func (c Catalog) Search(ctx context.Context, query string, limit int) ([]session.Tool, error) {
	for ask := limit; ; ask *= 8 { // further down the ranking, while tools outside take the places
		matches, err := c.Session.Search(ctx, query, ask)
		var found []session.Tool
		for _, m := range matches {
			if c.Has(m.Tool) && len(found) < limit {
				found = append(found, m.Tool)
			}
		}
		if err != nil || len(found) >= limit || len(matches) < ask {
			return found, err
		}
	}
}

// Hint adds the exact alias to the error for an unknown name, if just one of the
// tools can be meant. Other errors it returns as they are.
func Hint(err error, name string, tools []session.Tool) error {
	if errors.Is(err, client.ErrUnknownTool) && !errors.Is(err, client.ErrDisconnected) {
		if alias := Meant(name, tools); alias != "" && alias != name {
			return fmt.Errorf("%w %q: the exact name is %q", client.ErrUnknownTool, name, alias)
		}
	}
	return err
}

// Meant returns the alias of the one tool that a mangled name can mean, or "".
// Models leak control tokens into names, put a namespace before them, drop the
// server, and change separators and case.
func Meant(name string, tools []session.Tool) string {
	name = strings.TrimSpace(name)
	if _, after, found := strings.Cut(name, "|>"); found && strings.HasPrefix(name, "<|") {
		name = after
	}
	name = strings.TrimPrefix(name, "[TOOL_CALLS]")
	if end := strings.IndexAny(name, "<[({\n"); end >= 0 {
		name = name[:end]
	}
	readings := []string{letters(name)}
	for _, namespace := range []string{"functions", "defaultapi", "tools", "mcp"} {
		if rest, found := strings.CutPrefix(readings[0], namespace); found {
			readings = append(readings, rest)
		}
	}
	reads := func(name string) bool { return slices.Contains(readings, letters(name)) }
	alias := ""
	for _, t := range tools {
		if reads(t.Name) || reads(t.QualifiedName) || reads(t.Alias) {
			if alias != "" && alias != t.Alias {
				return ""
			}
			alias = t.Alias
		}
	}
	return alias
}

// letters returns a name in lower case, without its separators.
func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("_-.:/ ", r) {
			return -1
		}
		return r
	}, strings.ToLower(name))
}
