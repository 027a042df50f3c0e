package gemini

import (
	"encoding/json"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// A request writes the body of one attempt.
type request struct {
	*wire.Call
	effort llm.Effort
}

// settings are the members of the body that come before the prompt.
type settings struct {
	Generation struct {
		MaxTokens   int             `json:"maxOutputTokens,omitzero"`
		Temperature *float64        `json:"temperature,omitzero"`
		Stop        []string        `json:"stopSequences,omitzero"`
		MIMEType    string          `json:"responseMimeType,omitzero"`
		Schema      json.RawMessage `json:"responseJsonSchema,omitzero"`
		Thinking    thinking        `json:"thinkingConfig,omitzero"`
	} `json:"generationConfig,omitzero"`
	Tools struct {
		Choice toolChoice `json:"functionCallingConfig"`
	} `json:"toolConfig,omitzero"`
}

type thinking struct {
	Show   bool   `json:"includeThoughts,omitzero"`
	Budget *int   `json:"thinkingBudget,omitzero"`
	Level  string `json:"thinkingLevel,omitzero"`
}

type toolChoice struct {
	Mode  string   `json:"mode"`
	Names []string `json:"allowedFunctionNames,omitzero"`
}

func (r *request) body() ([]byte, error) {
	if err := r.Prepare("gemini", wire.HistoryRules{Place: r.place, LegalID: wire.IsName, UniqueIDs: true}); err != nil {
		return nil, err
	}
	s, err := r.settings()
	if err != nil {
		return nil, err
	}
	head, err := codec.Marshal(s)
	if err != nil {
		return nil, err
	}
	b := codec.AppendMembers(r.OpenBody(), head)
	if len(r.Tools.Names) > 0 {
		b = append(r.Tools.Append(wire.Open(b, `"tools":[{"functionDeclarations":[`), "{", "}"), "]}]"...)
	}
	if r.Request.System != "" {
		b = append(codec.AppendString(wire.Open(b, `"systemInstruction":{"parts":[{"text":`), r.Request.System), "}]}"...)
	}
	return r.CloseBody(r.appendContents(b))
}

func (r *request) settings() (*settings, error) {
	s := &settings{}
	s.Tools.Choice = r.toolChoice()
	g := &s.Generation
	g.MaxTokens, g.Stop = max(r.Request.MaxTokens, 0), r.Stops(5)
	if t := r.Request.Temperature; t != nil {
		g.Temperature = new(min(max(*t, 0), 2))
	}
	output, err := r.OutputSchema()
	if err != nil {
		return nil, err
	}
	if output.Schema != nil {
		g.MIMEType, g.Schema = "application/json", output.Schema
	}
	g.Thinking, err = r.thinking()
	return s, err
}

func (r *request) toolChoice() toolChoice {
	switch choice := r.Request.ToolChoice; {
	case len(r.Tools.Names) == 0:
	case choice.Name != "":
		return toolChoice{Mode: "ANY", Names: []string{r.Service.Tools.Name(choice.Name)}}
	case choice.Mode == llm.ToolsRequired:
		return toolChoice{Mode: "ANY"}
	case choice.Mode == llm.ToolsNone:
		return toolChoice{Mode: "NONE"}
	}
	return toolChoice{}
}

func (r *request) thinking() (thinking, error) {
	switch {
	case r.effort == "":
		return thinking{}, nil
	case r.effort != llm.EffortNone && !r.Quirks.Has(useBudget):
		return thinking{Show: true, Level: strings.ToUpper(string(r.effort))}, nil
	}
	budget, ok := wire.ThinkingBudget(r.effort)
	if !ok {
		return thinking{}, wire.Unsupported("this model does not take the Effort %q", r.effort)
	}
	return thinking{Show: budget > 0, Budget: &budget}, nil
}
