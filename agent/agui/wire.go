package agui

import (
	"encoding/json"

	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
)

// protocolVersion is that of the AG-UI types in this file.
const protocolVersion = "1.0"

// An event is any of AG-UI's events. Type says which fields apply.
type event struct {
	Type string `json:"type"`

	ThreadID        string   `json:"threadId,omitzero"`
	RunID           string   `json:"runId,omitzero"`
	ProtocolVersion string   `json:"protocolVersion,omitzero"`
	Outcome         *outcome `json:"outcome,omitzero"`
	Usage           []usage  `json:"usage,omitzero"`
	Code            string   `json:"code,omitzero"`
	Message         string   `json:"message,omitzero"`

	Messages        []message `json:"messages,omitzero"`
	MessageID       string    `json:"messageId,omitzero"`
	Role            string    `json:"role,omitzero"`
	Delta           string    `json:"delta,omitzero"`
	ToolCallID      string    `json:"toolCallId,omitzero"`
	ToolCallName    string    `json:"toolCallName,omitzero"`
	ParentMessageID string    `json:"parentMessageId,omitzero"`
	ActivityType    string    `json:"activityType,omitzero"`
	Content         content   `json:"content,omitzero"`

	Metadata metadata `json:"metadata,omitzero"`
}

type outcome struct {
	Type       string      `json:"type"`
	Interrupts []interrupt `json:"interrupts,omitzero"`
}

type usage struct {
	InputTokens     int `json:"inputTokens"`
	OutputTokens    int `json:"outputTokens"`
	CachedTokens    int `json:"cachedInputTokens,omitzero"`
	ReasoningTokens int `json:"reasoningTokens,omitzero"`
}

type interrupt struct {
	ID             string          `json:"id"`
	Reason         string          `json:"reason"`
	Message        string          `json:"message"`
	ToolCallID     string          `json:"toolCallId,omitzero"`
	ResponseSchema json.RawMessage `json:"responseSchema,omitzero"`
	Metadata       metadata        `json:"metadata"`
}

type message struct {
	ID           string     `json:"id"`
	Role         string     `json:"role"`
	Content      content    `json:"content,omitzero"`
	ToolCalls    []toolCall `json:"toolCalls,omitzero"`
	ToolCallID   string     `json:"toolCallId,omitzero"`
	Error        string     `json:"error,omitzero"`
	ActivityType string     `json:"activityType,omitzero"`
	Metadata     metadata   `json:"metadata,omitzero"`
}

type toolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
	Metadata metadata `json:"metadata,omitzero"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// content is what a message holds: a text, parts or a progress.
type content interface{ isContent() }

type (
	text     string
	parts    []part
	progress struct {
		ToolCallID string  `json:"toolCallId"`
		Progress   float64 `json:"progress"`
		Total      float64 `json:"total,omitzero"`
		Message    string  `json:"message,omitzero"`
	}
)

func (text) isContent()     {}
func (parts) isContent()    {}
func (progress) isContent() {}

type part struct {
	Type     string   `json:"type"`
	Text     string   `json:"text,omitzero"`
	Source   source   `json:"source,omitzero"`
	Metadata metadata `json:"metadata,omitzero"`
}

type source struct {
	Type     string `json:"type"`
	Value    string `json:"value"`
	MIMEType string `json:"mimeType"`
}

// metadata is all that this package says beyond AG-UI's own fields.
type metadata struct {
	// Of a snapshot.
	Running bool `json:"running,omitzero"`

	// Of a part.
	Filename string `json:"filename,omitzero"`

	// Of a tool call.
	Title  string `json:"title,omitzero"`
	Parent string `json:"parent,omitzero"`

	// Of a tool's result.
	Outcome string          `json:"outcome,omitzero"`
	App     json.RawMessage `json:"app,omitzero"` // an mcp.CallToolResult

	// Of an interrupt.
	Tool      string              `json:"tool,omitzero"`
	Arguments string              `json:"arguments,omitzero"`
	Fields    []elicitation.Field `json:"fields,omitzero"`
	URL       string              `json:"url,omitzero"`
	Host      string              `json:"host,omitzero"`
	Warnings  []string            `json:"warnings,omitzero"`

	// Of an error.
	InterruptID string          `json:"interruptId,omitzero"`
	Violations  []mcp.Violation `json:"violations,omitzero"`
}
