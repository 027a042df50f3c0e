package server

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/typed"
	"github.com/patchbay/patchbay/mcp"
)

// ErrInputRequired says that an answer is not there yet. A handler returns it,
// wrapped or joined with more of its kind if it likes. The client is then asked
// for all that the handler asked for, and the handler is run again from its start,
// perhaps in another process. So ask first, and act last.
var ErrInputRequired = servercore.ErrInputRequired

// Ask returns the client's raw answer to a request for sampling, elicitation or
// roots, or [ErrInputRequired] if it has none yet. Key names the question within
// the call: an answer stays under it for all later runs.
//
// If the client does not serve such requests, the error matches
// [errors.ErrUnsupported]. If it answered with an error, that is returned.
// Handlers of tools, prompts and resources can ask.
func (r *Request) Ask(key string, request mcp.InputRequest) (json.RawMessage, error) {
	return r.call.Ask(key, request)
}

func (r *Request) ask(key, method string, params, result any) error {
	raw, err := encodeParams(method, params)
	if err == nil {
		raw, err = r.Ask(key, mcp.InputRequest{Method: method, Params: raw})
	}
	if err != nil {
		return err
	}
	return decodeAnswer(method, raw, result)
}

// Sample is [Request.Ask] for an answer from the client's model.
func (r *Request) Sample(key string, params *mcp.CreateMessageParams) (*mcp.CreateMessageResult, error) {
	var result mcp.CreateMessageResult
	if err := r.ask(key, mcp.MethodCreateMessage, params, &result); err != nil {
		return nil, err
	}
	return &result, nil
}

// Roots is [Request.Ask] for the client's roots.
func (r *Request) Roots(key string) ([]mcp.Root, error) {
	var result mcp.ListRootsResult
	err := r.ask(key, mcp.MethodListRoots, nil, &result)
	return result.Roots, err
}

// Elicit is [Request.Ask] for a person: to fill in a form, or to visit a URL. The
// content of an accepted form is checked against its schema.
func (r *Request) Elicit(key string, params *mcp.ElicitParams) (*mcp.ElicitResult, error) {
	var result mcp.ElicitResult
	if err := r.ask(key, mcp.MethodElicit, params, &result); err != nil {
		return nil, err
	}
	switch {
	case result.Action == mcp.ElicitDecline, result.Action == mcp.ElicitCancel:
	case result.Action != mcp.ElicitAccept:
		return nil, fmt.Errorf("the client's answer to %s has the unknown action %.40q", mcp.MethodElicit, result.Action)
	case params != nil && params.RequestedSchema != nil:
		if err := r.call.CheckForm(params.RequestedSchema, result.Content); err != nil {
			return nil, err
		}
	}
	return &result, nil
}

// Form is [Request.Elicit] for a form that is made from the struct T. The value is
// zero unless the action is [mcp.ElicitAccept].
//
// A field is a string, a number, a bool or a time.Time, or a slice of strings with
// an enum tag. It is required unless it is a pointer, has a default, or is tagged
// omitempty or omitzero. These tags shape it:
//
//	title:"Size"  jsonschema:"a description"  default:"m"
//	enum:"s,m,l"  format:"email" (or uri, date, date-time)
func Form[T any](r *Request, key, message string) (value T, action mcp.ElicitAction, err error) {
	schema, defaults, err := typed.Form(reflect.TypeFor[T]())
	if err != nil {
		return value, "", err
	}
	result, err := r.Elicit(key, &mcp.ElicitParams{Message: message, RequestedSchema: schema})
	if err != nil {
		return value, "", err
	}
	if result.Action != mcp.ElicitAccept {
		return value, result.Action, nil
	}
	// Of two members with one name the later counts.
	content := append(codec.AppendMembers(codec.AppendMembers([]byte{'{'}, defaults), result.Content), '}')
	if err := typed.Decode(content, &value); err != nil {
		return *new(T), "", fmt.Errorf("the answer does not fit the form: %w", err)
	}
	return value, result.Action, nil
}

// Answers returns the raw answers that the client has given so far, by key.
func (r *Request) Answers() map[string]json.RawMessage { return r.call.Answers() }

// Forget drops the answer under key, so that it travels no further and the
// question can be put again.
func (r *Request) Forget(key string) { r.call.Forget(key) }

// State returns what [Request.SetState] was last given in this call, or nil.
func (r *Request) State() []byte { return r.call.State() }

// SetState keeps state for the later runs of the handler. Where it travels through
// the client it is sealed, with the answers so far: the client cannot read or
// change it, or use it for another call or user. It can send it more than once.
func (r *Request) SetState(state []byte) { r.call.SetState(state) }

// CanWait reports whether the handler may stay in memory while the client answers:
// whether [Request.Wait] works, and every run has the same process and context.
// That is so after a handshake, and in a task.
func (r *Request) CanWait() bool { return r.call.CanWait() }

// Wait is [Request.Ask] for a handler that cannot be run again: it puts the request
// at once, and blocks for the answer. Unless [Request.CanWait], the error matches
// [errors.ErrUnsupported].
func (r *Request) Wait(ctx context.Context, request mcp.InputRequest) (json.RawMessage, error) {
	return r.call.Wait(ctx, request)
}
