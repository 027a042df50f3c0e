package reply

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

func TestReply(t *testing.T) {
	png := []byte("\x89PNG\r\n\x1a\n")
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
		{client.Result{Outcome: client.ProtocolError, Err: client.ErrDisconnected, MayHaveRun: true}, client.ErrDisconnected.Error() + "\n" + state.MayHaveRun, 0},
	} {
		draft := Of(c.result, Options{Media: []string{"image/png"}, MediaBytes: 10})
		draft.Cut(100)
		got := draft.To("1")
		if got.Text() != c.want || len(got.Parts) != 1+c.media || got.IsError != (c.result.Outcome != client.OK) {
			t.Errorf("got %q in %d parts, want %q", got.Text(), len(got.Parts), c.want)
		}
	}
}
