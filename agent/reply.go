package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

const mayHaveRun = "The tool may have run all the same: check before trying again."

// reply turns the result of a call into what the model reads.
func (a *Agent) reply(callID string, r client.Result) *llm.ToolResult {
	w := replyWriter{accepted: a.opts.Media, mediaRoom: a.opts.Limits.MediaBytes}
	if r.Value != nil {
		hasText := false
		for _, c := range r.Value.Content {
			hasText = hasText || c.Type == mcp.ContentText && c.Text != ""
			w.block(c)
		}
		if !hasText && len(r.Value.StructuredContent) > 0 {
			w.lines = append(w.lines, string(r.Value.StructuredContent))
		}
	}
	if r.Err != nil && (len(w.lines) == 0 || r.Outcome != client.ToolError) {
		w.lines = slices.Insert(w.lines, 0, r.Err.Error())
	}

	text := strings.Join(w.lines, "\n")
	if most := a.opts.Limits.ResultBytes; len(text) > most {
		text = fmt.Sprintf("%s\n[cut: the result has %d bytes, over the limit on result bytes (%d)]", prefix(text, most), len(text), most)
	}
	if r.MayHaveRun && (r.Outcome == client.ProtocolError || r.Outcome == client.Canceled) {
		text += "\n" + mayHaveRun
	}
	parts := w.media
	if text != "" || len(parts) == 0 {
		parts = slices.Insert(parts, 0, llm.Text(cmp.Or(text, "[no output]")))
	}
	return &llm.ToolResult{CallID: callID, Parts: parts, IsError: r.Outcome != client.OK}
}

// replyWriter sorts content blocks into text and media. Binary data is never text.
type replyWriter struct {
	lines     []string
	media     []llm.Part
	accepted  []string
	mediaRoom int
}

func (w *replyWriter) block(c mcp.Content) {
	switch {
	case c.Type == mcp.ContentText:
		if c.Text != "" {
			w.lines = append(w.lines, c.Text)
		}
	case c.Type == mcp.ContentImage, c.Type == mcp.ContentAudio:
		w.binary(c.MIMEType, c.Bytes)
	case c.Type == mcp.ContentResource && c.Resource != nil:
		w.note("resource %s", c.Resource.URI)
		if c.Resource.Blob != "" {
			w.binary(c.Resource.MIMEType, c.Resource.Bytes)
		} else {
			w.lines = append(w.lines, c.Resource.Text)
		}
	case c.Type == mcp.ContentResourceLink:
		w.note("link to resource %s", strings.TrimSpace(c.URI+" "+cmp.Or(c.Title, c.Name)+" "+c.Description))
	default:
		w.note("content of type %q left out", c.Type)
	}
}

func (w *replyWriter) binary(mimeType string, decode func() ([]byte, error)) {
	const maxParts = 20
	data, err := decode()
	// Providers refuse a whole request for one mislabelled image.
	if sniffed := http.DetectContentType(data); strings.HasPrefix(sniffed, "image/") {
		mimeType = sniffed
	}
	switch mimeType = strings.ToLower(mimeType); {
	case err != nil || len(data) == 0:
		w.note("%s data left out: it is empty or not base64", mimeType)
	case (strings.HasPrefix(mimeType, "text/") || json.Valid(data)) && utf8.Valid(data):
		w.lines = append(w.lines, string(data))
	case !slices.Contains(w.accepted, mimeType):
		w.note("%d bytes of %s left out: the model does not take this type", len(data), cmp.Or(mimeType, "binary data"))
	case len(data) > w.mediaRoom || len(w.media) == maxParts:
		w.note("%d bytes of %s left out: over the limit on media in one result", len(data), mimeType)
	case strings.HasPrefix(mimeType, "audio/"):
		w.media, w.mediaRoom = append(w.media, llm.Audio(data, mimeType)), w.mediaRoom-len(data)
	default:
		w.media, w.mediaRoom = append(w.media, llm.Image(data, mimeType)), w.mediaRoom-len(data)
	}
}

func (w *replyWriter) note(format string, args ...any) {
	w.lines = append(w.lines, "["+fmt.Sprintf(format, args...)+"]")
}

// prefix returns at most n bytes of s, without splitting a character.
func prefix(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for back := 1; back < utf8.UTFMax && n > 0 && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}
