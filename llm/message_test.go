package llm_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/patchbay/patchbay/llm"
)

func TestSavedMessagesKeepTheirFormat(t *testing.T) {
	want := []llm.Message{
		{Role: llm.RoleUser, Parts: []llm.Part{llm.Text("What is this?"), llm.Image([]byte("png"), "image/png"), llm.Audio([]byte("wav"), "audio/wav")}},
		{Role: llm.RoleAssistant, Parts: []llm.Part{
			{Type: llm.PartReasoning, Reasoning: &llm.Reasoning{Provider: "p", Data: json.RawMessage(`{"n":9007199254740993}`)}},
			llm.ToolCall{ID: "1", Name: "look", Arguments: `{"cut`}.Part(),
		}},
		{Role: llm.RoleTool, Parts: []llm.Part{llm.ToolResult{CallID: "1", Parts: []llm.Part{llm.Text("no")}, IsError: true}.Part()}},
	}
	file, err := os.ReadFile("testdata/messages.json")
	if err != nil {
		t.Fatal(err)
	}
	var got []llm.Message
	if err := json.Unmarshal(file, &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	var compact bytes.Buffer
	written, err := json.Marshal(want)
	if err := errors.Join(err, json.Compact(&compact, file)); err != nil || string(written) != compact.String() {
		t.Errorf("wrote %s, %v", written, err)
	}
}

func TestInput(t *testing.T) {
	for arguments, want := range map[string]string{
		"": "{}", " null\n": "{}", ` {"a":1} `: `{"a":1}`,
		`{"a":`: "", `{}{}`: "", `[1]`: "", `"text"`: "",
	} {
		got, err := llm.ToolCall{Arguments: arguments}.Input()
		if string(got) != want || errors.Is(err, llm.ErrBadArguments) != (want == "") {
			t.Errorf("%q: got %s, %v", arguments, got, err)
		}
	}
}
