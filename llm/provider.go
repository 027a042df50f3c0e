package llm

import (
	"context"
	"encoding/json"
)

// A Provider is one model. It must be safe for concurrent use.
type Provider interface {
	// Generate returns the model's next message, or an error; an answer that
	// broke off is an error. It does not change req.
	//
	// If onDelta is not nil, it gets the answer piece by piece, in order, on the
	// caller's goroutine, before Generate returns.
	Generate(ctx context.Context, req *Request, onDelta func(Delta)) (*Response, error)
}

// A Request asks a model for its next message. A zero field leaves the choice
// to the provider. A provider that cannot honour OutputSchema, Effort or a part
// of a user's message fails with [KindUnsupportedInput] and names it.
type Request struct {
	System      string
	Messages    []Message
	Tools       []Tool
	ToolChoice  ToolChoice
	MaxTokens   int      // in the answer
	Temperature *float64 // left out for a model that refuses it
	Stop        []string // the answer ends before the first of these

	// OutputSchema is a JSON Schema for the text of the answer. Services enforce
	// only part of a schema, so validate what comes back.
	OutputSchema json.RawMessage
	// Effort says how long the model should reason before it answers.
	Effort Effort
	// VendorFields holds a JSON object for each vendor: "openai", "anthropic" or
	// "gemini". A provider merges its own vendor's object into the body of the
	// request, and ignores the others. Objects are merged, lists are joined, null
	// removes a member, and any other value replaces it.
	VendorFields map[string]json.RawMessage
}

// An Effort is an amount of reasoning. A level that only some vendors have, such
// as "minimal" or "xhigh", is passed on as it is.
type Effort string

// The efforts that all providers know. A model that always reasons refuses EffortNone.
const (
	EffortNone   Effort = "none"
	EffortLow    Effort = "low"
	EffortMedium Effort = "medium"
	EffortHigh   Effort = "high"
)

// A Tool is a function that the model may call.
type Tool struct {
	Name        string          `json:"name"` // best within [A-Za-z0-9_-]{1,64}, which every service takes
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"inputSchema,omitempty"` // as its author wrote it; providers repair a copy
}

// A ToolChoice says whether the model must call a tool. The zero value lets the
// model decide. Some models, the newest Claude among them, cannot be made to call
// a tool. They are asked for it in words, and may still answer with text.
type ToolChoice struct {
	Mode ToolMode
	Name string // if set, the model must call this tool, whatever Mode says
}

// A ToolMode is the mode of a [ToolChoice].
type ToolMode string

// The tool modes.
const (
	ToolsAuto     ToolMode = ""
	ToolsRequired ToolMode = "required"
	ToolsNone     ToolMode = "none"
)

// A Delta is a piece of an answer that is still being written.
type Delta struct {
	Text      string
	Reasoning string // for display only; what must be kept is in the response
}

// A Response is a model's complete answer.
type Response struct {
	Message    Message // its role is RoleAssistant
	Model      string  // as the provider reports it
	StopReason StopReason
	Usage      Usage         // zero if the provider reports none
	Omitted    []OmittedTool // tools of the request that the model was not shown
}

// An OmittedTool is a tool that a provider had to leave out of a request.
type OmittedTool struct {
	Name string
	Err  error
}

// A StopReason says why a model stopped.
type StopReason string

// The stop reasons.
const (
	StopEnd       StopReason = "end"
	StopToolCalls StopReason = "tool_calls"
	StopMaxTokens StopReason = "max_tokens" // the last tool call, if any, may be cut off
	StopSequence  StopReason = "stop_sequence"
	StopRefusal   StopReason = "refusal" // by the model or by a content filter
	StopPaused    StopReason = "paused"  // the vendor's own tools are not done: send the conversation again, with this message
)

// Usage counts tokens.
type Usage struct {
	InputTokens     int `json:"inputTokens"`
	OutputTokens    int `json:"outputTokens"`
	CachedTokens    int `json:"cachedTokens,omitempty"`    // part of InputTokens
	ReasoningTokens int `json:"reasoningTokens,omitempty"` // part of OutputTokens
}

// Total returns the input and output tokens together.
func (u Usage) Total() int { return u.InputTokens + u.OutputTokens }

// Add returns the sum of u and v.
func (u Usage) Add(v Usage) Usage {
	return Usage{
		InputTokens:     u.InputTokens + v.InputTokens,
		OutputTokens:    u.OutputTokens + v.OutputTokens,
		CachedTokens:    u.CachedTokens + v.CachedTokens,
		ReasoningTokens: u.ReasoningTokens + v.ReasoningTokens,
	}
}
