package agent

import (
	"cmp"
	"errors"
	"time"

	"github.com/patchbay/patchbay/agent/internal/history"
	"github.com/patchbay/patchbay/mcp"
)

// Limits are an Agent's budgets. A zero field takes its default. A limit that ends
// a turn does so with an [*mcp.LimitError] that names it.
type Limits struct {
	// Steps bounds the model calls of one turn. The default is 25.
	Steps int
	// Calls bounds the tool calls of one step, with those that its scripts make.
	// Further ones are refused. The default is 128.
	Calls int

	// TurnTokens bounds the input and output tokens of one turn, with those of its
	// sub-agents and summaries, estimated where the provider reports none. It is
	// checked before each model call, so the last answer may overshoot by up to
	// AnswerTokens. Sub-agents that run in parallel may overshoot by a call each. By
	// default there is no bound.
	TurnTokens int
	// AnswerTokens bounds each answer of the model. The default is the provider's.
	AnswerTokens int
	// ContextTokens bounds the estimated size of each request, with its system
	// prompt and tools. The oldest history is compacted or left out to keep to it.
	// The default is 100,000.
	ContextTokens int

	// ResultBytes bounds the text of one tool result as the model sees it, and
	// MediaBytes its media. Events carry the whole result. The defaults are 64 KiB,
	// or half of ContextTokens if that is less, and 4 MiB.
	ResultBytes, MediaBytes int
	// InstructionBytes bounds the instructions of all servers together. The default
	// is 32 KiB, or a quarter of ContextTokens if that is less.
	InstructionBytes int

	// Above Tools tools, or ToolBytes of their definitions, the model is offered
	// tool search in place of the catalogue. The Session's ToolBudget comes before
	// the defaults: 128, and 96 KiB or half of ContextTokens if that is less.
	Tools, ToolBytes int

	// Retention is how long the store keeps a turn after its last change, and a
	// result. The default is seven days.
	Retention time.Duration
	// Lease is how long after a process dies its resumed turn can be taken
	// over. A living process renews it. The default is 30 seconds.
	Lease time.Duration

	// KeptBytes bounds what is kept of a result above ResultBytes, for the model to
	// search and read. The default is 16 MiB.
	KeptBytes int
	// Depth bounds how deep sub-agents nest below this agent. The default is 4.
	Depth int
	// Corrections bounds how often [Extract] sends a wrong answer back to the model.
	// The default is 3.
	Corrections int
}

// or returns l with each zero field taken from other.
func (l Limits) or(other Limits) Limits {
	return Limits{
		Steps: cmp.Or(l.Steps, other.Steps), Calls: cmp.Or(l.Calls, other.Calls),
		TurnTokens: cmp.Or(l.TurnTokens, other.TurnTokens), AnswerTokens: cmp.Or(l.AnswerTokens, other.AnswerTokens),
		ContextTokens: cmp.Or(l.ContextTokens, other.ContextTokens), InstructionBytes: cmp.Or(l.InstructionBytes, other.InstructionBytes),
		ResultBytes: cmp.Or(l.ResultBytes, other.ResultBytes), MediaBytes: cmp.Or(l.MediaBytes, other.MediaBytes),
		Tools: cmp.Or(l.Tools, other.Tools), ToolBytes: cmp.Or(l.ToolBytes, other.ToolBytes),
		Retention: cmp.Or(l.Retention, other.Retention), Lease: cmp.Or(l.Lease, other.Lease),
		KeptBytes: cmp.Or(l.KeptBytes, other.KeptBytes), Depth: cmp.Or(l.Depth, other.Depth), Corrections: cmp.Or(l.Corrections, other.Corrections),
	}
}

func (l Limits) withDefaults() (Limits, error) {
	if min(l.Steps, l.Calls, l.TurnTokens, l.AnswerTokens, l.ContextTokens, l.ResultBytes, l.MediaBytes,
		l.InstructionBytes, l.Tools, l.ToolBytes, l.KeptBytes, l.Depth, l.Corrections) < 0 || min(l.Retention, l.Lease) < 0 {
		return l, errors.New("agent: a limit is negative")
	}
	l.ContextTokens = cmp.Or(l.ContextTokens, 100_000)
	share := func(divisor, most int) int {
		return min(most, min(most, l.ContextTokens/divisor)*history.BytesPerToken)
	}
	return l.or(Limits{
		Steps: 25, Calls: 128, ResultBytes: share(2, 64<<10), MediaBytes: 4 << 20, InstructionBytes: share(4, 32<<10),
		Tools: 128, ToolBytes: share(2, 96<<10), Retention: 7 * 24 * time.Hour, Lease: 30 * time.Second,
		KeptBytes: 16 << 20, Depth: 4, Corrections: 3,
	}), nil
}

// A limitError is one of the Agent's own limits, which trying again would only
// meet again. A provider's limits, such as that on attempts, are not.
type limitError struct{ limit *mcp.LimitError }

func overLimit(limit string, most int) error {
	return limitError{&mcp.LimitError{Limit: limit, Max: int64(most)}}
}

func (e limitError) Error() string { return "agent: " + e.limit.Error() }
func (e limitError) Unwrap() error { return e.limit }
