package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
)

// The error codes of JSON-RPC and of the protocol.
const (
	CodeParseError     = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternalError  = -32603

	CodeResourceNotFound       = -32002 // CodeInvalidParams from 2026-07-28
	CodeURLElicitationRequired = -32042 // 2025-11-25 only
	CodeHeaderMismatch         = -32020
	CodeMissingCapability      = -32021
	CodeUnsupportedProtocol    = -32022

	CodeRejected = -1 // a person refused a sampling request
)

// Error is a JSON-RPC error, as a peer sent it or is to receive it.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitzero"`
}

// Errorf returns an Error with the given code and a formatted message.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return fmt.Sprintf("%s (code %d)", e.Message, e.Code) }

// Is makes errors.Is match any Error with the same code.
func (e *Error) Is(target error) bool {
	t, ok := target.(*Error)
	return ok && t.Code == e.Code
}

// LimitError reports that a limit was exceeded.
type LimitError struct {
	Limit string // what is limited, with its unit, such as "message size in bytes"
	Max   int64
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("over the limit on %s (%d)", e.Limit, e.Max)
}

// ValidationError reports that a value does not fit its JSON Schema.
type ValidationError struct {
	Violations []Violation `json:"violations"`
}

// Violation is one way in which a value departs from its schema.
type Violation struct {
	Path    string `json:"path"`    // a JSON Pointer into the value; empty for the value itself
	Keyword string `json:"keyword"` // the schema keyword that failed, such as "required"
	Message string `json:"message"`
}

func (e *ValidationError) Error() string {
	parts := make([]string, len(e.Violations))
	for i, v := range e.Violations {
		path := v.Path
		if path == "" {
			path = "/"
		}
		parts[i] = fmt.Sprintf("at %s: %s (%s)", path, v.Message, v.Keyword)
	}
	return strings.Join(parts, "; ")
}
