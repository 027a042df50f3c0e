package agent

import (
	"encoding/json"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

type eventJSON struct {
	Kind     EventKind     `json:"kind"`
	Agent    string        `json:"agent,omitempty"`
	Parent   string        `json:"parent,omitempty"`
	Text     string        `json:"text,omitempty"`
	Usage    *llm.Usage    `json:"usage,omitempty"`
	Call     Call          `json:"call,omitzero"`
	Tool     toolJSON      `json:"tool,omitzero"`
	Progress *mcp.Progress `json:"progress,omitempty"`
	Result   *state.Result `json:"result,omitempty"`
}

type toolJSON struct {
	Server string   `json:"server,omitempty"`
	Name   string   `json:"name"`
	Alias  string   `json:"alias,omitempty"`
	Title  string   `json:"title,omitempty"`
	Meta   mcp.Meta `json:"_meta,omitempty"`
}

// MarshalJSON writes an object with "kind" and those of these members that apply:
//
//	"agent", "parent", "text"
//	"usage":    {"inputTokens", "outputTokens", "cachedTokens", "reasoningTokens"}
//	"call":     {"id", "name", "arguments", "edited"}
//	"tool":     {"server", "name", "alias", "title", "_meta"}
//	"progress": {"progress", "total", "message"}
//	"result":   {"outcome", "value", "error", "mayHaveRun", "refused", "suspended"}
//
// A result's "value" is the tool's answer as MCP has it. Members may be added, but
// none is renamed or removed.
func (e Event) MarshalJSON() ([]byte, error) {
	t := e.Call.Tool
	out := eventJSON{
		Kind: e.Kind, Agent: e.Agent, Parent: e.Parent, Text: e.Text, Call: e.Call,
		Tool: toolJSON{Server: t.Server, Name: t.Name, Alias: t.Alias, Title: t.Title, Meta: t.Meta},
	}
	switch e.Kind {
	case Usage:
		out.Usage = &e.Usage
	case Progress:
		out.Progress = &e.Progress
	case ToolFinished:
		out.Result = state.ResultOf(e.Result)
	}
	return json.Marshal(out)
}

// UnmarshalJSON undoes [Event.MarshalJSON]. The error of a Result keeps its text,
// and whether it is a refusal or a [*client.Suspended].
func (e *Event) UnmarshalJSON(data []byte) error {
	var in eventJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	*e = Event{Kind: in.Kind, Agent: in.Agent, Parent: in.Parent, Text: in.Text, Call: in.Call}
	if t := in.Tool; t.Name != "" {
		e.Call.Tool = session.Tool{Tool: mcp.Tool{Name: t.Name, Title: t.Title, Meta: t.Meta}, Server: t.Server, QualifiedName: in.Call.Name, Alias: t.Alias}
	}
	if in.Usage != nil {
		e.Usage = *in.Usage
	}
	if in.Progress != nil {
		e.Progress = *in.Progress
	}
	if in.Result != nil {
		e.Result = in.Result.Client()
	}
	return nil
}
