package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

type toolCall struct {
	Name      string                     `json:"name"`
	Arguments map[string]json.RawMessage `json:"arguments"`
}

// useTools makes the calls that the scenario dictates, or else calls every tool.
func useTools(ctx context.Context, c *client.Client, s scenario) error {
	var calls []toolCall
	err := each(c.Tools(ctx), func(tool mcp.Tool) error {
		switch {
		case s.name != "json-schema-2020-12-preservation":
			calls = append(calls, toolCall{tool.Name, sampleArguments(tool.InputSchema)})
		case tool.Name != "json_schema_echo":
			calls = append(calls, toolCall{"json_schema_echo", map[string]json.RawMessage{"schema": tool.InputSchema}})
		}
		return nil
	})
	var opts []client.CallOption
	if s.ToolCalls != nil {
		// These include a null for a boolean, which the schema check would refuse.
		calls, opts = s.ToolCalls, append(opts, client.WithoutChecks())
	}
	for _, call := range calls {
		if r := c.Call(ctx, call.Name, call.Arguments, opts...); r.Outcome != client.OK && !unserved(r.Err) {
			err = errors.Join(err, fmt.Errorf("%s: %w", call.Name, r.Err))
		}
	}
	return err
}

// sampleArguments gives each required property a value of its type.
func sampleArguments(inputSchema json.RawMessage) map[string]json.RawMessage {
	var schema struct {
		Required   []string
		Properties map[string]struct{ Type string }
	}
	_ = json.Unmarshal(inputSchema, &schema) // what is not understood gets a string
	args := map[string]json.RawMessage{}
	for _, name := range schema.Required {
		switch schema.Properties[name].Type {
		case "number", "integer":
			args[name] = []byte("2")
		case "boolean":
			args[name] = []byte("true")
		default:
			args[name] = []byte(`"sample"`)
		}
	}
	return args
}

func useResources(ctx context.Context, c *client.Client) error {
	return each(c.Resources(ctx), func(resource mcp.Resource) error {
		_, err := c.ReadResource(ctx, resource.URI)
		return err
	})
}

func usePrompts(ctx context.Context, c *client.Client) error {
	return each(c.Prompts(ctx), func(prompt mcp.Prompt) error {
		_, err := c.GetPrompt(ctx, prompt.Name, nil)
		return err
	})
}

func each[T any](list iter.Seq2[T, error], use func(T) error) error {
	for item, err := range list {
		if err == nil {
			err = use(item)
		}
		if err != nil && !unserved(err) {
			return err
		}
	}
	return nil
}

// unserved reports a method that a mock advertises and does not implement.
func unserved(err error) bool {
	e, ok := errors.AsType[*mcp.Error](err)
	return ok && e.Code == mcp.CodeMethodNotFound
}
