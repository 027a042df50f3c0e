// Package reply turns the result of a tool call into what a model reads.
package reply

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/clip"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// Options say what a model takes besides text.
type Options struct {
	Media      []string // MIME types
	MediaBytes int
	// Server, if set, is named with each link, so that the model can follow it.
	Server string
}

// A Draft is a reply whose Text may yet be changed.
type Draft struct {
	Text string

	media           []llm.Part
	failed, unknown bool
}

// Of returns the whole reply to a call.
func Of(r client.Result, opts Options) Draft {
	w := writer{Options: opts}
	if r.Value != nil {
		w.result(r.Value)
	}
	if r.Err != nil && (len(w.lines) == 0 || r.Outcome != client.ToolError) {
		w.lines = slices.Insert(w.lines, 0, r.Err.Error())
	}
	return Draft{
		Text: w.withoutBase64(strings.Join(w.lines, "\n")), media: w.media, failed: r.Outcome != client.OK,
		unknown: r.MayHaveRun && (r.Outcome == client.ProtocolError || r.Outcome == client.Canceled),
	}
}

// Cut drops the text beyond most bytes, and says so.
func (d *Draft) Cut(most int) {
	if len(d.Text) > most {
		d.Text = fmt.Sprintf("%s\n[cut: the result has %d bytes, over the limit on result bytes (%d)]", clip.Prefix(d.Text, most), len(d.Text), most)
	}
}

// To returns the reply to the call with the given ID.
func (d Draft) To(callID string) *llm.ToolResult {
	if d.unknown {
		d.Text += "\n" + state.MayHaveRun
	}
	parts := d.media
	if d.Text != "" || len(parts) == 0 {
		parts = slices.Insert(parts, 0, llm.Text(cmp.Or(d.Text, "[no output]")))
	}
	return &llm.ToolResult{CallID: callID, Parts: parts, IsError: d.failed}
}

// A writer sorts content blocks into text and media. Binary data is never text.
type writer struct {
	Options
	lines   []string
	media   []llm.Part
	encoded map[string]bool // the Base64 of the media that has been dealt with, unpadded
}

func (w *writer) result(v *mcp.CallToolResult) {
	withheld := false
	for _, c := range v.Content {
		if a := c.Annotations; a != nil && len(a.Audience) > 0 && !slices.Contains(a.Audience, mcp.RoleAssistant) {
			withheld = true
			if w.seen(c.Data); c.Resource != nil {
				w.seen(c.Resource.Blob)
			}
		} else {
			w.block(c)
		}
	}
	if structured := v.StructuredContent; !codec.IsNull(structured) && !w.holds(structured) {
		w.lines = append(w.lines, string(structured))
	}
	if withheld && len(w.lines)+len(w.media) == 0 {
		w.lines = append(w.lines, note("the result is meant for the user alone"))
	}
}

func (w *writer) block(c mcp.Content) {
	var line string
	switch {
	case c.Type == mcp.ContentText:
		line = c.Text
	case c.Type == mcp.ContentImage, c.Type == mcp.ContentAudio:
		line = w.binary(c.MIMEType, c.Data)
	case c.Type == mcp.ContentResource && c.Resource != nil:
		w.lines = append(w.lines, note("resource %s", c.Resource.URI))
		if c.Resource.Blob != "" {
			line = w.binary(c.Resource.MIMEType, c.Resource.Blob)
		} else {
			w.lines = append(w.lines, c.Resource.Text)
		}
	case c.Type == mcp.ContentResourceLink:
		link := strings.TrimSpace(c.URI + " " + cmp.Or(c.Title, c.Name) + " " + c.Description)
		if w.Server != "" {
			link += fmt.Sprintf(", on server %q", w.Server)
		}
		line = note("link to resource %s", link)
	default:
		line = note("content of type %q left out", c.Type)
	}
	if line != "" {
		w.lines = append(w.lines, line)
	}
}

// binary adds Base64 data to the media, or returns the text that stands for it.
func (w *writer) binary(mimeType, encoded string) string {
	const maxParts = 20
	data, err := mcp.Content{Data: encoded}.Bytes()
	// Providers refuse a whole request for one mislabelled image.
	if sniffed := http.DetectContentType(data); strings.HasPrefix(sniffed, "image/") {
		mimeType = sniffed
	}
	w.seen(encoded)
	var part llm.Part
	switch mimeType = strings.ToLower(mimeType); {
	case err != nil || len(data) == 0:
		return note("%s data left out: it is empty or not base64", mimeType)
	case (strings.HasPrefix(mimeType, "text/") || json.Valid(data)) && utf8.Valid(data):
		return string(data)
	case !slices.Contains(w.Media, mimeType):
		return note("%d bytes of %s left out: the model does not take this type", len(data), cmp.Or(mimeType, "binary data"))
	case len(data) > w.MediaBytes || len(w.media) == maxParts:
		return note("%d bytes of %s left out: over the limit on media in one result", len(data), mimeType)
	case strings.HasPrefix(mimeType, "audio/"):
		part = llm.Audio(data, mimeType)
	case mimeType == "application/pdf":
		part = llm.Document(data, mimeType, "")
	default:
		part = llm.Image(data, mimeType)
	}
	w.media, w.MediaBytes = append(w.media, part), w.MediaBytes-len(data)
	return ""
}

func note(format string, args ...any) string { return "[" + fmt.Sprintf(format, args...) + "]" }
