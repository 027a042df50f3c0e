package servercore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/header"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/schema"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/adapt"
	"github.com/patchbay/patchbay/mcp"
)

// Tool is a tool as it is served.
type Tool struct {
	Def       mcp.Tool
	Call      func(ctx context.Context, c *Call, args json.RawMessage) (*mcp.CallToolResult, error)
	Before    func(ctx context.Context, c *Call, args json.RawMessage) error
	Unchecked bool

	Headers       header.Set // set by AddTool
	input, output *schema.Schema
}

func (t *Tool) encode(rev *revision.Revision) ([]byte, error) {
	return codec.Marshal(adapt.Tool(rev, t.Def))
}

func (t *Tool) taskSupport() mcp.TaskSupport {
	if t.Def.Execution == nil || t.Def.Execution.TaskSupport == "" {
		return mcp.TaskForbidden
	}
	return t.Def.Execution.TaskSupport
}

// A count in this expression would add a millisecond to the start of every process.
var toolName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

// IsToolName reports whether the protocol allows a tool to have that name.
func IsToolName(name string) bool { return len(name) <= 128 && toolName.MatchString(name) }

// AddTool adds t, or replaces the tool of its name.
func (s *Server) AddTool(t *Tool) error {
	definition, err := t.prepare(s.cfg.Relay)
	if err != nil {
		return fmt.Errorf("tool %q: %w", t.Def.Name, err)
	}
	changed := s.tools.put(t.Def.Name, t, definition)
	s.offer(func(caps *mcp.ServerCapabilities) {
		caps.Tools = &mcp.ListCapability{ListChanged: true}
		if t.taskSupport() != mcp.TaskForbidden {
			caps.Tasks = mcp.Fields{}
		}
	})
	s.changed(toolList, changed)
	return s.err
}

// RemoveTool reports whether there was such a tool.
func (s *Server) RemoveTool(name string) bool { return s.changed(toolList, s.tools.remove(name)) }

// prepare checks and completes the definition, and returns its encoding.
func (t *Tool) prepare(relayed bool) (definition []byte, err error) {
	def := &t.Def
	if !IsToolName(def.Name) {
		return nil, errors.New("a name has 1 to 128 characters out of A-Z, a-z, 0-9, _, - and .") //nolint:staticcheck // the dot is one of them
	}
	if support := t.taskSupport(); support != mcp.TaskForbidden && support != mcp.TaskOptional && support != mcp.TaskRequired {
		return nil, fmt.Errorf("%q is no kind of task support", support)
	}
	if def.InputSchema, err = codec.Arguments(def.InputSchema, codec.DefaultMaxDepth); err != nil {
		return nil, fmt.Errorf("input schema: %w", err)
	}
	if codec.Get(def.InputSchema, "type") == nil {
		def.InputSchema = append(codec.AppendMembers([]byte(`{"type":"object"`), def.InputSchema), '}')
	}
	if !adapt.IsObjectSchema(def.InputSchema) {
		return nil, errors.New(`input schema: its type must be "object"`)
	}
	if relayed {
		definition, err = codec.Marshal(def)
	} else {
		definition, err = own(def)
	}
	if err != nil {
		return nil, err
	}
	if def.OutputSchema != nil && !codec.IsObject(def.OutputSchema) {
		return nil, errors.New("output schema: not a JSON object")
	}
	if t.Headers, err = header.Params(def.InputSchema); err != nil {
		return nil, fmt.Errorf("input schema: %w", err)
	}
	if t.Unchecked {
		return definition, nil
	}
	if t.input, err = schema.Compile(def.InputSchema); err != nil {
		return nil, fmt.Errorf("input schema: %w", err)
	}
	if def.OutputSchema != nil {
		if t.output, err = schema.Compile(def.OutputSchema); err != nil {
			return nil, fmt.Errorf("output schema: %w", err)
		}
	}
	return definition, nil
}

func callTool(c *Call) error {
	t := c.tool
	if t == nil && c.srv.cfg.CallTool != nil {
		t = &Tool{Def: mcp.Tool{Name: c.name}, Call: c.srv.cfg.CallTool}
	}
	if t == nil {
		return invalidParams("unknown tool %.200q", c.name)
	}
	if !codec.IsObject(c.Arguments()) && !c.srv.cfg.Relay {
		return invalidParams("the arguments must be an object")
	}
	asTask, err := c.era.wantsTask(c, t.taskSupport())
	if err != nil {
		return err
	}
	if err := c.era.resume(c); err != nil {
		return err
	}
	var result *mcp.CallToolResult
	switch err = t.admit(c); {
	case err != nil:
		// A client that asked for a task is owed one, even if it has failed already.
		if result, err = toolFailure(err); err == nil && asTask && c.rev.CoreTasks {
			return c.startTask(func(*Call) (*mcp.CallToolResult, error) { return result, nil })
		}
	case asTask:
		return c.startTask(t.run)
	default:
		result, err = t.run(c)
	}
	if err != nil {
		return err
	}
	c.resultMeta = result.Meta
	c.out, err = appendToolResult(c.out, c.rev, result)
	return err
}

// admit does what precedes the decision to make a task.
func (t *Tool) admit(c *Call) error {
	if t.input != nil {
		if err := t.input.Validate(c.Arguments()); err != nil {
			return fmt.Errorf("invalid arguments: %w", err)
		}
	}
	if t.Before == nil {
		return nil
	}
	return c.converse(func() error { return t.Before(c.ctx, c, c.Arguments()) })
}

// run returns the tool's result, or else a protocol error or errInterim.
func (t *Tool) run(c *Call) (result *mcp.CallToolResult, err error) {
	err = c.converse(func() (err error) {
		result, err = t.Call(c.ctx, c, c.Arguments())
		return err
	})
	if errors.Is(err, context.Canceled) && c.ctx.Err() != nil {
		return nil, context.Cause(c.ctx) // the tool was stopped, which is not a failure of its own
	}
	if err != nil {
		return toolFailure(err)
	}
	if result == nil {
		result = &mcp.CallToolResult{}
	}
	if result.StructuredContent != nil {
		err = codec.Valid(result.StructuredContent, c.srv.cfg.Limits.Depth)
	}
	if err == nil && t.output != nil && !result.IsError {
		if result.StructuredContent == nil {
			err = errors.New("it has an output schema, but gave no structured content")
		} else {
			err = t.output.Validate(result.StructuredContent)
		}
	}
	if err != nil {
		c.srv.cfg.Logger.Error("a tool's output is invalid", "tool", t.Def.Name, "error", err)
		return toolFailure(errors.New("the tool ran, but its output is invalid: " + err.Error()))
	}
	return result, nil
}

// toolFailure turns a handler's error into a result for the model to read,
// unless it is meant for the protocol.
func toolFailure(err error) (*mcp.CallToolResult, error) {
	if errors.Is(err, errInterim) || asProtocolError(err) != nil {
		return nil, err
	}
	result := &mcp.CallToolResult{IsError: true, Content: []mcp.Content{mcp.Text(err.Error())}}
	if invalid, ok := errors.AsType[*mcp.ValidationError](err); ok {
		return result, result.Meta.Set(mcp.MetaViolations, invalid.Violations)
	}
	return result, nil
}

// appendToolResult appends all members of a result but its type and its _meta.
func appendToolResult(dst []byte, rev *revision.Revision, r *mcp.CallToolResult) ([]byte, error) {
	r = adapt.ToolResult(rev, r)
	out, err := codec.AppendContent(append(codec.AppendComma(dst), `"content":`...), r.Content)
	if err != nil {
		return dst, fmt.Errorf("the tool's content: %w", err)
	}
	if r.StructuredContent != nil {
		out = codec.AppendRaw(append(out, `,"structuredContent":`...), r.StructuredContent)
	}
	if r.IsError {
		out = append(out, `,"isError":true`...)
	}
	if len(r.Extra) == 0 {
		return out, nil
	}
	extra, err := codec.Marshal(without(mcp.Meta(r.Extra), "isError")) // a decoded false is kept there
	if err != nil {
		return dst, err
	}
	return codec.AppendMembers(out, extra), nil
}
