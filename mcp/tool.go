package mcp

import "encoding/json"

// Tool is the definition of a tool.
type Tool struct {
	Name         string           `json:"name"`
	Title        string           `json:"title,omitzero"`
	Description  string           `json:"description,omitzero"`
	InputSchema  json.RawMessage  `json:"inputSchema,omitzero"`
	OutputSchema json.RawMessage  `json:"outputSchema,omitzero"`
	Annotations  *ToolAnnotations `json:"annotations,omitzero"`
	Execution    *ToolExecution   `json:"execution,omitzero"`
	Icons        []Icon           `json:"icons,omitzero"`
	Meta         Meta             `json:"_meta,omitzero"`
	Extra        Fields           `json:",embed"`
}

// ToolAnnotations are a server's own claims about a tool. An absent hint is not
// a false one, and none is to be believed unless the server is trusted.
type ToolAnnotations struct {
	Title           string `json:"title,omitzero"`
	ReadOnlyHint    *bool  `json:"readOnlyHint,omitzero"`
	DestructiveHint *bool  `json:"destructiveHint,omitzero"`
	IdempotentHint  *bool  `json:"idempotentHint,omitzero"`
	OpenWorldHint   *bool  `json:"openWorldHint,omitzero"`
	Extra           Fields `json:",embed"`
}

// ToolExecution says how a tool is run.
type ToolExecution struct {
	TaskSupport TaskSupport `json:"taskSupport,omitzero"`
	Extra       Fields      `json:",embed"`
}

// TaskSupport says whether a tool runs as a task.
type TaskSupport string

// The kinds of task support. The zero value means forbidden.
const (
	TaskForbidden TaskSupport = "forbidden"
	TaskOptional  TaskSupport = "optional"
	TaskRequired  TaskSupport = "required"
)

// ListToolsResult is one page of tools.
type ListToolsResult struct {
	Tools      []Tool     `json:"tools"`
	NextCursor *string    `json:"nextCursor,omitzero"`
	TTLMs      *int64     `json:"ttlMs,omitzero"`
	CacheScope CacheScope `json:"cacheScope,omitzero"`
	ResultType ResultType `json:"resultType,omitzero"`
	Meta       Meta       `json:"_meta,omitzero"`
	Extra      Fields     `json:",embed"`
}

// CallToolParams asks for a tool to be run.
type CallToolParams struct {
	Name           string                     `json:"name"`
	Arguments      json.RawMessage            `json:"arguments,omitzero"`
	Task           *TaskRequest               `json:"task,omitzero"`
	InputResponses map[string]json.RawMessage `json:"inputResponses,omitzero"`
	RequestState   *string                    `json:"requestState,omitzero"`
	Meta           Meta                       `json:"_meta,omitzero"`
	Extra          Fields                     `json:",embed"`
}

// CallToolResult is a tool's answer.
type CallToolResult struct {
	Content           []Content       `json:"content"`
	StructuredContent json.RawMessage `json:"structuredContent,omitzero"`
	IsError           bool            `json:"isError,omitzero"` // the tool failed, and Content says why
	ResultType        ResultType      `json:"resultType,omitzero"`
	Meta              Meta            `json:"_meta,omitzero"`
	Extra             Fields          `json:",embed"`
}
