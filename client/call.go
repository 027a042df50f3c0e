package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/schema"
	"github.com/patchbay/patchbay/mcp"
)

// Call runs a tool and waits for its result. Args is a struct, a map, raw JSON
// (a json.RawMessage, []byte or string) or nil. It is checked against the tool's
// input schema before anything is sent, and structured output against the output
// schema on arrival; the tools are listed first if they have not been.
func (c *Client) Call(ctx context.Context, tool string, args any, opts ...CallOption) Result {
	raw, err := codec.Arguments(args, c.opts.Limits.Depth)
	if err != nil {
		return c.failed(tool, badArguments(err), false)
	}
	o := clientcore.CallOptions{Request: clientcore.Request{Method: mcp.MethodCallTool, Name: tool, Params: raw}}
	if err := clientcore.Apply(&o, opts); err != nil {
		return c.failed(tool, err, false)
	}
	if h, ok := ctx.Value(clientcore.HandleKey{}).(*Handle); ok {
		o.OnTask = func(id string) { h.taskID.Store(&id) }
	}

	set, err := c.prepare(ctx, &o, c.tools.current.Load(), false)
	if err != nil {
		return c.failed(tool, err, o.ResumesTask())
	}
	reply, err := c.conn.Do(ctx, &o.Request)
	if err != nil && !reply.MayHaveRun && errors.Is(err, &mcp.Error{Code: mcp.CodeHeaderMismatch}) {
		// The schema that says which headers to send has changed.
		o.Spent = new(reply.Spent)
		if set, err = c.prepare(ctx, &o, set, true); err == nil {
			reply, err = c.conn.Do(ctx, &o.Request)
		}
	}
	if err != nil {
		return c.failed(tool, err, reply.MayHaveRun || o.ResumesTask())
	}
	r := c.decodeResult(tool, reply.Result)
	if r.Outcome == OK && !o.Unchecked {
		c.checkOutput(ctx, &o, set, &r, reply.Spent)
	}
	return r
}

// Start begins a call and returns at once. Ctx bounds the call, not only its
// start. Args is not used after Start returns.
func (c *Client) Start(ctx context.Context, tool string, args any, opts ...CallOption) *Handle {
	raw, err := codec.Arguments(args, c.opts.Limits.Depth)
	raw = bytes.Clone(raw)
	return Go(ctx, func(ctx context.Context) Result {
		if err != nil {
			return c.failed(tool, badArguments(err), false)
		}
		return c.Call(ctx, tool, raw, opts...)
	})
}

func (c *Client) failed(tool string, err error, mayHaveRun bool) Result {
	r := Failed(c.wrap(fmt.Errorf("tool %q: %w", tool, err)))
	r.MayHaveRun = mayHaveRun
	return r
}

// badArguments describes arguments that do not even make a JSON object.
func badArguments(err error) error {
	if _, limited := errors.AsType[*mcp.LimitError](err); limited {
		return err
	}
	violation := mcp.Violation{Keyword: "type", Message: "the arguments must be a JSON object: " + err.Error()}
	return fmt.Errorf("invalid arguments: %w", &mcp.ValidationError{Violations: []mcp.Violation{violation}})
}

// prepare checks a call against the tool's definition, and adds to it what the
// definition asks for. Rather than refuse a call on the word of a listing that
// may be out of date, it lists again. It returns the listing that it used.
func (c *Client) prepare(ctx context.Context, o *clientcore.CallOptions, set *toolSet, relist bool) (*toolSet, error) {
	if relist = relist || set == nil; relist {
		var err error
		if set, err = c.relist(ctx, set, o); err != nil {
			return nil, err
		}
	}
	t := set.byName[o.Name]
	unchecked := o.Unchecked || o.ResumesTask()
	var err error
	switch {
	case t == nil && (unchecked || set.partial):
		o.AsTask = false
		return set, nil
	case t == nil:
		err = ErrUnknownTool
	case c.compiled(o.Name, t).input != nil && !unchecked:
		if err = c.validate(t.input, o.Params); err != nil {
			err = fmt.Errorf("invalid arguments: %w", err)
		}
	}
	if err != nil && !relist && (c.outdated(set) || t == nil && time.Since(set.listedAt) > relistAfter) {
		return c.prepare(ctx, o, set, true)
	}
	if err != nil {
		return nil, err
	}
	o.AsTask = (t.tasks == mcp.TaskRequired || t.tasks == mcp.TaskOptional && o.AsTask) &&
		codec.Get(c.conn.Info().Capabilities.Tasks["requests"], "tools", "call") != nil
	fields, err := t.headers.Values(o.Params)
	if err != nil {
		return nil, badArguments(err)
	}
	if o.Header = nil; len(fields) > 0 {
		o.Header = http.Header{}
		for _, f := range fields {
			o.Header.Set(f.Name, f.Value)
		}
	}
	return set, nil
}

// validate passes a value that is too costly to check: that is the server's to refuse.
func (c *Client) validate(s *schema.Schema, value []byte) error {
	err := s.Validate(value)
	if _, costly := errors.AsType[*mcp.LimitError](err); costly {
		c.report("a value went unchecked: %w", err)
		return nil
	}
	return err
}

func (c *Client) decodeResult(tool string, raw []byte) Result {
	r := Result{Outcome: OK, Value: new(mcp.CallToolResult), MayHaveRun: true}
	if !codec.IsObject(raw) {
		return c.failed(tool, errors.New("a malformed result: it is not an object"), true)
	}
	if err := codec.DecodeCallResult(raw, r.Value); err != nil {
		return c.failed(tool, fmt.Errorf("a malformed result: %w", err), true)
	}
	if r.Value.IsError {
		r.Outcome, r.Err = ToolError, c.wrap(fmt.Errorf("tool %q: %w", tool, &toolFailure{r.Value}))
	}
	return r
}

// toolFailure is the error of a result that has IsError set.
type toolFailure struct{ value *mcp.CallToolResult }

func (e *toolFailure) Error() string {
	if text := textOf(e.value); text != "" {
		return fmt.Sprintf("%v: %.2000s", ErrToolFailed, text)
	}
	return ErrToolFailed.Error()
}

// Unwrap includes what a Patchbay server says was wrong with the arguments.
func (e *toolFailure) Unwrap() []error {
	var invalid mcp.ValidationError
	if e.value.Meta.Get(mcp.MetaViolations, &invalid.Violations) && len(invalid.Violations) > 0 {
		return []error{ErrToolFailed, &invalid}
	}
	return []error{ErrToolFailed}
}

// checkOutput makes r a ProtocolError if it breaks the tool's output schema.
func (c *Client) checkOutput(ctx context.Context, o *clientcore.CallOptions, set *toolSet, r *Result, spent time.Duration) {
	err := c.validateOutput(set, o.Name, r.Value.StructuredContent)
	if err != nil && c.outdated(set) {
		o.Spent = new(spent)
		if set, listErr := c.relist(ctx, set, o); listErr == nil {
			err = c.validateOutput(set, o.Name, r.Value.StructuredContent)
		}
	}
	if err != nil {
		r.Outcome, r.Err = ProtocolError, c.wrap(fmt.Errorf("tool %q: the result does not fit the output schema: %w", o.Name, err))
	}
}

func (c *Client) validateOutput(set *toolSet, name string, value []byte) error {
	switch t := set.byName[name]; {
	case t == nil || c.compiled(name, t).output == nil:
		return nil
	case value == nil:
		return errors.New("it has no structured content")
	default:
		return c.validate(t.output, value)
	}
}
