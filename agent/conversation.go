package agent

import (
	"encoding/json"
	"fmt"

	"github.com/patchbay/patchbay/agent/internal/journal"
	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/store"
)

// formatVersion is that of a saved Conversation.
const formatVersion = 1

// Conversation is the history of a chat, as plain data. The zero value is an
// empty one. Save it with encoding/json, which adds a format version.
//
// An [Agent] leaves it valid however a turn ends. One turn at a time may use it.
type Conversation struct {
	// Messages is the whole history. Trimming and compaction shorten
	// only what is sent to the model.
	Messages []llm.Message `json:"messages"`

	// Usage is the sum over all turns.
	Usage llm.Usage `json:"usage"`

	// Suspended is the ID of the last turn, if that waits in the store.
	Suspended string `json:"suspended,omitempty"`

	// Memory is what the Agent carries from turn to turn. A program that changes
	// or removes earlier messages sets it to zero.
	Memory Memory `json:"memory,omitzero"`
}

// Memory is the Agent's own record of a conversation: the summary of its earlier
// turns (see [Compaction]), how its tokens were counted, and which results are
// kept. Summary, the text that the model reads, is there to be shown.
type Memory state.Memory

// Validate reports whether a model would accept the messages: each tool call
// has exactly one reply, directly after it, and each reply has a call.
func (c *Conversation) Validate() error {
	open := map[string]bool{}
	for i, m := range c.Messages {
		switch {
		case m.Role != llm.RoleUser && m.Role != llm.RoleAssistant && m.Role != llm.RoleTool:
			return fmt.Errorf("agent: message %d has the role %q", i, m.Role)
		case m.Role != llm.RoleTool && len(open) > 0:
			return fmt.Errorf("agent: a tool call before message %d has no reply", i)
		}
		for _, p := range m.Parts {
			switch {
			case p.Type == llm.PartToolCall:
				if m.Role != llm.RoleAssistant || p.ToolCall == nil || p.ToolCall.ID == "" || open[p.ToolCall.ID] {
					return fmt.Errorf("agent: message %d has a misplaced tool call, or one without an ID of its own", i)
				}
				open[p.ToolCall.ID] = true
			case p.Type == llm.PartToolResult || m.Role == llm.RoleTool:
				if m.Role != llm.RoleTool || p.ToolResult == nil || !open[p.ToolResult.CallID] {
					return fmt.Errorf("agent: message %d has a reply that answers no open tool call", i)
				}
				delete(open, p.ToolResult.CallID)
			}
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("agent: %d of the last tool calls have no reply", len(open))
	}
	return nil
}

// plainConversation is a Conversation without its JSON methods.
type plainConversation Conversation

// MarshalJSON implements [json.Marshaler].
func (c Conversation) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Version int `json:"version"`
		plainConversation
	}{formatVersion, plainConversation(c)})
}

// UnmarshalJSON implements [json.Unmarshaler]. It leaves c alone and reports
// [store.ErrNewerFormat] for the data of a later release, and
// [store.ErrDamaged] for anything else that is not a valid conversation.
func (c *Conversation) UnmarshalJSON(data []byte) error {
	var read Conversation
	if err := journal.Decode(data, formatVersion, (*plainConversation)(&read)); err != nil {
		return fmt.Errorf("agent: reading a conversation: %w", err)
	}
	if err := read.Validate(); err != nil {
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	*c = read
	return nil
}
