package codec

import (
	"bytes"

	"github.com/patchbay/patchbay/mcp"
)

// DecodeTool decodes a valid JSON object into a zero t, as [Unmarshal] would. It
// handles the common shapes itself, and leaves the rest to Unmarshal.
func DecodeTool(object []byte, t *mcp.Tool) error {
	if decodeCommonTool(object, t) {
		return nil
	}
	*t = mcp.Tool{}
	return Unmarshal(object, t)
}

func decodeCommonTool(object []byte, t *mcp.Tool) bool {
	for name, value := range Members(object) {
		switch key := string(name); {
		case key == "name" && IsString(value):
			t.Name = Unquote(value)
		case key == "title" && IsString(value):
			t.Title = Unquote(value)
		case key == "description" && IsString(value):
			t.Description = Unquote(value)
		case key == "inputSchema" && value[0] == '{':
			t.InputSchema = bytes.Clone(value)
		case key == "outputSchema" && value[0] == '{':
			t.OutputSchema = bytes.Clone(value)
		case key == "annotations" && value[0] == '{' && t.Annotations == nil:
			t.Annotations = new(mcp.ToolAnnotations)
			if !decodeCommonHints(value, t.Annotations) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

func decodeCommonHints(object []byte, a *mcp.ToolAnnotations) bool {
	for name, value := range Members(object) {
		flag := value[0] == 't' || value[0] == 'f'
		switch key := string(name); {
		case key == "title" && IsString(value):
			a.Title = Unquote(value)
		case key == "readOnlyHint" && flag:
			a.ReadOnlyHint = new(value[0] == 't')
		case key == "destructiveHint" && flag:
			a.DestructiveHint = new(value[0] == 't')
		case key == "idempotentHint" && flag:
			a.IdempotentHint = new(value[0] == 't')
		case key == "openWorldHint" && flag:
			a.OpenWorldHint = new(value[0] == 't')
		default:
			return false
		}
	}
	return true
}
