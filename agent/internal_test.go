package agent

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

const nullSchema = `{"required":["must"],"$defs":{"P":{"properties":{"x":{"type":"integer"},"kid":{"$ref":"#/$defs/P"}},"type":"object"},"L":{"$ref":"#/$defs/L"}},
	"allOf":[{"properties":{"both":{"type":"string"}}}],"properties":{
	"must":{"type":"string"},"opt":{"type":"string"},"enum":{"enum":["a"]},"ref":{"$ref":"#/$defs/P"},"same":{"$ref":"#/allOf/0/properties/both"},
	"listed":{"type":["string","null"]},"union":{"anyOf":[{"$ref":"#/$defs/P"},{"type":"null"}]},"free":{},"loop":{"$ref":"#/$defs/L"},
	"list":{"type":"array","items":{"$ref":"#/$defs/P"}},"pair":{"prefixItems":[{},{"$ref":"#/$defs/P"}]},"map":{"additionalProperties":{"type":"string"}}}}`

func TestDropNulls(t *testing.T) {
	for args, want := range map[string]string{
		`{"opt":null,"enum":null,"ref":null,"both":null,"same":null,"n":9007199254740993}`: `{"n":9007199254740993}`,
		`{"must":null,"listed":null,"union":null,"free":null,"loop":null,"unknown":null}`:  "",
		`{"opt":"null","free":{"x":null}}`:                                                 "",
		`{"union":{"x":null,"kid":{"x":1e400,"kid":null}}}`:                                `{"union":{"kid":{"x":1e400}}}`,
		`{"list":[{"x":null},null],"pair":[{"x":null},{"x":null}],"map":{"a":null}}`:       `{"list":[{},null],"pair":[{"x":null},{}],"map":{}}`,
	} {
		if want == "" {
			want = args
		}
		if got := dropNulls([]byte(args), []byte(nullSchema)); string(got) != want {
			t.Errorf("%s became %s, want %s", args, got, want)
		}
	}
}

func FuzzDropNulls(f *testing.F) {
	f.Add(`{"list":[{"x":null}],"opt":null}`, nullSchema)
	f.Add(`{"a":{"a":null}}`, `{"anyOf":[{"$ref":"#"},{"$ref":"#"},{"$ref":"#"}],"properties":{"a":{"$ref":"#"}}}`)
	f.Fuzz(func(t *testing.T, args, schema string) {
		if codec.Valid([]byte(args), 64) != nil || codec.Valid([]byte(schema), 64) != nil {
			return
		}
		if got := dropNulls([]byte(args), []byte(schema)); !json.Valid(got) {
			t.Errorf("got %s", got)
		}
	})
}

func history(t *rapid.T) (messages []llm.Message) {
	text := func() string { return strings.Repeat("é", rapid.IntRange(1, 2000).Draw(t, "size")) }
	for turn := range rapid.IntRange(1, 4).Draw(t, "turns") {
		messages = append(messages, llm.User(fmt.Sprint("question ", turn)))
		for step := range rapid.IntRange(0, 12).Draw(t, "steps") {
			calls, replies := llm.Message{Role: llm.RoleAssistant}, llm.Message{Role: llm.RoleTool}
			for i := range rapid.IntRange(1, 3).Draw(t, "calls") {
				id := fmt.Sprint(turn, step, i)
				calls.Parts = append(calls.Parts, llm.ToolCall{ID: id, Name: "t", Arguments: "{}"}.Part())
				replies.Parts = append(replies.Parts, llm.ToolResult{CallID: id, Parts: []llm.Part{llm.Text(text())}}.Part())
			}
			messages = append(messages, calls, replies)
		}
	}
	return messages
}

func TestTrimFitsAndStaysValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		messages, budget := history(t), rapid.IntRange(200, 20_000).Draw(t, "budget")
		before := tokens(messages...)
		kept, ok := trim(messages, budget)
		if err := (&Conversation{Messages: kept}).Validate(); !ok || err != nil || tokens(kept...) > budget || kept[0].Role != llm.RoleUser {
			t.Fatalf("ok %v, %d tokens, %v", ok, tokens(kept...), err)
		}
		if tokens(messages...) != before {
			t.Fatal("the history was changed")
		}
		for _, role := range []llm.Role{llm.RoleUser, llm.RoleAssistant} {
			for _, m := range slices.Backward(messages) {
				if m.Role == role && !slices.ContainsFunc(kept, func(k llm.Message) bool { return reflect.DeepEqual(k, m) }) {
					t.Fatalf("the latest %s message is gone", role)
				}
				if m.Role != llm.RoleTool && (m.Role == role || m.Role == llm.RoleUser) {
					break
				}
			}
		}
	})
}

func TestTrimMovesItsCutRarely(t *testing.T) {
	var messages []llm.Message
	starts := map[string]bool{}
	for i := range 400 {
		messages = append(messages, llm.User(fmt.Sprintf("question %03d", i)))
		kept, _ := trim(messages, 2000)
		starts[kept[0].Text()] = true
		messages = append(messages, llm.Assistant("an answer"))
	}
	if len(starts) < 2 || len(starts) > 20 {
		t.Errorf("400 requests began in %d ways", len(starts))
	}
}

func TestReply(t *testing.T) {
	png := []byte("\x89PNG\r\n\x1a\n")
	a := &Agent{opts: Options{Media: []string{"image/png"}, Limits: Limits{ResultBytes: 100, MediaBytes: 10}}}
	ok := func(content ...mcp.Content) client.Result {
		return client.Result{Outcome: client.OK, Value: &mcp.CallToolResult{Content: content}}
	}
	structured := ok()
	structured.Value.StructuredContent = json.RawMessage(`{"n":1}`)
	for _, c := range []struct {
		result client.Result
		want   string
		media  int
	}{
		{ok(), "[no output]", 0},
		{structured, `{"n":1}`, 0},
		{ok(mcp.Text(strings.Repeat("x", 100))), strings.Repeat("x", 100), 0},
		{ok(mcp.Text(strings.Repeat("日", 1000))), strings.Repeat("日", 33) + "\n[cut: the result has 3000 bytes, over the limit on result bytes (100)]", 0},
		{ok(mcp.Image(png, "image/jpeg"), mcp.Image(png, "image/png")), "[8 bytes of image/png left out: over the limit on media in one result]", 1},
		{ok(mcp.Audio([]byte{0, 1}, "audio/wav")), "[2 bytes of audio/wav left out: the model does not take this type]", 0},
		{ok(mcp.Content{Type: mcp.ContentImage, MIMEType: "image/png", Data: "!"}), "[image/png data left out: it is empty or not base64]", 0},
		{ok(mcp.Content{Type: mcp.ContentResource, Resource: &mcp.ResourceContents{URI: "a:b", MIMEType: "text/csv", Blob: "YSxi"}}), "[resource a:b]\na,b", 0},
		{ok(mcp.Content{Type: mcp.ContentResourceLink, URI: "a:b", Name: "b"}, mcp.Content{Type: "video"}), "[link to resource a:b b]\n[content of type \"video\" left out]", 0},
		{client.Result{Outcome: client.ProtocolError, Err: client.ErrDisconnected, MayHaveRun: true}, client.ErrDisconnected.Error() + "\n" + mayHaveRun, 0},
	} {
		got := a.reply("1", c.result)
		if got.Text() != c.want || len(got.Parts) != 1+c.media || got.IsError != (c.result.Outcome != client.OK) {
			t.Errorf("got %q in %d parts, want %q", got.Text(), len(got.Parts), c.want)
		}
	}
}

func TestInstructionsShareTheirRoom(t *testing.T) {
	server := func(name, text string) session.Status {
		return session.Status{Name: name, Info: client.Info{Instructions: text}}
	}
	got := instructions([]session.Status{server("long", strings.Repeat("§", 500)), server("mute", ""), server("short", "0123456789")}, 100)
	if strings.Count(got, "§") != 45 || !strings.Contains(got, "0123456789") || !strings.Contains(got, "limit on instruction bytes") || strings.Contains(got, "mute") {
		t.Errorf("got %s", got)
	}
}
