package agent

import (
	"cmp"
	"context"
	"encoding/json"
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

// The tools that stand in for a large catalogue. Their definitions do not depend
// on it, so a change of catalogue leaves them in the provider's prompt cache.
const (
	searchTools  = "search_tools"
	describeTool = "describe_tool"
	callTool     = "call_tool"
)

func searchDefinitions() []llm.Tool {
	const name = `"name":{"type":"string","description":"The tool's name, as search_tools gave it"}`
	return []llm.Tool{{
		Name:        searchTools,
		Description: "Find tools for a task. Returns names and summaries, best first. Search once for each thing that you need done, and try other words if nothing fits.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"query":{"type":"string","description":"A few words on what the tool should do"},` +
			`"limit":{"type":"integer","description":"How many to return: 8 by default, at most 30"}},"required":["query"]}`),
	}, {
		Name:        describeTool,
		Description: "Get a tool's full description and the JSON Schema of its arguments. Do this before you first call it.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{` + name + `},"required":["name"]}`),
	}, {
		// The arguments are text because some providers cannot express an object
		// whose properties are unknown, and then always send it empty.
		Name:        callTool,
		Description: "Run a tool that search_tools found.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{` + name +
			`,"arguments":{"type":"string","description":"A JSON object that fits the tool's schema, such as {\"path\":\"a.txt\"}"}},"required":["name","arguments"]}`),
	}}
}

// searchPrompt tells the model that there is more than it sees, and roughly what.
func searchPrompt(tools []session.Tool) string {
	var servers []string
	for _, t := range tools {
		if len(servers) == 0 || servers[len(servers)-1] != t.Server {
			servers = append(servers, t.Server)
		}
	}
	return "You have many more tools than are listed. Find them with search_tools, read one with describe_tool, and run it with call_tool. " +
		"They come from these servers: " + summary(strings.Join(servers, ", "), 1500)
}

// unwrap returns the real call inside the arguments of call_tool.
func unwrap(args json.RawMessage) (name string, inner json.RawMessage, err error) {
	if name = codec.Unquote(codec.Get(args, "name")); name == "" {
		return "", nil, errors.New(`"name" must be the name of a tool`)
	}
	for key := range codec.Members(args) {
		if k := string(key); k != "name" && k != "arguments" {
			return name, nil, fmt.Errorf(`%q is not a parameter of call_tool: put the tool's own inside "arguments"`, k)
		}
	}
	text := codec.Get(args, "arguments")
	if codec.IsString(text) {
		text = codec.UnquoteBytes(text)
	}
	inner, err = llm.ToolCall{Arguments: string(text)}.Input()
	return name, inner, err
}

// browse runs search_tools or describe_tool. Both see only what policy permits.
func (a *Agent) browse(ctx context.Context, call Call) client.Result {
	var text string
	var err error
	if call.Name == searchTools {
		text, err = a.search(ctx, call.Arguments)
	} else {
		text, err = a.describe(call.Arguments)
	}
	if err != nil {
		return client.Result{Outcome: client.ToolError, Err: err}
	}
	return client.Result{Outcome: client.OK, Value: &mcp.CallToolResult{Content: []mcp.Content{mcp.Text(text)}}}
}

func (a *Agent) search(ctx context.Context, args json.RawMessage) (string, error) {
	query := codec.Unquote(codec.Get(args, "query"))
	if strings.TrimSpace(query) == "" {
		return "", errors.New(`"query" must be a few words`)
	}
	limit := min(cmp.Or(codec.Int(codec.Get(args, "limit")), 8), 30)
	matches, err := a.session.Search(ctx, query, int(limit))
	if err != nil || len(matches) == 0 {
		return "No tool matches. Try other words.", err
	}
	lines := make([]string, len(matches))
	for i, m := range matches {
		lines[i] = m.Tool.Alias + ": " + summary(cmp.Or(m.Tool.Description, m.Tool.Title), 240)
	}
	return strings.Join(lines, "\n"), nil
}

func (a *Agent) describe(args json.RawMessage) (string, error) {
	tool, err := a.session.Tool(codec.Unquote(codec.Get(args, "name")))
	if err != nil {
		return "", err
	}
	// The schema stands first, so that a long description is what gets cut.
	return fmt.Sprintf("%s\nArguments: %s\n%s", tool.Alias, tool.InputSchema, tool.Description), nil
}

// summary returns the start of text, on one line.
func summary(text string, most int) string {
	words := slices.Collect(strings.FieldsSeq(prefix(text, most)))
	if len(text) > most {
		words = append(words, "…")
	}
	return strings.Join(words, " ")
}
