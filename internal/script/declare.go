package script

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// The tools that a model is offered in code mode.
const (
	RunCode     = "run_code"
	SearchTools = "search_tools"
)

// DeclarationBytes is the default size of the largest catalogue that is declared whole.
const DeclarationBytes = 16 << 10

const manual = `Run JavaScript that calls tools, and read only what it returns and logs with console.log. ` +
	`The code is the body of an async function, without types. ` +
	`"await tools.NAME({…})" gives a tool's structured result, or else its text, which may need JSON.parse. A failed call throws. ` +
	`Use Promise.all for calls that can run together, and await every call. Filter and add up in the script, and return only what you need. ` +
	`Integers beyond 2^53 are BigInts. There are no modules, files, network or timers, and no variable lasts until the next script.`

// Definitions returns what a model is offered in place of tools, each of which
// has its alias as its Name. That is run_code, with their declarations. If these
// exceed budget bytes, or DeclarationBytes if that is 0, search_tools follows
// instead, and neither definition depends on the catalogue.
func Definitions(tools []mcp.Tool, budget int) []mcp.Tool {
	run := mcp.Tool{
		Name:        RunCode,
		InputSchema: json.RawMessage(`{"type":"object","properties":{"code":{"type":"string","description":"The body of an async JavaScript function"}},"required":["code"]}`),
	}
	if declarations, fit := declare(tools, cmp.Or(budget, DeclarationBytes)); fit {
		run.Description = manual + "\n\n" + declarations
		return []mcp.Tool{run}
	}
	run.Description = manual + " Find the tools first, with " + SearchTools + "."
	return []mcp.Tool{run, {
		Name: SearchTools,
		Description: "Find tools to call in " + RunCode + ". Returns their TypeScript declarations, best first. " +
			"Search once for each thing that you need done, and try other words if nothing fits.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"query":{"type":"string","description":"A few words on what the tool should do"},` +
			`"limit":{"type":"integer","description":"How many to return: 5 by default, at most 30"}},"required":["query"]}`),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: new(true)},
	}}
}

// Search answers a call of search_tools with the tools that find gives.
func Search(ctx context.Context, args json.RawMessage, find func(ctx context.Context, query string, limit int) ([]session.Tool, error)) (string, error) {
	query := codec.Unquote(codec.Get(args, "query"))
	if strings.TrimSpace(query) == "" {
		return "", errors.New(`"query" must be a few words`)
	}
	found, err := find(ctx, query, int(min(cmp.Or(max(codec.Int(codec.Get(args, "limit")), 0), 5), 30)))
	return Declare(ByAlias(found)), err
}

// Declare returns the declarations of tools, however many they are.
func Declare(tools []mcp.Tool) string {
	if len(tools) == 0 {
		return "No tool matches. Try other words."
	}
	declarations, _ := declare(tools, math.MaxInt)
	return declarations
}

// ByAlias returns tools under the names by which a script calls them.
func ByAlias(tools []session.Tool) []mcp.Tool {
	named := make([]mcp.Tool, len(tools))
	for i, t := range tools {
		named[i] = t.Tool
		named[i].Name = t.Alias
	}
	return named
}

func declare(tools []mcp.Tool, budget int) (declarations string, fit bool) {
	var b strings.Builder
	b.WriteString("declare const tools: {\n")
	said := map[string]bool{} // many of a server's tools return the same kind of record
	for _, t := range tools {
		b.WriteString(comment(cmp.Or(t.Description, t.Title)) + key(t.Name) + "(args: " + typeOf(t.InputSchema, nil) + "): Promise<" + typeOf(t.OutputSchema, said) + ">;\n")
		if b.Len() > budget {
			return "", false
		}
	}
	return b.String() + "};", true
}
