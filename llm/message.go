package llm

import (
	"encoding/json"
	"errors"
	"strings"
)

// A Role says who a message is from. The system prompt is not a message; see
// [Request.System].
type Role string

// The roles.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool" // holds results for the calls of the assistant message before it
)

// A Message is one entry of a conversation. It survives a round trip through
// JSON, so it can be saved and sent to a model by another process.
type Message struct {
	Role  Role   `json:"role"`
	Parts []Part `json:"parts,omitempty"`
}

// User returns a user message that holds text.
func User(text string) Message {
	return Message{Role: RoleUser, Parts: []Part{Text(text)}}
}

// Assistant returns an assistant message that holds text.
func Assistant(text string) Message {
	return Message{Role: RoleAssistant, Parts: []Part{Text(text)}}
}

// Text returns the message's text parts, joined by newlines.
func (m Message) Text() string { return joinText(m.Parts) }

// ToolCalls returns the message's tool calls, in order.
func (m Message) ToolCalls() []ToolCall {
	var calls []ToolCall
	for _, p := range m.Parts {
		if p.ToolCall != nil {
			calls = append(calls, *p.ToolCall)
		}
	}
	return calls
}

// A PartType says which fields of a [Part] are in use.
type PartType string

// The types of part.
const (
	PartText       PartType = "text"        // Text
	PartImage      PartType = "image"       // MIMEType and Data
	PartAudio      PartType = "audio"       // MIMEType and Data
	PartDocument   PartType = "document"    // MIMEType, Data and Name
	PartToolCall   PartType = "tool_call"   // ToolCall
	PartToolResult PartType = "tool_result" // ToolResult
	PartReasoning  PartType = "reasoning"   // Reasoning
)

// A Part is one piece of a message.
type Part struct {
	Type       PartType    `json:"type"`
	Text       string      `json:"text,omitempty"`
	MIMEType   string      `json:"mimeType,omitempty"`
	Data       []byte      `json:"data,omitempty"` // the bytes themselves, not base64
	Name       string      `json:"name,omitempty"`
	ToolCall   *ToolCall   `json:"toolCall,omitempty"`
	ToolResult *ToolResult `json:"toolResult,omitempty"`
	Reasoning  *Reasoning  `json:"reasoning,omitempty"`
}

// Text returns a text part.
func Text(text string) Part { return Part{Type: PartText, Text: text} }

// Image returns an image part.
func Image(data []byte, mimeType string) Part {
	return Part{Type: PartImage, MIMEType: mimeType, Data: data}
}

// Audio returns an audio part.
func Audio(data []byte, mimeType string) Part {
	return Part{Type: PartAudio, MIMEType: mimeType, Data: data}
}

// Document returns a part that holds a file: a PDF ("application/pdf"), or text
// in UTF-8, such as "text/csv". The model is told its name, which may be empty.
func Document(data []byte, mimeType, name string) Part {
	return Part{Type: PartDocument, MIMEType: mimeType, Data: data, Name: name}
}

// A ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID   string `json:"id"` // never empty, and unique within its message
	Name string `json:"name"`
	// Arguments is the text that the model wrote. It is a string and not raw
	// JSON because it may be cut off or malformed; read it with [ToolCall.Input].
	Arguments string `json:"arguments"`
}

// Part returns c as a part of an assistant message.
func (c ToolCall) Part() Part { return Part{Type: PartToolCall, ToolCall: &c} }

// ErrBadArguments reports tool arguments that are cut off or malformed. Its
// text is fit to give back to the model.
var ErrBadArguments = errors.New("the arguments are not one complete JSON object")

// Input returns the arguments as a JSON object. Empty arguments and null, which
// models write for a tool that takes none, become {}. Anything else that is not
// an object is [ErrBadArguments], and such a call must not be run.
func (c ToolCall) Input() (json.RawMessage, error) {
	args := json.RawMessage(strings.Trim(c.Arguments, " \t\r\n"))
	if len(args) == 0 || string(args) == "null" {
		return json.RawMessage("{}"), nil
	}
	if args[0] != '{' || !json.Valid(args) {
		return nil, ErrBadArguments
	}
	return args, nil
}

// A ToolResult answers one [ToolCall].
type ToolResult struct {
	CallID string `json:"callId"`
	// Parts holds text, images, audio and documents. A provider whose API takes only
	// text here puts a note in the reply and the media in a user message after it.
	Parts   []Part `json:"parts,omitempty"`
	IsError bool   `json:"isError,omitempty"`
}

// Part returns r as a part of a [RoleTool] message.
func (r ToolResult) Part() Part { return Part{Type: PartToolResult, ToolResult: &r} }

// Text returns the result's text parts, joined by newlines.
func (r ToolResult) Text() string { return joinText(r.Parts) }

// Reasoning is what a model needs back on later requests to go on with its
// thinking: reasoning text, a signature or an encrypted item. Keep it in its
// message, unchanged. Only the provider that made it sends it on.
type Reasoning struct {
	Provider string          `json:"provider"`
	Data     json.RawMessage `json:"data"`
}

func joinText(parts []Part) string {
	texts := make([]string, 0, 4) // on the stack
	for _, p := range parts {
		if p.Type == PartText {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n")
}
