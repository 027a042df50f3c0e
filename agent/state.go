package agent

import (
	"slices"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
)

// state is all that a turn needs to go on, and what the store keeps of it.
type state struct {
	// Messages ends with the model's message while Calls is not empty. The
	// replies join it once every call has one.
	Messages []llm.Message `json:"messages"`
	Calls    []*callState  `json:"calls,omitempty"`

	Steps      int            `json:"steps"`
	Usage      llm.Usage      `json:"usage"`
	Earlier    llm.Usage      `json:"earlierUsage"` // of the turns before
	Spent      int            `json:"spent"`        // tokens, estimated where Usage lacks them
	StopReason llm.StopReason `json:"stopReason,omitempty"`
	Text       string         `json:"text,omitempty"`

	// Asked numbers the questions, so that a late answer fits no newer one.
	Asked   int  `json:"asked"`
	Resumed bool `json:"resumed,omitempty"`
}

// A phase is how far a tool call has come.
type phase string

const (
	undecided     phase = "undecided"
	needsApproval phase = "needs_approval"
	needsInput    phase = "needs_input"
	ready         phase = "ready"
	// A stored turn records started before the call leaves. Found after a
	// crash, it means that the call may have run, and it is never sent again.
	started phase = "started"
	done    phase = "done"
)

type callState struct {
	Call
	Phase      phase              `json:"phase"`
	Approved   bool               `json:"approved,omitempty"`
	Question   int                `json:"question,omitempty"`
	Checkpoint *client.Checkpoint `json:"checkpoint,omitempty"`
	Reply      *llm.ToolResult    `json:"reply,omitempty"`

	// Failure, on a ready call, is why it is to be refused.
	Failure string `json:"failure,omitempty"`
	err     error  // the same, typed, within one process
}

// replies returns one reply for each call. One that has not finished says so.
func (s *state) replies() llm.Message {
	m := llm.Message{Role: llm.RoleTool}
	for _, c := range s.Calls {
		m.Parts = append(m.Parts, c.replyNow().Part())
	}
	return m
}

func (c *callState) replyNow() *llm.ToolResult {
	text := "Not run: the turn ended before this call could start."
	switch {
	case c.Phase == done:
		return c.Reply
	case c.Phase == started:
		text = "The host was interrupted during this call, and its result is lost. " + mayHaveRun
	case c.Checkpoint != nil:
		text = "Not finished: the tool asked the user a question, and the turn ended without an answer."
	case c.Phase == needsApproval:
		text = "Not run: the user has not approved this call."
	}
	return &llm.ToolResult{CallID: c.ID, Parts: []llm.Part{llm.Text(text)}, IsError: true}
}

func (s *state) waiting() bool {
	return slices.ContainsFunc(s.Calls, func(c *callState) bool { return c.Phase == needsApproval || c.Phase == needsInput })
}

// result describes the turn as it stands. The id is empty if it cannot go on.
func (s *state) result(id string) *Result {
	conv := &Conversation{Messages: s.Messages, Usage: s.Earlier.Add(s.Usage), Suspended: id}
	if len(s.Calls) > 0 {
		conv.Messages = append(slices.Clip(s.Messages), s.replies())
	}
	res := &Result{Text: s.Text, StopReason: s.StopReason, Steps: s.Steps, Usage: s.Usage, Conversation: conv}
	if id != "" {
		res.Suspension = &Suspension{ID: id, Questions: s.questions()}
	}
	return res
}
