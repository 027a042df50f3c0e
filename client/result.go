package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// Outcome is how a call ended. The zero Outcome is none of the four.
type Outcome int

const (
	// OK means that the tool ran and succeeded.
	OK Outcome = iota + 1
	// ToolError means that the tool failed, its arguments were wrong or the host
	// refused it. [Result.Text] says why, in words that a model can act on.
	ToolError
	// ProtocolError means that no usable answer came: the tool is unknown, the
	// server is dead or broke the protocol, or time ran out.
	ProtocolError
	// Canceled means that the host gave up. It is never a server's failure.
	Canceled
)

// String returns "ok", "tool_error", "protocol_error" or "canceled".
func (o Outcome) String() string {
	switch o {
	case OK:
		return "ok"
	case ToolError:
		return "tool_error"
	case ProtocolError:
		return "protocol_error"
	case Canceled:
		return "canceled"
	}
	return fmt.Sprintf("Outcome(%d)", int(o))
}

// MarshalText encodes o as its String.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText undoes MarshalText.
func (o *Outcome) UnmarshalText(text []byte) error {
	for known := Outcome(0); known <= Canceled; known++ {
		if known.String() == string(text) {
			*o = known
			return nil
		}
	}
	return fmt.Errorf("%q is not an outcome", text)
}

// Result is the one result of a tool call.
type Result struct {
	Outcome Outcome
	// Value is the server's answer. It is set if the outcome is OK, and otherwise
	// whenever the server gave one.
	Value *mcp.CallToolResult
	// Err is nil exactly if the outcome is OK.
	Err error
	// MayHaveRun is false only if the server is known not to have acted, so that
	// the call is safe to repeat whatever the tool does.
	MayHaveRun bool
}

// Failed returns the Result of a call that err kept from being sent. It is a
// ToolError for an *mcp.ValidationError or [ErrRefused]; Canceled for
// context.Canceled, [ErrClosed] or a [*Suspended]; and else a ProtocolError.
func Failed(err error) Result {
	if err == nil {
		err = errors.New("the call failed for no stated reason")
	}
	r := Result{Outcome: ProtocolError, Err: err}
	_, invalid := errors.AsType[*mcp.ValidationError](err)
	_, suspended := errors.AsType[*Suspended](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrDisconnected):
	case invalid || errors.Is(err, ErrRefused):
		r.Outcome = ToolError
	case suspended || errors.Is(err, context.Canceled) || errors.Is(err, ErrClosed):
		r.Outcome = Canceled
	}
	return r
}

// Text returns the text of the answer: its text blocks and embedded text
// resources, one on each line, or else its structured content as JSON. Without a
// usable answer, it returns the text of Err.
func (r Result) Text() string {
	if r.Err != nil && (r.Value == nil || r.Outcome != ToolError) {
		return r.Err.Error()
	}
	if text := textOf(r.Value); text != "" || r.Err == nil {
		return text
	}
	return r.Err.Error()
}

func textOf(v *mcp.CallToolResult) string {
	if v == nil {
		return ""
	}
	parts := make([]string, 0, 4)
	for i := range v.Content {
		switch c := &v.Content[i]; {
		case c.Type == mcp.ContentText && c.Text != "":
			parts = append(parts, c.Text)
		case c.Resource != nil && c.Resource.Text != "":
			parts = append(parts, c.Resource.Text)
		}
	}
	if len(parts) == 0 && !codec.IsNull(v.StructuredContent) {
		return string(v.StructuredContent)
	}
	return strings.Join(parts, "\n")
}

// Decode decodes the structured content into v or, if there is none, the text as
// JSON. A *string takes text that is not JSON as it is. If the outcome is not OK,
// Decode returns Err.
func (r Result) Decode(v any) error {
	if r.Err != nil {
		return r.Err
	}
	if r.Value == nil {
		return errors.New("the result has no value")
	}
	if raw := r.Value.StructuredContent; !codec.IsNull(raw) {
		return codec.UnmarshalFolded(raw, v)
	}
	text := r.Text()
	err := codec.UnmarshalFolded([]byte(text), v)
	if s, ok := v.(*string); ok && err != nil {
		*s = text
		return nil
	}
	if err != nil {
		return fmt.Errorf("the result has no structured content, and its text does not fit: %w", err)
	}
	return nil
}
