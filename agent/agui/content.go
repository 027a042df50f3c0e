package agui

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

func userContent(m llm.Message) content {
	if !slices.ContainsFunc(m.Parts, func(p llm.Part) bool { return p.Data != nil }) {
		return text(m.Text())
	}
	var all parts
	for _, p := range m.Parts {
		if p.Data != nil {
			all = append(all, mediaPart(base64.StdEncoding.EncodeToString(p.Data), p.MIMEType, p.Name))
		} else if p.Text != "" {
			all = append(all, part{Type: "text", Text: p.Text})
		}
	}
	return all
}

// resultContent returns a tool's result for a person, with its images and sounds.
func resultContent(r client.Result) content {
	words, all := r.Text(), parts(nil)
	if r.Value != nil {
		for _, c := range r.Value.Content {
			switch {
			case c.Data != "":
				all = append(all, mediaPart(c.Data, c.MIMEType, ""))
			case c.Resource != nil && c.Resource.Blob != "":
				all = append(all, mediaPart(c.Resource.Blob, c.Resource.MIMEType, c.Resource.URI))
			case c.Type == mcp.ContentResourceLink:
				words = strings.TrimSpace(words + "\n" + c.URI)
			}
		}
	}
	switch {
	case all == nil:
		return text(words)
	case words == "":
		return all
	}
	return slices.Insert(all, 0, part{Type: "text", Text: words})
}

func outcomeOf(r client.Result) string {
	if errors.Is(r.Err, client.ErrRefused) {
		return "refused"
	}
	return r.Outcome.String()
}

func mediaPart(encoded, mimeType, name string) part {
	kind, _, _ := strings.Cut(mimeType, "/")
	if kind != "image" && kind != "audio" {
		kind = "document"
	}
	return part{Type: kind, Source: source{Type: "data", Value: encoded, MIMEType: mimeType}, Metadata: metadata{Filename: name}}
}
