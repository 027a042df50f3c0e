package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/tooldef"
	"github.com/patchbay/patchbay/mcp"
)

// Call runs a tool and waits for its result. Args is a struct, a map, raw JSON
// (a json.RawMessage, []byte or string) or nil. It is checked against the tool's
// input schema before anything is sent, and structured output against the output
// schema on arrival; the tools are listed first if they have not been.
func (c *Client) Call(ctx context.Context, tool string, args any, opts ...CallOption) Result {
	if ready, ok := args.(*clientcore.CallOptions); ok { // from a Session, which has its own catalogue
		return c.send(ctx, ready)
	}
	raw, err := tooldef.Encode(args, c.opts.Limits.Depth)
	o := clientcore.CallOptions{Request: clientcore.Request{Method: mcp.MethodCallTool, Name: tool, Params: raw}}
	if err == nil {
		err = clientcore.Apply(&o, opts)
	}
	if err != nil {
		return c.failed(tool, err, false)
	}
	set, err := c.prepare(ctx, &o, c.tools.current.Load(), false)
	if err != nil {
		return c.failed(tool, err, o.ResumesTask())
	}
	r := c.send(ctx, &o)
	if !r.MayHaveRun && errors.Is(r.Err, &mcp.Error{Code: mcp.CodeHeaderMismatch}) {
		// The schema that says which headers to send has changed.
		if set, err = c.prepare(ctx, &o, set, true); err != nil {
			return c.failed(tool, err, false)
		}
		r = c.send(ctx, &o)
	}
	if r.Outcome == OK && !o.Unchecked {
		c.checkOutput(ctx, &o, set, &r)
	}
	return r
}

// send makes a call whose arguments have been checked, and decodes its result.
func (c *Client) send(ctx context.Context, o *clientcore.CallOptions) Result {
	o.Header = nil
	o.AsTask = o.Tool != nil && o.Tool.AsTask(o.AsTask) && codec.Get(c.conn.Info().Capabilities.Tasks["requests"], "tools", "call") != nil
	if o.Tool != nil && c.mirrors() {
		var err error
		if o.Header, err = o.Tool.Header(o.Params); err != nil {
			return c.failed(o.Name, err, o.ResumesTask())
		}
	}
	if h, ok := ctx.Value(clientcore.HandleKey{}).(*Handle); ok && o.OnTask == nil {
		o.OnTask = func(task *mcp.Task) { h.taskID.Store(new(task.TaskID)) }
	}
	reply, err := c.conn.Do(ctx, &o.Request)
	if err != nil {
		return c.failed(o.Name, err, reply.MayHaveRun || o.ResumesTask())
	}
	return c.decodeResult(o.Name, reply.Result)
}

// Start begins a call and returns at once. Ctx bounds the call, not only its
// start. Args is not used after Start returns.
func (c *Client) Start(ctx context.Context, tool string, args any, opts ...CallOption) *Handle {
	raw, err := tooldef.Encode(args, c.opts.Limits.Depth)
	raw = bytes.Clone(raw)
	return Go(ctx, func(ctx context.Context) Result {
		if err != nil {
			return c.failed(tool, err, false)
		}
		return c.Call(ctx, tool, raw, opts...)
	})
}

func (c *Client) failed(tool string, err error, mayHaveRun bool) Result {
	r := Failed(c.wrap(fmt.Errorf("tool %q: %w", tool, err)))
	r.MayHaveRun = mayHaveRun
	return r
}

// prepare finds the tool's definition and checks the call against it. Rather than
// refuse a call on the word of a listing that may be out of date, it lists again.
// It returns the listing that it used.
func (c *Client) prepare(ctx context.Context, o *clientcore.CallOptions, set *toolSet, relist bool) (_ *toolSet, err error) {
	if relist = relist || set == nil; relist {
		if set, err = c.relist(ctx, set, o); err != nil {
			return nil, err
		}
	}
	switch o.Tool = set.byName[o.Name]; {
	case o.Unchecked || o.ResumesTask() || o.Tool == nil && set.partial:
	case o.Tool == nil:
		err = ErrUnknownTool
	default:
		err = c.check(o.Name, o.Tool.CheckInput, o.Params)
	}
	if err != nil && !relist && (c.outdated(set) || o.Tool == nil && time.Since(set.listedAt) > relistAfter) {
		return c.prepare(ctx, o, set, true)
	}
	return set, err
}

// check runs one of a tool's two checks, and reports a value that went unchecked.
func (c *Client) check(tool string, check func([]byte) (unchecked, err error), value []byte) error {
	unchecked, err := check(value)
	if unchecked != nil {
		c.report("tool %q: %w", tool, unchecked)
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
func (c *Client) checkOutput(ctx context.Context, o *clientcore.CallOptions, set *toolSet, r *Result) {
	check := func(set *toolSet) error {
		if tool := set.byName[o.Name]; tool != nil {
			return c.check(o.Name, tool.CheckOutput, r.Value.StructuredContent)
		}
		return nil
	}
	err := check(set)
	if err != nil && c.outdated(set) {
		if set, listErr := c.relist(ctx, set, o); listErr == nil {
			err = check(set)
		}
	}
	if err != nil {
		r.Outcome, r.Err = ProtocolError, c.wrap(fmt.Errorf("tool %q: %w", o.Name, err))
	}
}
