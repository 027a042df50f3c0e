package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/agent/internal/reply"
	"github.com/patchbay/patchbay/agent/internal/tool"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/typed"
	"github.com/patchbay/patchbay/internal/toolview"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// A Tool is a tool that belongs to no server, for [Options].Tools. [Func],
// [Agent.AsTool] and [SubAgent] make them. One Tool may serve any number of Agents.
//
// Its calls go to [Options].Approve, the hooks, the events and the Session's audit like
// any other. The Session's policy knows it by its name:
//
//	session.Policy{Approve: []string{"refund"}, Deny: []string{"research"}}
//
// A Func counts as mutating unless the policy lists it as Harmless. A sub-agent does
// not, since each of its own calls is judged. A policy's Allow and Pins, and the
// Session's interceptors, are for the servers' tools alone.
type Tool tool.Handle

// Func returns a Tool that calls fn. The name has up to 64 letters, digits, _ and -.
//
// In is a struct or a map, and the schemas follow from the types and their tags as
// for a server's AddTool. Integers keep all their digits: where In says any, one beyond
// 2^53 is an [encoding/json.Number].
//
// The model reads a string or content as it is, any other value as JSON, and an error
// or a panic as a failed call.
//
// The context has the values of the one that was given to [Agent.Do], and fn must
// return promptly once it ends. Calls may run in parallel.
func Func[In, Out any](name, description string, fn func(context.Context, In) (Out, error)) (Tool, error) {
	if err := checkName(name); err != nil {
		return Tool{}, err
	}
	d := tool.Define(name, description, nil)
	d.Ruled, d.Mutating = true, true
	err := typed.Describe[In, Out](&d.Tool.Tool)
	switch {
	case fn == nil:
		err = errors.New("the function is nil")
	case err == nil && codec.Unquote(codec.Get(d.InputSchema, "type")) != "object":
		err = errors.New("the function must take a struct or a map")
	}
	if err != nil {
		return Tool{}, fmt.Errorf("agent: tool %q: %w", name, err)
	}
	defaults := typed.DefaultsOf(d.InputSchema)
	return Tool(tool.Wrap(tool.New(d, func(ctx context.Context, call *tool.Call) client.Result {
		var in In
		if err := decode(defaults.Apply(call.Arguments), &in); err != nil {
			return client.Failed(fmt.Errorf("tool %q: invalid arguments: %w", name, err))
		}
		out, err := fn(ctx, in)
		var value *mcp.CallToolResult
		if err == nil {
			value, err = funcResult(out)
		}
		return outcome(ctx, value, err)
	}))), nil
}

// funcResult refuses what a server could not have sent, since the result may have to be stored.
func funcResult[Out any](out Out) (*mcp.CallToolResult, error) {
	value, err := typed.Result(out)
	if _, isText := any(out).(string); isText || err != nil {
		return value, err
	}
	data, err := codec.Marshal(value)
	if err == nil {
		err = codec.Valid(data, codec.DefaultMaxDepth)
	}
	if err != nil {
		return nil, fmt.Errorf("the tool ran, but its output cannot be encoded: %w", err)
	}
	return value, nil
}

// outcome returns the result of a tool of the program's own that has run.
func outcome(ctx context.Context, value *mcp.CallToolResult, err error) client.Result {
	switch {
	case err != nil && ctx.Err() != nil:
		return client.Result{Outcome: client.Canceled, Err: err, MayHaveRun: true}
	case err != nil:
		return client.Result{Outcome: client.ToolError, Err: err, MayHaveRun: true}
	case value == nil:
		value = new(mcp.CallToolResult)
	case value.IsError:
		return client.Result{Outcome: client.ToolError, Value: value, Err: client.ErrToolFailed, MayHaveRun: true}
	}
	return client.Result{Outcome: client.OK, Value: value, MayHaveRun: true}
}

// Definitions returns a Session's tools as an Agent offers them to a model, for a
// program with a loop of its own. Their names are the aliases, which
// [session.Session.Call] takes. Tools that are meant for an app alone are left out.
//
// The Session still runs those, so refuse a model's call whose name is not among the
// definitions. The schemas are the servers' own: each provider repairs them for its service.
func Definitions(tools []session.Tool) []llm.Tool {
	var definitions []llm.Tool
	for _, t := range tools {
		if toolview.Visible(t.Tool) {
			definitions = append(definitions, toolview.Definition(t))
		}
	}
	return definitions
}

// Reply returns the result of a call as an Agent with the default options gives it
// to a model, for a program with a loop of its own. Text above 64 KiB is cut.
//
// The reply's Text method gives only its text. To pass it to a framework that takes
// nothing else, also look at IsError, and at the Parts that are images.
func Reply(callID string, r client.Result) llm.ToolResult {
	limits, _ := Limits{}.withDefaults() // which are valid
	draft := reply.Of(r, reply.Options{Media: defaultMedia, MediaBytes: limits.MediaBytes})
	draft.Cut(limits.ResultBytes)
	return *draft.To(callID)
}
