package toolview

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/clip"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/toolargs"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/session"
)

// The tools that stand in for a large catalogue. Their definitions do not depend
// on it, so a change of catalogue leaves them in the provider's prompt cache.
const (
	SearchTools  = "search_tools"
	DescribeTool = "describe_tool"
	CallTool     = "call_tool"
)

// SearchDefinitions returns search_tools, describe_tool and call_tool.
func SearchDefinitions() []llm.Tool {
	const name = `"name":{"type":"string","description":"The tool's name, as search_tools gave it"}`
	return []llm.Tool{{
		Name:        SearchTools,
		Description: "Find tools for a task. Returns names and summaries, best first. Search once for each thing that you need done, and try other words if nothing fits.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"query":{"type":"string","description":"A few words on what the tool should do"},` +
			`"limit":{"type":"integer","description":"How many to return: 8 by default, at most 30"}},"required":["query"]}`),
	}, {
		Name:        DescribeTool,
		Description: "Get a tool's full description and the JSON Schema of its arguments. Do this before you first call it.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{` + name + `},"required":["name"]}`),
	}, {
		// The arguments are text because some providers cannot express an object
		// whose properties are unknown, and then always send it empty.
		Name:        CallTool,
		Description: "Run a tool that search_tools found.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{` + name +
			`,"arguments":{"type":"string","description":"A JSON object that fits the tool's schema, such as {\"path\":\"a.txt\"}"}},"required":["name","arguments"]}`),
	}}
}

// SearchPrompt tells the model that there is more than it sees, and roughly what.
func SearchPrompt(tools []session.Tool) string {
	var servers []string
	for _, t := range tools {
		if len(servers) == 0 || servers[len(servers)-1] != t.Server {
			servers = append(servers, t.Server)
		}
	}
	return "You have many more tools than are listed. Find them with search_tools, read one with describe_tool, and run it with call_tool. " +
		"They come from these servers: " + summary(strings.Join(servers, ", "), 1500)
}

// Unwrap returns the real call inside the arguments of call_tool.
func Unwrap(args json.RawMessage) (name string, inner json.RawMessage, err error) {
	if name = codec.Unquote(codec.Get(args, "name")); name == "" {
		return "", nil, errors.New(`"name" must be the name of a tool`)
	}
	for key := range codec.Members(args) {
		if k := string(key); k != "name" && k != "arguments" {
			return name, nil, fmt.Errorf(`%q is not a parameter of call_tool: put the tool's own inside "arguments"`, k)
		}
	}
	inner, err = toolargs.Read(codec.Get(args, "arguments"))
	return name, inner, err
}

// RunSearch answers a call of search_tools.
func (c Catalog) RunSearch(ctx context.Context, args json.RawMessage) (string, error) {
	query := codec.Unquote(codec.Get(args, "query"))
	if strings.TrimSpace(query) == "" {
		return "", errors.New(`"query" must be a few words`)
	}
	limit := min(cmp.Or(max(codec.Int(codec.Get(args, "limit")), 0), 8), 30)
	matches, err := c.Search(ctx, query, int(limit))
	if err != nil || len(matches) == 0 {
		return "No tool matches. Try other words.", err
	}
	lines := make([]string, len(matches))
	for i, m := range matches {
		lines[i] = m.Alias + ": " + summary(cmp.Or(m.Description, m.Title), 240)
	}
	return strings.Join(lines, "\n"), nil
}

// RunDescribe answers a call of describe_tool.
func (c Catalog) RunDescribe(args json.RawMessage) (string, error) {
	tool, err := c.Lookup(codec.Unquote(codec.Get(args, "name")))
	if err != nil {
		return "", err
	}
	// The schema stands first, so that a long description is what gets cut.
	return fmt.Sprintf("%s\nArguments: %s\n%s", tool.Alias, tool.InputSchema, tool.Description), nil
}

// summary returns the start of text, on one line.
func summary(text string, most int) string {
	words := slices.Collect(strings.FieldsSeq(clip.Prefix(text, most)))
	if len(text) > most {
		words = append(words, "…")
	}
	return strings.Join(words, " ")
}
