// Package typed maps users' Go types to and from the protocol's JSON: the
// arguments and results of tools, and forms.
package typed

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/schema"
	"github.com/patchbay/patchbay/mcp"
)

// Describe gives tool the schemas that it lacks, from the types of its function.
func Describe[In, Out any](tool *mcp.Tool) (err error) {
	if tool.InputSchema == nil {
		if tool.InputSchema, err = schema.Infer[In](); err != nil {
			return err
		}
	}
	if tool.OutputSchema == nil && isStructured(reflect.TypeFor[Out]()) {
		tool.OutputSchema, err = schema.InferOutput[Out]()
	}
	return err
}

// isStructured reports whether every value of t gives structured content.
func isStructured(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t {
	case reflect.TypeFor[mcp.CallToolResult](), reflect.TypeFor[mcp.Content](), reflect.TypeFor[[]mcp.Content](), reflect.TypeFor[json.RawMessage]():
		return false
	}
	return t.Kind() != reflect.String && t.Kind() != reflect.Interface
}

// Result turns what a tool's function returned into its result.
func Result[Out any](out Out) (*mcp.CallToolResult, error) {
	if text, ok := any(out).(string); ok { // apart from the rest, so that it is not boxed
		return oneBlock(mcp.Text(text)), nil
	}
	return result(out)
}

func result(out any) (*mcp.CallToolResult, error) {
	switch out := out.(type) {
	case nil:
		return nil, nil
	case *mcp.CallToolResult:
		return out, nil
	case mcp.CallToolResult:
		return &out, nil
	case mcp.Content:
		return oneBlock(out), nil
	case []mcp.Content:
		return &mcp.CallToolResult{Content: out}, nil
	}
	v := reflect.ValueOf(out)
	switch {
	case v.Kind() == reflect.String:
		return oneBlock(mcp.Text(v.String())), nil
	case v.Kind() != reflect.Pointer:
	case !isStructured(v.Type()) && v.IsNil():
		return nil, nil
	case !isStructured(v.Type()):
		return result(v.Elem().Interface())
	case v.IsNil(): // the tool has acted, so its call must not fail for want of a value
		out = reflect.New(v.Type().Elem()).Interface()
	}
	structured, err := codec.Marshal(out)
	if err != nil {
		return nil, fmt.Errorf("the tool ran, but its output cannot be encoded: %w", err)
	}
	r := oneBlock(mcp.Text(string(structured)))
	r.StructuredContent = structured
	return r, nil
}

// oneBlock makes a result and its content in one allocation.
func oneBlock(block mcp.Content) *mcp.CallToolResult {
	both := &struct {
		result mcp.CallToolResult
		blocks [1]mcp.Content
	}{blocks: [1]mcp.Content{block}}
	both.result.Content = both.blocks[:]
	return &both.result
}
