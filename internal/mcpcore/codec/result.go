package codec

import (
	"bytes"

	"github.com/patchbay/patchbay/mcp"
)

// DecodeCallResult decodes a valid JSON object into a zero r, as [Unmarshal]
// would. It handles the common shapes itself, and leaves the rest to Unmarshal.
func DecodeCallResult(object []byte, r *mcp.CallToolResult) error {
	if decodeCommonResult(object, r) {
		return nil
	}
	*r = mcp.CallToolResult{}
	return Unmarshal(object, r)
}

func decodeCommonResult(object []byte, r *mcp.CallToolResult) bool {
	c := cursor{data: object}
	for entered := c.enter('{'); entered && c.more(); {
		name := c.name()
		if string(name) == "content" && r.Content == nil && c.enter('[') {
			for r.Content = []mcp.Content{}; c.more(); {
				r.Content = append(r.Content, mcp.Content{})
				if decodeContent(&c, &r.Content[len(r.Content)-1]) != nil {
					return false
				}
			}
			continue
		}
		switch key, value := string(name), c.value(); {
		case key == "structuredContent":
			r.StructuredContent = bytes.Clone(value)
		case key == "isError" && value[0] == 't' && r.Extra == nil:
			r.IsError = true
		case key == "isError" && value[0] == 'f' && !r.IsError:
			r.Extra = mcp.Fields{"isError": []byte("false")}
		case key == "resultType" && string(value) == `"complete"`:
			r.ResultType = mcp.ResultComplete
		case key == "_meta" && value[0] == '{' && r.Meta == nil:
			r.Meta = DecodeMeta(value)
		default:
			return false
		}
	}
	return true
}

func decodeContent(c *cursor, block *mcp.Content) error {
	start := c.i
	if c.enter('{') && decodeCommonContent(c, block) {
		return nil
	}
	c.i = start
	return block.UnmarshalJSON(c.value())
}

func decodeCommonContent(c *cursor, block *mcp.Content) bool {
	var kind, text, data, mimeType []byte
	for c.more() {
		switch name, value := c.name(), c.value(); {
		case !IsString(value):
			return false
		case string(name) == "type":
			kind = value
		case string(name) == "text":
			text = value
		case string(name) == "data":
			data = value
		case string(name) == "mimeType":
			mimeType = value
		default:
			return false
		}
	}
	switch string(kind) {
	case `"text"`:
		block.Type = mcp.ContentText
	case `"image"`:
		block.Type = mcp.ContentImage
	case `"audio"`:
		block.Type = mcp.ContentAudio
	default:
		return false
	}
	block.Text, block.Data, block.MIMEType = Unquote(text), Unquote(data), Unquote(mimeType)
	return true
}

// DecodeMeta copies the members of a valid object.
func DecodeMeta(object []byte) mcp.Meta {
	meta := mcp.Meta{}
	for name, value := range Members(object) {
		key := mcp.MetaServerInfo // in nearly every result, so not worth a copy
		if string(name) != key {
			key = validUTF8(string(name))
		}
		meta[key] = bytes.Clone(value)
	}
	return meta
}

// AppendContent appends blocks as a JSON array, as [Marshal] would.
func AppendContent(dst []byte, blocks []mcp.Content) ([]byte, error) {
	dst = append(dst, '[')
	for i := range blocks {
		dst = AppendComma(dst)
		switch c := &blocks[i]; {
		case c.Type == mcp.ContentText && c.Data == "" && c.MIMEType == "" && isBare(c):
			dst = append(AppendString(append(dst, `{"type":"text","text":`...), c.Text), '}')
		case (c.Type == mcp.ContentImage || c.Type == mcp.ContentAudio) && c.Text == "" && isBare(c):
			dst = AppendString(append(dst, `{"type":`...), string(c.Type))
			dst = AppendString(append(dst, `,"mimeType":`...), c.MIMEType)
			dst = append(AppendString(append(dst, `,"data":`...), c.Data), '}')
		default:
			raw, err := c.MarshalJSON()
			if err != nil {
				return nil, err
			}
			dst = AppendRaw(dst, raw)
		}
	}
	return append(dst, ']'), nil
}

// isBare reports whether c has nothing but a type, text, data and a MIME type.
func isBare(c *mcp.Content) bool {
	return c.Annotations == nil && c.Meta == nil && c.Extra == nil && c.Resource == nil &&
		c.URI == "" && c.Name == "" && c.Title == "" && c.Description == "" && c.Size == nil && c.Icons == nil &&
		c.ID == "" && c.Input == nil && c.ToolUseID == "" && c.Content == nil && c.StructuredContent == nil && !c.IsError
}
