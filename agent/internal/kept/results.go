package kept

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/patchbay/patchbay/agent/internal/reply"
	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/agent/internal/tool"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/clip"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/store"
)

// The names of the tools.
const (
	ReadResult   = "read_result"
	SearchResult = "search_result"
)

// Results keeps the results of one conversation.
type Results struct {
	Shelf Shelf
	// ShownBytes is the most that a reply may hold, and KeptBytes the most of a
	// result that is kept.
	ShownBytes, KeptBytes int
}

// page is how much of a result one reply shows. It stays well below the limit,
// since a model reads several.
func (r Results) page() int { return max(min(r.ShownBytes/2, 16<<10), 512) }

// Keep shelves the text of a reply that is over most bytes, records it in m, and
// leaves in its place its beginning, size and shape.
func (r Results) Keep(ctx context.Context, m *state.Memory, callID string, d *reply.Draft, most int) error {
	text, name, whole := d.Text, rand.Text(), "It is kept whole."
	shelved := text
	if len(text) > r.KeptBytes {
		shelved = strings.Clone(clip.Prefix(text, r.KeptBytes))
		whole = fmt.Sprintf("Only its start is kept: the rest is over the limit on kept bytes (%d).", r.KeptBytes)
	}
	if err := r.Shelf.Put(ctx, name, shelved); err != nil {
		return err
	}
	names := map[string]string{}
	maps.Copy(names, m.Kept)
	names[callID], m.Kept = name, names

	start := clip.Prefix(text, min(r.page(), most)/2)
	d.Text = fmt.Sprintf("%s\n[cut: the result has %d bytes, over the limit on result bytes (%d). %s It is %s. "+
		"With the id %q, use %s to find something in it, or %s to read on from offset %d.]",
		start, len(text), most, whole, shape(text, min(r.page()/2, 600)), callID, SearchResult, ReadResult, len(start))
	return nil
}

// Tools returns read_result and search_result, for the results that names has.
func (r Results) Tools(names map[string]string) []tool.Tool {
	const id = `"id":{"type":"string","description":"The id of the tool call that gave the result"}`
	define := func(name, description, schema string, answer func(text string, offset int, query string) (string, error)) tool.Tool {
		d := tool.Define(name, description, json.RawMessage(schema))
		d.Quiet, d.Paged = true, true
		return tool.New(d, func(ctx context.Context, c *tool.Call) client.Result {
			var args struct {
				ID     string  `json:"id"`
				Offset float64 `json:"offset"` // which JSON may write as 1e3
				Query  string  `json:"query"`
			}
			if err := codec.Unmarshal(c.Arguments, &args); err != nil {
				return tool.Text("", err)
			}
			text, err := r.get(ctx, names, args.ID)
			if err != nil {
				return tool.Text("", err)
			}
			if args.Offset >= float64(len(text)) {
				return tool.Text("", fmt.Errorf("the offset is past the end: %d bytes are kept", len(text)))
			}
			return tool.Text(answer(text, len(clip.Prefix(text, int(args.Offset))), args.Query))
		})
	}
	return []tool.Tool{
		define(ReadResult, "Read a part of a tool result that was cut.",
			`{"type":"object","properties":{`+id+`,"offset":{"type":"integer","minimum":0,"description":"Where to start, in bytes"}},"required":["id"]}`, r.read),
		define(SearchResult, "Find text in a tool result that was cut. Returns the lines or JSON objects that have it.",
			`{"type":"object","properties":{`+id+`,"query":{"type":"string","maxLength":200,"description":"The text to find, or a few words of one record. Not a pattern"},`+
				`"offset":{"type":"integer","minimum":0,"description":"Where to start, to get further matches"}},"required":["id","query"]}`, r.search),
	}
}

func (r Results) get(ctx context.Context, names map[string]string, id string) (string, error) {
	if names[id] == "" {
		return "", fmt.Errorf("no result is kept under the id %q: use the id that the cut result names", id)
	}
	text, err := r.Shelf.Get(ctx, names[id])
	switch {
	case errors.Is(err, store.ErrNotFound):
		return "", errors.New("the result is no longer kept")
	case err != nil:
		return "", fmt.Errorf("the result cannot be read: %w", err)
	}
	return text, nil
}

func (r Results) read(text string, offset int, _ string) (string, error) {
	page := clip.Prefix(text[offset:], r.page())
	if end := offset + len(page); end < len(text) {
		return fmt.Sprintf("%s\n[of %d bytes; read on from offset %d]", page, len(text), end), nil
	}
	return page + "\n[the end]", nil
}
