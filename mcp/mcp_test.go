package mcp_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/mcp"
)

// typeOf returns a new value of the Go type for a definition of the schema.
func typeOf(def string) any {
	switch def = strings.TrimSuffix(strings.TrimSuffix(def, "Params"), "Response"); {
	case strings.HasSuffix(def, "Content") || def == "EmbeddedResource" || def == "ResourceLink":
		return new(mcp.Content)
	case strings.HasSuffix(def, "ResourceContents"):
		return new(mcp.ResourceContents)
	case strings.HasSuffix(def, "Error"):
		return new(mcp.Error)
	case strings.HasPrefix(def, "ElicitRequest"):
		return new(mcp.ElicitParams)
	case strings.HasSuffix(def, "Request") && strings.HasPrefix(def, "List"), strings.HasSuffix(def, "ListChangedNotification"):
		return new(mcp.ListParams)
	}
	return map[string]any{
		"CallToolRequest": new(mcp.CallToolParams), "CallToolResult": new(mcp.CallToolResult),
		"CancelledNotification": new(mcp.CancelledParams), "ClientCapabilities": new(mcp.ClientCapabilities),
		"CompleteRequest": new(mcp.CompleteParams), "CompleteResult": new(mcp.CompleteResult),
		"CreateMessageRequest": new(mcp.CreateMessageParams), "CreateMessageResult": new(mcp.CreateMessageResult),
		"DiscoverRequest": new(mcp.ListParams), "DiscoverResult": new(mcp.DiscoverResult),
		"ElicitResult": new(mcp.ElicitResult), "GetPromptRequest": new(mcp.GetPromptParams),
		"GetPromptResult": new(mcp.GetPromptResult), "InputRequests": new(map[string]mcp.InputRequest),
		"InputRequiredResult": new(mcp.InputRequiredResult), "InputResponses": new(mcp.Fields),
		"ListPromptsResult": new(mcp.ListPromptsResult), "ListResourceTemplatesResult": new(mcp.ListTemplatesResult),
		"ListResourcesResult": new(mcp.ListResourcesResult), "ListRootsResult": new(mcp.ListRootsResult),
		"ListToolsResult": new(mcp.ListToolsResult), "LoggingMessageNotification": new(mcp.LogMessage),
		"ModelPreferences": new(mcp.ModelPreferences), "PaginatedRequest": new(mcp.ListParams),
		"ProgressNotification": new(mcp.Progress), "ReadResourceRequest": new(mcp.ResourceParams),
		"ReadResourceResult": new(mcp.ReadResourceResult), "Resource": new(mcp.Resource),
		"ResourceUpdatedNotification": new(mcp.ResourceParams), "Root": new(mcp.Root),
		"SamplingMessage": new(mcp.SamplingMessage), "ServerCapabilities": new(mcp.ServerCapabilities),
		"SubscriptionsAcknowledgedNotification": new(mcp.ListenParams), "SubscriptionsListenRequest": new(mcp.ListenParams),
		"SubscriptionsListenResult": new(mcp.Result), "Tool": new(mcp.Tool),
	}[def]
}

func tree(t *testing.T, data []byte) (v any) {
	t.Helper()
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	if err := d.Decode(&v); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return v
}

func roundTrip(t *testing.T, data []byte, v any) {
	t.Helper()
	if err := json.Unmarshal(data, v); err != nil {
		t.Fatal(err)
	}
	again, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	sameNumber := cmp.Comparer(func(a, b json.Number) bool {
		return strings.TrimSuffix(a.String(), ".0") == strings.TrimSuffix(b.String(), ".0")
	})
	if diff := cmp.Diff(tree(t, data), tree(t, again), sameNumber); diff != "" {
		t.Errorf("changed by a round trip:\n%s", diff)
	}
}

func TestExamplesRoundTrip(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(testenv.Data(t, "mcp-schema", "examples-2026-07-28"), "*", "*.json"))
	if len(files) != 129 {
		t.Fatalf("found %d examples, want 129", len(files))
	}
	for _, file := range files {
		def := filepath.Base(filepath.Dir(file))
		t.Run(def+"/"+filepath.Base(file), func(t *testing.T) {
			data, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			var members mcp.Fields
			if err := json.Unmarshal(data, &members); err != nil {
				t.Fatal(err)
			}
			v := typeOf(def)
			switch {
			case strings.HasSuffix(def, "Schema"): // the field of a form, which stays raw
				data, v = fmt.Appendf(nil, `{"message":"m","requestedSchema":{"properties":{"f":%s}}}`, data), new(mcp.ElicitParams)
			case members["jsonrpc"] != nil || members["method"] != nil:
				if data = bytes.Join([][]byte{members["params"], members["result"], members["error"]}, nil); len(data) == 0 {
					data = []byte("{}")
				}
			}
			if v == nil {
				t.Fatal("no Go type")
			}
			roundTrip(t, data, v)
		})
	}
}

func TestUnknownAndEmptySurvive(t *testing.T) {
	for _, test := range []struct {
		json string
		into any
	}{
		{`{"name":"t","inputSchema":{"const":9007199254740993},"x":[1],"annotations":{"readOnlyHint":false,"y":null},"icons":[{"src":"s","theme":"dark","z":1}]}`, new(mcp.Tool)},
		{`{"content":[{"type":"hologram","text":{"deep":1},"data":7},{"type":"text","text":"","v":2}],"future":true}`, new(mcp.CallToolResult)},
		{`{"content":[{"type":"text","text":"hi","annotations":"odd"}],"isError":true,"structuredContent":null}`, new(mcp.CallToolResult)},
		{`{"content":[],"isError":false}`, new(mcp.CallToolResult)},
		{`{"name":"p","arguments":[{"name":"a","required":false},{"name":"b"}]}`, new(mcp.Prompt)},
		{`{"uri":"u","text":""}`, new(mcp.ResourceContents)},
		{`{"uri":"u","blob":""}`, new(mcp.ResourceContents)},
		{`{"tools":[],"nextCursor":"","ttlMs":0}`, new(mcp.ListToolsResult)},
		{`{"Name":"other","name":"t"}`, new(mcp.Tool)},
	} {
		roundTrip(t, []byte(test.json), test.into)
	}
}

func TestFieldWinsOverDecodedZero(t *testing.T) {
	var r mcp.CallToolResult
	if err := json.Unmarshal([]byte(`{"content":[],"isError":false}`), &r); err != nil {
		t.Fatal(err)
	}
	r.IsError = true
	if got, err := json.Marshal(r); err != nil || string(got) != `{"content":[],"isError":true}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestErrorsMatchByCode(t *testing.T) {
	err := fmt.Errorf("wrapped: %w", mcp.Errorf(mcp.CodeInvalidParams, "no"))
	if !errors.Is(err, &mcp.Error{Code: mcp.CodeInvalidParams}) || errors.Is(err, &mcp.Error{Code: mcp.CodeParseError}) {
		t.Error("errors.Is does not go by the code")
	}
}

func ExampleContent() {
	result := mcp.CallToolResult{Content: []mcp.Content{mcp.Text("a dot"), mcp.Image([]byte("GIF"), "image/gif")}}
	data, _ := json.Marshal(result)
	fmt.Println(string(data))
	// Output: {"content":[{"type":"text","text":"a dot"},{"type":"image","data":"R0lG","mimeType":"image/gif"}]}
}

func ExampleMeta() {
	var meta mcp.Meta
	if err := meta.Set("com.example/attempt", 2); err != nil {
		panic(err)
	}
	var attempt int
	fmt.Println(meta.Get("com.example/attempt", &attempt), attempt)
	// Output: true 2
}
