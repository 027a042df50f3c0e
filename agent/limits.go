package agent

import (
	"cmp"
	"errors"
	"time"
)

// Limits are an Agent's budgets. A zero field takes the default that
// docs/limits.md gives. A limit that ends a turn does so with an
// [*mcp.LimitError] that names it.
type Limits struct {
	// Steps bounds the model calls of one turn.
	Steps int
	// Calls bounds the tool calls of one step. Further ones are refused.
	Calls int

	// TurnTokens bounds the input and output tokens of one turn, estimated
	// where the provider reports none. It is checked before each model call, so
	// the last answer may overshoot by up to AnswerTokens.
	TurnTokens int
	// AnswerTokens bounds each answer of the model.
	AnswerTokens int
	// ContextTokens bounds the estimated size of each request, with its system
	// prompt and tools. The oldest history is left out to keep to it.
	ContextTokens int

	// ResultBytes bounds the text of one tool result as the model sees it, and
	// MediaBytes its images and audio. Events carry the whole result.
	ResultBytes, MediaBytes int
	// InstructionBytes bounds the instructions of all servers together.
	InstructionBytes int

	// Above Tools tools, or ToolBytes of their definitions, the model is offered
	// tool search in place of the catalogue. The Session's ToolBudget comes
	// before the defaults.
	Tools, ToolBytes int

	// Retention is how long the store keeps a turn after its last change.
	Retention time.Duration
	// Lease is how long after a process dies its resumed turn can be taken
	// over. A living process renews it.
	Lease time.Duration
}

func (l Limits) withDefaults() (Limits, error) {
	if min(l.Steps, l.Calls, l.TurnTokens, l.AnswerTokens, l.ContextTokens, l.ResultBytes, l.MediaBytes,
		l.InstructionBytes, l.Tools, l.ToolBytes) < 0 || min(l.Retention, l.Lease) < 0 {
		return l, errors.New("agent: a limit is negative")
	}
	l.Steps = cmp.Or(l.Steps, 25)
	l.Calls = cmp.Or(l.Calls, 128)
	l.ContextTokens = cmp.Or(l.ContextTokens, 100_000)
	l.ResultBytes = cmp.Or(l.ResultBytes, 64<<10)
	l.MediaBytes = cmp.Or(l.MediaBytes, 4<<20)
	l.InstructionBytes = cmp.Or(l.InstructionBytes, min(32<<10, l.ContextTokens/4*bytesPerToken))
	l.Tools = cmp.Or(l.Tools, 128)
	l.ToolBytes = cmp.Or(l.ToolBytes, min(96<<10, l.ContextTokens/2*bytesPerToken))
	l.Retention = cmp.Or(l.Retention, 7*24*time.Hour)
	l.Lease = cmp.Or(l.Lease, 30*time.Second)
	return l, nil
}
