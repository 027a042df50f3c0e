package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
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
// to the provider.
type Request struct {
	System      string
	Messages    []Message
	Tools       []Tool
	ToolChoice  ToolChoice
	MaxTokens   int
	Temperature *float64
	Stop        []string // the answer ends before the first of these
}

// A Tool is a function that the model may call.
type Tool struct {
	Name        string          `json:"name"` // best within [A-Za-z0-9_-]{1,64}, which every service takes
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"inputSchema,omitempty"` // as its author wrote it; providers repair a copy
}

// A ToolChoice says whether the model must call a tool. The zero value lets the
// model decide.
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

// ErrIncomplete reports an answer that broke off before the model finished.
var ErrIncomplete = errors.New("the answer broke off")

// An Error is a failure that a provider's service reported.
type Error struct {
	Status     int    // the HTTP status, or 0 for an error inside an answer
	Code       string // the service's own code, if any
	Message    string
	RetryAfter time.Duration // 0 if the service named no time
}

func (e *Error) Error() string {
	text := e.Message
	if e.Code != "" {
		text += " (" + e.Code + ")"
	}
	if e.Status != 0 {
		text = fmt.Sprintf("HTTP %d: %s", e.Status, text)
	}
	if e.RetryAfter > 0 {
		text += fmt.Sprintf("; retry after %s", e.RetryAfter)
	}
	return text
}
