package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/toolschema"
	"github.com/patchbay/patchbay/session"
)

// A dialectJSON is a tool's input schema as one kind of model is shown it.
type dialectJSON struct {
	Name    string          `json:"name"`
	Schema  json.RawMessage `json:"schema,omitzero"`
	Changes []changeJSON    `json:"changes"`
	Error   string          `json:"error,omitzero"`
}

// A changeJSON lacks From where a value is added, and To where one is dropped.
type changeJSON struct {
	Path string          `json:"path"`
	From json.RawMessage `json:"from,omitzero"`
	To   json.RawMessage `json:"to,omitzero"`
}

// definitionTokens estimates what a tool's definition costs in each request to a
// model, as the agent does: a token for three bytes.
func definitionTokens(tool session.Tool) int {
	return (len(tool.Alias) + len(tool.Description) + len(compact(tool.InputSchema)) + 2) / 3
}

func (a *app) showTool(ctx context.Context, t *target, name string) error {
	c, err := t.connect(ctx, only(serverOf(name)))
	if err != nil {
		return err
	}
	defer c.Close()
	if name, err = c.toolName(ctx, name); err != nil {
		return err
	}
	tool, err := c.Tool(name)
	if errors.As(err, new(*session.PolicyError)) {
		return failure("%w", err)
	}
	if err != nil {
		return cmp.Or(a.reportTrouble(c), usageError("%w", err))
	}
	var dialects []dialectJSON
	for _, d := range []struct {
		name    string
		dialect toolschema.Dialect
	}{
		{"openai", toolschema.OpenAI}, {"anthropic", toolschema.Anthropic}, {"gemini", toolschema.Gemini},
		{"ollama", toolschema.Ollama}, {"portable", toolschema.Portable},
	} {
		shown := dialectJSON{Name: d.name, Changes: []changeJSON{}}
		if shown.Schema, err = toolschema.Repair(tool.InputSchema, d.dialect); err == nil {
			shown.Changes = appendChanges(shown.Changes, "", tool.InputSchema, shown.Schema)
		}
		shown.Error = errorText(err)
		dialects = append(dialects, shown)
	}
	if a.json {
		return a.printJSON(struct {
			toolJSON
			Tokens   int           `json:"tokens"`
			Dialects []dialectJSON `json:"dialects"`
		}{describeTool(tool), definitionTokens(tool), dialects})
	}
	return a.printText(toolText(tool, dialects))
}

func toolText(tool session.Tool, dialects []dialectJSON) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\nA model knows it as %s, for about %d tokens.\n", tool.QualifiedName, tool.Alias, definitionTokens(tool))
	section := func(heading, body string) {
		if body != "" {
			fmt.Fprintf(&text, "\n%s\n  %s\n", heading, strings.ReplaceAll(body, "\n", "\n  "))
		}
	}
	section("description", strings.TrimSpace(tool.Title+"\n"+tool.Description))
	if tool.Annotations != nil {
		hints, _ := json.Marshal(tool.Annotations) // it was decoded from JSON
		section("annotations", string(hints))
	}
	section("input schema", indent(tool.InputSchema))
	section("output schema", indent(tool.OutputSchema))
	for _, d := range dialects {
		var lines []string
		for _, change := range d.Changes {
			switch from, to := truncate(string(change.From), 100), truncate(string(change.To), 200); {
			case to == "":
				lines = append(lines, fmt.Sprintf("drops   %s: %s", change.Path, from))
			case from == "":
				lines = append(lines, fmt.Sprintf("adds    %s: %s", change.Path, to))
			default:
				lines = append(lines, fmt.Sprintf("changes %s: %s to %s", change.Path, from, to))
			}
		}
		section("dialect "+d.Name, cmp.Or(d.Error, strings.Join(lines, "\n"), "no change"))
	}
	return text.String()
}

// appendChanges compares two values, either of which may be absent, member by member.
func appendChanges(changes []changeJSON, path string, from, to []byte) []changeJSON {
	if !codec.IsObject(from) || !codec.IsObject(to) {
		var a, b any
		if json.Unmarshal(from, &a) == nil && json.Unmarshal(to, &b) == nil && reflect.DeepEqual(a, b) {
			return changes
		}
		return append(changes, changeJSON{cmp.Or(path, "/"), compact(from), compact(to)})
	}
	unmatched := map[string][]byte{}
	for key, value := range codec.Members(to) {
		unmatched[string(key)] = value
	}
	for key, value := range codec.Members(from) {
		changes = appendChanges(changes, path+"/"+string(key), value, unmatched[string(key)])
		delete(unmatched, string(key))
	}
	for key, value := range codec.Members(to) {
		if unmatched[string(key)] != nil {
			changes = appendChanges(changes, path+"/"+string(key), nil, value)
		}
	}
	return changes
}

func compact(value []byte) []byte {
	var out bytes.Buffer
	if json.Compact(&out, value) != nil {
		return nil // it is absent
	}
	return out.Bytes()
}

func indent(value []byte) string {
	var out bytes.Buffer
	_ = json.Indent(&out, value, "", "  ") // an absent value gives nothing
	return out.String()
}
