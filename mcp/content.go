package mcp

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// Role is a party to a conversation.
type Role string

// The roles.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
)

// ContentType is the kind of a [Content] block.
type ContentType string

// The kinds of content. The last two occur only in sampling.
const (
	ContentText         ContentType = "text"
	ContentImage        ContentType = "image"
	ContentAudio        ContentType = "audio"
	ContentResource     ContentType = "resource"
	ContentResourceLink ContentType = "resource_link"
	ContentToolUse      ContentType = "tool_use"
	ContentToolResult   ContentType = "tool_result"
)

// Content is one block of a tool result, a prompt or a sampling message. Type
// says which fields apply. A block of a type that this package does not know has
// all of its other members in Extra.
type Content struct {
	Type ContentType `json:"type"`

	Text string `json:"text,omitzero"` // text

	Data     string `json:"data,omitzero"`     // image, audio: in base64
	MIMEType string `json:"mimeType,omitzero"` // image, audio, resource_link

	Resource *ResourceContents `json:"resource,omitzero"` // resource

	URI         string `json:"uri,omitzero"`         // resource_link
	Name        string `json:"name,omitzero"`        // resource_link; tool_use: the tool
	Title       string `json:"title,omitzero"`       // resource_link
	Description string `json:"description,omitzero"` // resource_link
	Size        *int64 `json:"size,omitzero"`        // resource_link
	Icons       []Icon `json:"icons,omitzero"`       // resource_link

	ID    string          `json:"id,omitzero"`    // tool_use
	Input json.RawMessage `json:"input,omitzero"` // tool_use

	ToolUseID         string          `json:"toolUseId,omitzero"`         // tool_result
	Content           []Content       `json:"content,omitzero"`           // tool_result
	StructuredContent json.RawMessage `json:"structuredContent,omitzero"` // tool_result
	IsError           bool            `json:"isError,omitzero"`           // tool_result

	Annotations *Annotations `json:"annotations,omitzero"`
	Meta        Meta         `json:"_meta,omitzero"`
	Extra       Fields       `json:",embed"`
}

// Text returns a block of text.
func Text(text string) Content { return Content{Type: ContentText, Text: text} }

// Image returns a block that holds an image.
func Image(data []byte, mimeType string) Content {
	return Content{Type: ContentImage, Data: base64.StdEncoding.EncodeToString(data), MIMEType: mimeType}
}

// Audio returns a block that holds audio.
func Audio(data []byte, mimeType string) Content {
	return Content{Type: ContentAudio, Data: base64.StdEncoding.EncodeToString(data), MIMEType: mimeType}
}

// Bytes returns the decoded Data of an image or audio block.
func (c Content) Bytes() ([]byte, error) { return decodeBase64(c.Data) }

// decodeBase64 accepts text with or without padding.
func decodeBase64(s string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(s, "=\r\n"))
}

// Annotations tell a host how to use or show a block or resource.
type Annotations struct {
	Audience     []Role   `json:"audience,omitzero"`
	Priority     *float64 `json:"priority,omitzero"`     // from 0 (least) to 1
	LastModified string   `json:"lastModified,omitzero"` // ISO 8601
	Extra        Fields   `json:",embed"`
}

// Icon is a picture for a user interface.
type Icon struct {
	Src      string   `json:"src"`
	MIMEType string   `json:"mimeType,omitzero"`
	Sizes    []string `json:"sizes,omitzero"` // such as "48x48" or "any"
	Theme    string   `json:"theme,omitzero"` // "light" or "dark": the background it is made for
	Extra    Fields   `json:",embed"`
}
