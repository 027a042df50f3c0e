// Package state is an agent's turn as plain data, and the seam between the loop
// and whatever stores it.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/patchbay/patchbay/llm"
)

// A Turn is all that a turn needs to go on. The nested calls of a tool are kept
// as a Turn too, which has Calls but no Messages.
type Turn struct {
	// Messages only grows. It ends with the model's message while Calls is not
	// empty, and the replies join it once every call has one.
	Messages []llm.Message `json:"messages"`
	Calls    []*Call       `json:"calls,omitempty"`

	Steps      int            `json:"steps"`
	Usage      llm.Usage      `json:"usage"`
	Earlier    llm.Usage      `json:"earlierUsage"` // of the turns before
	Spent      int            `json:"spent"`        // tokens, estimated where Usage lacks them
	StopReason llm.StopReason `json:"stopReason,omitempty"`
	Model      string         `json:"model,omitempty"`
	Text       string         `json:"text,omitempty"`
	Wrong      int            `json:"wrong,omitempty"` // answers that did not fit Settings.Answer

	// Asked numbers the questions, so that a late answer fits no newer one.
	Asked   int  `json:"asked"`
	Resumed bool `json:"resumed,omitempty"`

	Settings Settings `json:"settings,omitzero"`
	Memory   Memory   `json:"memory,omitzero"`
}

// Settings are what a turn has in place of its Agent's options.
type Settings struct {
	System string          `json:"system,omitempty"`
	Tools  []string        `json:"tools,omitzero"` // nil for all
	Limits json.RawMessage `json:"limits,omitempty"`
	Answer json.RawMessage `json:"answer,omitempty"` // the schema of the value that the turn must end with
	Boxed  bool            `json:"boxed,omitempty"`  // the value is the member "value" of what Answer describes
}

// Memory is what a conversation carries from turn to turn besides its messages.
type Memory struct {
	// Summary stands in for the first Summarized messages, and the tool results
	// among the first Cleared messages are no longer sent.
	Summary    string `json:"summary,omitempty"`
	Summarized int    `json:"summarized,omitempty"`
	Cleared    int    `json:"cleared,omitempty"`

	// Estimated and Reported are the tokens of one recent request, by the agent's
	// count and by the provider's.
	Estimated int `json:"estimated,omitempty"`
	Reported  int `json:"reported,omitempty"`

	// Kept has the random name of each kept result, by the ID of its call. The
	// map is replaced, never written to.
	Kept map[string]string `json:"kept,omitempty"`
}

// Clone returns a copy that later changes of t do not reach.
func (t *Turn) Clone() *Turn {
	if t == nil {
		return nil
	}
	clone := *t
	clone.Messages, clone.Calls = slices.Clip(t.Messages), make([]*Call, len(t.Calls))
	for i, c := range t.Calls {
		call := *c
		call.Notes, call.Inner = slices.Clip(c.Notes), c.Inner.Clone()
		clone.Calls[i] = &call
	}
	return &clone
}

// Validate reports a turn that no loop can have left. It does not look into the
// messages.
func (t *Turn) Validate() error {
	if min(t.Memory.Summarized, t.Memory.Cleared) < 0 {
		return errors.New("the memory covers a negative number of messages")
	}
	for i, c := range t.Calls {
		if c == nil || !c.complete() {
			return fmt.Errorf("call %d is incomplete", i)
		}
		if nested := len(t.Messages) == 0; c.Phase == Done && (nested && c.Result == nil || !nested && c.Reply == nil) {
			return errors.New("a finished call has no reply")
		}
		if c.Inner != nil {
			if err := c.Inner.Validate(); err != nil {
				return fmt.Errorf("within call %d: %w", i, err)
			}
		}
	}
	return nil
}

// History returns the messages with a reply for each open call, so that a model
// accepts them. The reply to a call that has not finished says so.
func (t *Turn) History() []llm.Message {
	if len(t.Calls) == 0 {
		return t.Messages
	}
	return append(slices.Clip(t.Messages), t.Replies())
}

// Replies returns the message that answers the open calls as they stand.
func (t *Turn) Replies() llm.Message {
	m := llm.Message{Role: llm.RoleTool}
	for _, c := range t.Calls {
		m.Parts = append(m.Parts, c.replyNow().Part())
	}
	return m
}

// Waiting reports whether a call waits for a person.
func (t *Turn) Waiting() bool { return t != nil && slices.ContainsFunc(t.Calls, (*Call).Waiting) }

// Await has c wait for a person, under a question number of its own.
func (t *Turn) Await(c *Call, p Phase) {
	// Nested questions are told apart by their own numbers, and keep their IDs.
	if c.Phase = p; p != NeedsInner || c.Question == 0 {
		t.Asked++
		c.Question = t.Asked
	}
}

// Recover deals with the calls that were running when the turn's process died.
// One that left a record of its progress goes on from it. Any other may have
// run, and is never sent again.
func (t *Turn) Recover() {
	for _, c := range t.Calls {
		if c.Inner != nil {
			c.Inner.Recover()
		}
		switch {
		case c.Phase != Started:
		case c.Inner != nil || len(c.Notes) > 0:
			c.Phase = Ready
		case len(t.Messages) == 0:
			c.Finish(nil, lostResult())
		default:
			c.Finish(c.replyNow(), nil)
		}
	}
}
