package mcp

import "encoding/json"

// CreateMessageParams is a server's request for a model's answer.
type CreateMessageParams struct {
	Messages         []SamplingMessage `json:"messages"`
	MaxTokens        int               `json:"maxTokens"`
	SystemPrompt     string            `json:"systemPrompt,omitzero"`
	ModelPreferences *ModelPreferences `json:"modelPreferences,omitzero"`
	IncludeContext   string            `json:"includeContext,omitzero"`
	Temperature      *float64          `json:"temperature,omitzero"`
	StopSequences    []string          `json:"stopSequences,omitzero"`
	Tools            []Tool            `json:"tools,omitzero"`
	ToolChoice       *ToolChoice       `json:"toolChoice,omitzero"`
	Metadata         json.RawMessage   `json:"metadata,omitzero"`
	Meta             Meta              `json:"_meta,omitzero"`
	Extra            Fields            `json:",embed"`
}

// SamplingContent is the content of a sampling message. A single block is
// encoded without an array around it, which every revision accepts.
type SamplingContent []Content

// SamplingMessage is one message to or from a model.
type SamplingMessage struct {
	Role    Role            `json:"role"`
	Content SamplingContent `json:"content"`
	Meta    Meta            `json:"_meta,omitzero"`
	Extra   Fields          `json:",embed"`
}

// ModelPreferences guide the client's choice of a model. Priorities run from 0
// to 1.
type ModelPreferences struct {
	Hints                []ModelHint `json:"hints,omitzero"`
	CostPriority         *float64    `json:"costPriority,omitzero"`
	SpeedPriority        *float64    `json:"speedPriority,omitzero"`
	IntelligencePriority *float64    `json:"intelligencePriority,omitzero"`
	Extra                Fields      `json:",embed"`
}

// ModelHint is a part of the name of a model that the server would like.
type ModelHint struct {
	Name  string `json:"name,omitzero"`
	Extra Fields `json:",embed"`
}

// ToolChoice says whether the model is to use tools.
type ToolChoice struct {
	Mode  string `json:"mode,omitzero"` // "auto" (the default), "required" or "none"
	Extra Fields `json:",embed"`
}

// The standard reasons why a model stopped.
const (
	StopEndTurn   = "endTurn"
	StopSequence  = "stopSequence"
	StopMaxTokens = "maxTokens"
	StopToolUse   = "toolUse"
)

// CreateMessageResult is a model's answer.
type CreateMessageResult struct {
	Role       Role            `json:"role"`
	Content    SamplingContent `json:"content"`
	Model      string          `json:"model"`
	StopReason string          `json:"stopReason,omitzero"`
	Meta       Meta            `json:"_meta,omitzero"`
	Extra      Fields          `json:",embed"`
}
