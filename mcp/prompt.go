package mcp

import "encoding/json"

// Prompt is the definition of a prompt template.
type Prompt struct {
	Name        string           `json:"name"`
	Title       string           `json:"title,omitzero"`
	Description string           `json:"description,omitzero"`
	Arguments   []PromptArgument `json:"arguments,omitzero"`
	Icons       []Icon           `json:"icons,omitzero"`
	Meta        Meta             `json:"_meta,omitzero"`
	Extra       Fields           `json:",embed"`
}

// PromptArgument is one argument of a [Prompt].
type PromptArgument struct {
	Name        string `json:"name"`
	Title       string `json:"title,omitzero"`
	Description string `json:"description,omitzero"`
	Required    bool   `json:"required,omitzero"`
	Extra       Fields `json:",embed"`
}

// PromptMessage is one message of a filled prompt.
type PromptMessage struct {
	Role    Role    `json:"role"`
	Content Content `json:"content"`
	Extra   Fields  `json:",embed"`
}

// ListPromptsResult is one page of prompts.
type ListPromptsResult struct {
	Prompts    []Prompt   `json:"prompts"`
	NextCursor *string    `json:"nextCursor,omitzero"`
	TTLMs      *int64     `json:"ttlMs,omitzero"`
	CacheScope CacheScope `json:"cacheScope,omitzero"`
	ResultType ResultType `json:"resultType,omitzero"`
	Meta       Meta       `json:"_meta,omitzero"`
	Extra      Fields     `json:",embed"`
}

// GetPromptParams asks for a prompt to be filled.
type GetPromptParams struct {
	Name           string                     `json:"name"`
	Arguments      map[string]string          `json:"arguments,omitzero"`
	InputResponses map[string]json.RawMessage `json:"inputResponses,omitzero"`
	RequestState   *string                    `json:"requestState,omitzero"`
	Meta           Meta                       `json:"_meta,omitzero"`
	Extra          Fields                     `json:",embed"`
}

// GetPromptResult is a filled prompt.
type GetPromptResult struct {
	Description string          `json:"description,omitzero"`
	Messages    []PromptMessage `json:"messages"`
	ResultType  ResultType      `json:"resultType,omitzero"`
	Meta        Meta            `json:"_meta,omitzero"`
	Extra       Fields          `json:",embed"`
}
