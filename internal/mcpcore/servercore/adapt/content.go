package adapt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
)

// fits reports whether rev can carry a block. A kind that no revision defines
// is passed on, since only the client can know whether it understands it.
func fits(rev *revision.Revision, block *mcp.Content) bool {
	switch block.Type {
	case mcp.ContentAudio:
		return rev.Audio
	case mcp.ContentResourceLink:
		return rev.ResourceLinks
	}
	return true
}

// Block adapts one block. Audio becomes an embedded resource, and a link text.
func Block(rev *revision.Revision, block mcp.Content) mcp.Content {
	if fits(rev, &block) {
		return block
	}
	out := mcp.Content{Annotations: block.Annotations}
	if block.Type == mcp.ContentAudio {
		out.Type = mcp.ContentResource
		out.Resource = &mcp.ResourceContents{URI: "audio:attachment", MIMEType: block.MIMEType, Blob: block.Data}
		return out
	}
	out.Type = mcp.ContentText
	out.Text = strings.TrimSpace(cmp.Or(block.Title, block.Name) + " <" + block.URI + "> " + block.Description)
	return out
}

// ToolResult adapts the result of a tool. It returns r itself if that fits.
func ToolResult(rev *revision.Revision, r *mcp.CallToolResult) *mcp.CallToolResult {
	whole := r.StructuredContent == nil || rev.AnyStructured || rev.StructuredOutput && codec.IsObject(r.StructuredContent)
	plain := true
	for i := range r.Content {
		plain = plain && fits(rev, &r.Content[i])
	}
	if whole && plain {
		return r
	}
	out := *r
	out.Content = slices.Clone(r.Content)
	for i, block := range out.Content {
		out.Content[i] = Block(rev, block)
	}
	if !whole {
		out.StructuredContent = nil
		if !slices.ContainsFunc(out.Content, func(b mcp.Content) bool { return b.Type == mcp.ContentText }) {
			out.Content = append(out.Content, mcp.Text(string(r.StructuredContent)))
		}
	}
	return &out
}
