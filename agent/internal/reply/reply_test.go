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

func draftOf(t *testing.T, result string) Draft {
	var value mcp.CallToolResult
	if err := json.Unmarshal([]byte(result), &value); err != nil {
		t.Fatal(err)
	}
	return Of(client.Result{Outcome: client.OK, Value: &value}, Options{Media: []string{"image/png"}, MediaBytes: 1 << 20})
}

func TestStructuredContentIsShownOnce(t *testing.T) {
	for _, c := range []struct {
		texts      []string
		structured string
		shown      bool
	}{
		{[]string{"2 items"}, `{"items":["quince","pear"]}`, true},
		{[]string{"Found 12"}, `{"a":1,"b":2}`, true},
		{[]string{`{"id":9007199254740992}`}, `{"id":9007199254740993}`, true},
		{[]string{"a"}, `{"result":["a","b"]}`, true},
		{[]string{"{\n \"b\": 1.0,\n \"a\": \"\\u00e9\"\n}"}, `{"a":"é","b":1}`, false},
		{[]string{"Here:\n```json\n{\"a\": 1, \"b\": 2}\n```"}, `{"a":1,"b":2}`, false},
		{[]string{"one\ntwo"}, `{"content":"one\ntwo"}`, false},
		{[]string{"5"}, `{"result":5}`, false},
		{[]string{`{"a": 1}`, "b"}, `{"result":[{"a":1},"b"]}`, false},
		{[]string{"a"}, `{"content":[{"type":"text","text":"a"}]}`, false},
	} {
		value, want := mcp.CallToolResult{StructuredContent: []byte(c.structured)}, strings.Join(c.texts, "\n")
		for _, text := range c.texts {
			value.Content = append(value.Content, mcp.Text(text))
		}
		if c.shown {
			want += "\n" + c.structured
		}
		if got := Of(client.Result{Outcome: client.OK, Value: &value}, Options{}).Text; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestContentForTheUserIsLeftOut(t *testing.T) {
	const private = `{"type":"text","text":"private","annotations":{"audience":["user"]}}`
	for content, want := range map[string]string{
		private: "[the result is meant for the user alone]",
		private + `,{"type":"text","text":"both","annotations":{"audience":["user","assistant"]}}`: "both",
	} {
		if got := draftOf(t, `{"content":[`+content+`]}`).Text; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMediaIsNeverText(t *testing.T) {
	data := mcp.Image([]byte("\x89PNG\r\n\x1a\n"+strings.Repeat("\xff\xfb\xef\x00", 50)), "").Data
	image := `{"type":"image","mimeType":"image/png","data":"` + data + `"}`
	raw := strings.Repeat("AAECAwQF", 10)
	for _, c := range []struct {
		result, want string
		media        int
	}{
		{`{"content":[` + image + `],"structuredContent":{"content":[` + image + `]}}`, "", 1},
		{`{"content":[` + image + `],"structuredContent":{"w":2,"png":"` + strings.ReplaceAll(data, "/", `\/`) + `"}}`, `{"w":2,"png":"[the data of a media block]"}`, 1},
		{`{"content":[],"structuredContent":{"png":"` + data + `"}}`, `{"png":"[208 bytes of image/png left out]"}`, 0},
		{`{"content":[{"type":"text","text":"![](data:image/png;base64,` + data + `)"}]}`, "![](data:image/png;base64,[208 bytes of image/png left out])", 0},
		{`{"content":[{"type":"text","text":"png=` + data + `"}]}`, "png=[208 bytes of image/png left out]", 0},
		{`{"content":[],"structuredContent":["see\n` + data[:76] + `\n` + data[76:152] + `\n` + data[152:228] + `\n` + data[228:] + `\nend"]}`, `["see\n[208 bytes of image/png left out]\nend"]`, 0},
		{`{"content":[{"type":"audio","mimeType":"audio/pcm","data":"` + raw + `"}],"structuredContent":{"pcm":"` + raw + `"}}`,
			"[60 bytes of audio/pcm left out: the model does not take this type]\n" + `{"pcm":"[the data of a media block]"}`, 0},
		{`{"content":[{"type":"text","text":"cursor ` + raw + `"}]}`, "cursor " + raw, 0},
	} {
		if got := draftOf(t, c.result); got.Text != c.want || len(got.media) != c.media {
			t.Errorf("got %q and %d media, want %q", got.Text, len(got.media), c.want)
		}
	}
}

func FuzzOf(f *testing.F) {
	f.Add(`see {"a": 1.0}`, `{"a":1}`)
	f.Add(`iVBORw0KGgo\/\u003d=`, `[{"type":"image"}]`)
	f.Fuzz(func(t *testing.T, text, structured string) {
		if !json.Valid([]byte(structured)) {
			return
		}
		value := &mcp.CallToolResult{Content: []mcp.Content{mcp.Text(text)}, StructuredContent: []byte(structured)}
		if got := Of(client.Result{Outcome: client.OK, Value: value}, Options{}); len(text) < shortestMedia && !strings.HasPrefix(got.Text, text) {
			t.Errorf("got %q", got.Text)
		}
	})
}
