package anthropic

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// A request writes the body of one attempt.
type request struct {
	*wire.Call
	effort llm.Effort
	cache  bool
}

// settings are the members of the body that come before the prompt.
type settings struct {
	Model       string     `json:"model"`
	MaxTokens   int        `json:"max_tokens"`
	Stream      bool       `json:"stream"`
	Temperature *float64   `json:"temperature,omitzero"`
	Stop        []string   `json:"stop_sequences,omitzero"`
	Thinking    thinking   `json:"thinking,omitzero"`
	ToolChoice  toolChoice `json:"tool_choice,omitzero"`
	Output      struct {
		Effort llm.Effort   `json:"effort,omitzero"`
		Format outputFormat `json:"format,omitzero"`
	} `json:"output_config,omitzero"`
}

type thinking struct {
	Type    string `json:"type"`
	Budget  int    `json:"budget_tokens,omitzero"`
	Display string `json:"display,omitzero"`
}

type toolChoice struct {
	Type string `json:"type"`
	Name string `json:"name,omitzero"`
}

type outputFormat struct {
	Type   string          `json:"type"`
	Schema json.RawMessage `json:"schema"`
}

func (r *request) body() ([]byte, error) {
	rules := wire.HistoryRules{Place: r.place, LegalID: legalID, UniqueIDs: true, NoForcedTool: r.Quirks.Has(noForcedTool), Unfinished: r.usesOwnTool}
	if err := r.Prepare("anthropic", rules); err != nil {
		return nil, err
	}
	fields, err := r.VendorFields()
	if err != nil {
		return nil, err
	}
	// A request may have four marks, so a caller who sets any gets none of ours.
	r.cache = r.cache && !r.Quirks.Has(noCacheMarks) && !bytes.Contains(fields, []byte(`"cache_control"`))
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
		b = append(r.mark(r.Tools.Append(append(b, `,"tools":[`...), "{", "}")), ']')
	}
	if !wire.IsBlank(r.Request.System) {
		b = append(r.mark(appendText(append(b, `,"system":[`...), r.Request.System)), ']')
	}
	return r.CloseBody(r.appendMessages(b))
}

// mark makes the object that b ends with the end of a prefix to be cached.
func (r *request) mark(b []byte) []byte {
	if !r.cache {
		return b
	}
	return append(b[:len(b)-1], `,"cache_control":{"type":"ephemeral"}}`...)
}

func (r *request) settings() (*settings, error) {
	req := r.Request
	s := &settings{Model: r.Service.Model, MaxTokens: req.MaxTokens, Stream: true, Stop: r.Stops(len(req.Stop)), ToolChoice: r.toolChoice()}
	switch {
	case s.MaxTokens > 0:
	case r.Quirks.Has(smallAnswers):
		s.MaxTokens = 4096
	default:
		s.MaxTokens = 32_000
	}
	output, err := r.OutputSchema()
	if err != nil {
		return nil, err
	}
	if output.Schema != nil {
		s.Output.Format = outputFormat{Type: "json_schema", Schema: output.Schema}
	}
	if err := r.setThinking(s); err != nil {
		return nil, err
	}
	if thinks := s.Thinking.Type != "" && r.effort != llm.EffortNone; req.Temperature != nil && !thinks && !r.Quirks.Has(noTemperature) {
		s.Temperature = new(min(max(*req.Temperature, 0), 1))
	}
	return s, nil
}

func (r *request) toolChoice() toolChoice {
	switch choice := r.Request.ToolChoice; {
	case len(r.Tools.Names) == 0:
	case choice.Name != "":
		return toolChoice{Type: "tool", Name: r.Service.Tools.Name(choice.Name)}
	case choice.Mode == llm.ToolsRequired:
		return toolChoice{Type: "any"}
	case choice.Mode == llm.ToolsNone:
		return toolChoice{Type: "none"}
	}
	return toolChoice{}
}

const minBudget = 1024

func (r *request) setThinking(s *settings) error {
	forced := s.ToolChoice.Type == "tool" || s.ToolChoice.Type == "any"
	switch {
	case r.effort == "":
	case r.effort == llm.EffortNone && r.Quirks.Has(offIsBetweenTools):
		s.Thinking.Type = "between_tools"
	case r.effort == llm.EffortNone:
		s.Thinking.Type = "disabled"
	case !r.Quirks.Has(useBudget):
		if s.Output.Effort = r.effort; !forced && !r.Quirks.Has(noThinking) {
			s.Thinking = thinking{Type: "adaptive", Display: "summarized"}
		}
	case forced || s.MaxTokens <= minBudget:
		if r.Request.Effort != "" {
			return wire.Unsupported("this model takes no Effort with a forced tool, or with MaxTokens of %d or less", minBudget)
		}
	case !r.Quirks.Has(noThinking) && r.turnBeganWithThinking():
		budget, ok := wire.ThinkingBudget(r.effort)
		if !ok {
			return wire.Unsupported("this model does not take the Effort %q", r.effort)
		}
		s.Thinking = thinking{Type: "enabled", Budget: max(min(budget, s.MaxTokens*3/4), minBudget)}
	}
	return nil
}

// turnBeganWithThinking is false if the model is to go on with calls that were
// made without its thinking, perhaps by another model. Thinking with a budget
// cannot be turned on in the middle of a turn.
func (r *request) turnBeganWithThinking() bool {
	began := true
	for _, m := range slices.Backward(r.Request.Messages) {
		if m.Role == llm.RoleUser {
			break
		}
		if m.Role == llm.RoleAssistant {
			began = len(r.layout(m).Pieces) > 0
		}
	}
	return began
}
