package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// step is the pause between the notifications of a tool.
const step = 50 * time.Millisecond

// silence is a WAV file with one sample: mono, 8 bits, 8 kHz.
const silence = "RIFF\x26\x00\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00\x40\x1f\x00\x00\x40\x1f\x00\x00\x01\x00\x08\x00data\x01\x00\x00\x00\x80\x00"

// contactSchema uses the parts of JSON Schema 2020-12 that must reach a client intact.
const contactSchema = `{
	"$schema": "https://json-schema.org/draft/2020-12/schema",
	"type": "object",
	"$defs": {"address": {"$anchor": "addressDef", "type": "object",
		"properties": {"street": {"type": "string"}, "city": {"type": "string"}}}},
	"properties": {
		"name": {"type": "string"},
		"address": {"$ref": "#/$defs/address"},
		"contactMethod": {"type": "string", "enum": ["phone", "email"]},
		"phone": {"type": "string"},
		"email": {"type": "string"}
	},
	"allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
	"if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
	"then": {"required": ["phone"]},
	"else": {"required": ["email"]},
	"additionalProperties": false
}`

const regionSchema = `{"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}`

// pixel returns a PNG image of one dot.
func pixel() mcp.Content {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, 1, 1))) // a buffer takes everything
	return mcp.Image(file.Bytes(), "image/png")
}

func embedded(uri, mimeType, text string) mcp.Content {
	return mcp.Content{Type: mcp.ContentResource, Resource: &mcp.ResourceContents{URI: uri, MIMEType: mimeType, Text: text}}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// addPlain adds a tool that has no use for arguments and answers with text.
func addPlain(srv *server.Server, tool mcp.Tool, run func(context.Context, *server.Request) (string, error)) error {
	return server.AddTool(srv, tool, func(ctx context.Context, req *server.Request, _ map[string]json.RawMessage) (string, error) {
		return run(ctx, req)
	})
}

func named(name, description string) mcp.Tool { return mcp.Tool{Name: name, Description: description} }

func addTools(srv *server.Server) error {
	fixed := func(name, description string, content ...mcp.Content) error {
		return server.AddTool(srv, named(name, description), func(context.Context, *server.Request, struct{}) ([]mcp.Content, error) {
			return content, nil
		})
	}
	mirror := func(name, description, schema string) error {
		tool := mcp.Tool{Name: name, Description: description, InputSchema: json.RawMessage(schema)}
		return server.AddTool(srv, tool, func(_ context.Context, _ *server.Request, args json.RawMessage) (string, error) {
			return string(args), nil
		})
	}
	var edition atomic.Int64
	return errors.Join(
		fixed("test_simple_text", "Answers with text", mcp.Text("This is a simple text response for testing.")),
		fixed("test_image_content", "Answers with an image", pixel()),
		fixed("test_audio_content", "Answers with audio", mcp.Audio([]byte(silence), "audio/wav")),
		fixed("test_embedded_resource", "Answers with a resource",
			embedded("test://embedded-resource", "text/plain", "This is an embedded resource content.")),
		fixed("test_multiple_content_types", "Answers with text, an image and a resource",
			mcp.Text("Multiple content types test:"), pixel(),
			embedded("test://mixed-content-resource", "application/json", `{"test":"data","value":123}`)),
		mirror("json_schema_2020_12_tool", "Repeats a contact", contactSchema),
		mirror("test_region_header", "Repeats an argument that is also a header", regionSchema),
		addPlain(srv, named("test_error_handling", "Always fails"), func(context.Context, *server.Request) (string, error) {
			return "", errors.New("This tool intentionally returns an error for testing") //nolint:staticcheck // the suite's wording
		}),
		addPlain(srv, named("test_tool_with_logging", "Logs three times"), logThrice),
		addPlain(srv, named("test_logging_tool", "Logs three times"), logThrice),
		addPlain(srv, named("test_reconnection", "Answers on a stream that can be resumed"), logThrice),
		addPlain(srv, named("test_tool_with_progress", "Reports progress three times"), reportProgress),
		addPlain(srv, named("test_trigger_tool_change", "Changes the list of tools"), func(context.Context, *server.Request) (string, error) {
			return "changed", fixed("test_changing_tool", fmt.Sprint("Edition ", edition.Add(1)), mcp.Text("here"))
		}),
		addPlain(srv, named("test_trigger_prompt_change", "Changes the list of prompts"), func(context.Context, *server.Request) (string, error) {
			return "changed", addFixedPrompt(srv, "test_changing_prompt", fmt.Sprint("Edition ", edition.Add(1)), mcp.Text("here"))
		}),
	)
}

func logThrice(ctx context.Context, req *server.Request) (string, error) {
	for _, text := range []string{"Tool execution started", "Tool processing data", "Tool execution completed"} {
		if err := errors.Join(req.Log(mcp.LogMessage{Level: mcp.LogInfo, Data: []byte(strconv.Quote(text))}), pause(ctx, step)); err != nil {
			return "", err
		}
	}
	return "logged", nil
}

func reportProgress(ctx context.Context, req *server.Request) (string, error) {
	for _, done := range []float64{0, 50, 100} {
		req.Progress(mcp.Progress{Progress: done, Total: 100})
		if err := pause(ctx, step); err != nil {
			return "", err
		}
	}
	return "reported", nil
}
