package agent

import (
	"context"
	"encoding/json"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// EventKind says what happened, and so which fields of an [Event] are set.
// More kinds may be added.
type EventKind string

// The kinds of event.
const (
	Text         EventKind = "text"          // Text: the next piece of the answer
	Reasoning    EventKind = "reasoning"     // Text: the next piece of the model's thinking
	Usage        EventKind = "usage"         // Usage: of the model call that just ended
	ToolStarted  EventKind = "tool_started"  // Call
	Progress     EventKind = "progress"      // Call and Progress
	ToolFinished EventKind = "tool_finished" // Call and Result
	ToolOmitted  EventKind = "tool_omitted"  // Call.Name, and Text: why the provider cannot offer it

	Compacted        EventKind = "compacted"         // Text: the new summary, or nothing if clearing old results was enough
	CompactionFailed EventKind = "compaction_failed" // Text: why there is no summary, so that old history is left out
)

// An Event is something that happened during a turn. Every ToolStarted is
// followed by one ToolFinished, also for a call that was refused. A call that
// stops for a question finishes as canceled, with a [*client.Suspended], and starts
// again when the turn is resumed.
//
// Its JSON form is stable: see [Event.MarshalJSON].
type Event struct {
	Kind     EventKind
	Text     string
	Usage    llm.Usage
	Call     Call
	Progress mcp.Progress
	Result   client.Result // whole, however much of it the model is shown

	// Agent says whose event this is: empty for the Agent that was asked, and else
	// the name of a sub-agent's tool, as in "research" or "research/check". Text with
	// an Agent is no part of the answer.
	Agent string
	// Parent is the ID of the call that the event lies within: that of a sub-agent,
	// or of a script.
	Parent string
}

// A Call is one tool call of the model. Where the model went through tool
// search, it describes the real tool and its arguments.
type Call struct {
	// ID is the model's name for the call, unique within its step. That of a
	// call within another follows the other's ID and a slash.
	ID string `json:"id"`
	// Name is the qualified name, such as "fs:read". For a tool of no server and
	// for an unknown tool it is the name that the model used.
	Name string `json:"name"`
	// Arguments is the object that goes to the tool, or nil if the model's were
	// unreadable.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Tool is the definition. It is zero if there is no such tool, and in a
	// [Question].
	Tool session.Tool `json:"-"`
	// Edited says that the arguments are a person's, in place of the model's.
	Edited bool `json:"edited,omitempty"`
}

// Hooks wrap the parts of a turn, for telemetry and the like. Each is called as
// its part begins, and returns the context for that part and a function, or
// nil, to call when it has ended.
type Hooks struct {
	// Turn wraps each [Agent.Do] and [Agent.Resume], and each run as a sub-agent.
	Turn func(ctx context.Context) (context.Context, func(*Result, error))

	// Model wraps each model call, for a step or a summary. It may set fields of the
	// request, such as ToolChoice or Temperature, but must not write into its slices.
	Model func(ctx context.Context, req *llm.Request) (context.Context, func(*llm.Response, error))

	// Tool wraps each call that reaches a tool of any kind, on that call's goroutine.
	// For a server's tool the Session's interceptors run inside it.
	Tool func(ctx context.Context, call Call) (context.Context, func(client.Result))
}
