// Package adapt turns what a server's author wrote, in the terms of the newest
// revision, into what an older one can carry. It never changes its arguments.
package adapt

import (
	"encoding/json"
	"slices"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
)

// display clears those parts of a definition that rev does not have.
func display(rev *revision.Revision, title *string, icons *[]mcp.Icon, meta *mcp.Meta) {
	if !rev.Titles {
		*title, *meta = "", nil
	}
	if !rev.Icons {
		*icons = nil
	}
}

// Implementation adapts a server's description of itself.
func Implementation(rev *revision.Revision, info mcp.Implementation) mcp.Implementation {
	display(rev, &info.Title, &info.Icons, new(mcp.Meta))
	if !rev.Icons {
		info.Description, info.WebsiteURL = "", ""
	}
	return info
}

// Capabilities adapts a server's capabilities. Tasks may be declared in either
// form, and come out in the one that rev has.
func Capabilities(rev *revision.Revision, caps mcp.ServerCapabilities) mcp.ServerCapabilities {
	tasks := HasTasks(&caps)
	extensions := mcp.Fields{}
	for name, settings := range caps.Extensions {
		if name != mcp.ExtensionTasks {
			extensions[name] = settings
		}
	}
	caps.Tasks, caps.Extensions = nil, nil
	switch empty := json.RawMessage("{}"); {
	case tasks && rev.CoreTasks:
		caps.Tasks = mcp.Fields{"list": empty, "cancel": empty, "requests": json.RawMessage(`{"tools":{"call":{}}}`)}
	case tasks && rev.TaskExtension:
		extensions[mcp.ExtensionTasks] = empty
	}
	if len(extensions) > 0 {
		caps.Extensions = extensions
	}
	if !rev.Completions {
		caps.Completions = nil
	}
	return caps
}

// HasTasks reports whether caps declares tasks, in either form.
func HasTasks(caps *mcp.ServerCapabilities) bool {
	return caps.Tasks != nil || caps.Extensions[mcp.ExtensionTasks] != nil
}

// Tool adapts the definition of a tool.
func Tool(rev *revision.Revision, t mcp.Tool) mcp.Tool {
	display(rev, &t.Title, &t.Icons, &t.Meta)
	if !rev.Hints {
		t.Annotations = nil
	}
	if !rev.CoreTasks {
		t.Execution = nil
	}
	if !rev.StructuredOutput || !rev.AnyStructured && !IsObjectSchema(t.OutputSchema) {
		t.OutputSchema = nil
	}
	if !rev.AnyProperty {
		t.InputSchema, t.OutputSchema = spellOut(t.InputSchema), spellOut(t.OutputSchema)
	}
	return t
}

// IsObjectSchema reports whether a schema has the type "object" and no other.
func IsObjectSchema(schema []byte) bool {
	return codec.Unquote(codec.Get(schema, "type")) == "object"
}

// spellOut replaces properties that are true or false with objects of the same
// meaning.
func spellOut(schema []byte) []byte {
	if !codec.IsObject(codec.Get(schema, "properties")) {
		return schema
	}
	return replace(schema, "properties", func(properties []byte) []byte {
		return rewrite(properties, func(_ string, property []byte) []byte {
			switch string(property) {
			case "true":
				return []byte("{}")
			case "false":
				return []byte(`{"not":{}}`)
			}
			return property
		})
	})
}

// rewrite returns a valid object with each value passed through edit, in the same
// order. A member for which edit returns nil is left out.
func rewrite(object []byte, edit func(name string, value []byte) []byte) []byte {
	out := []byte{'{'}
	for name, value := range codec.Members(object) {
		if value = edit(string(name), value); value != nil {
			out = append(append(codec.AppendString(codec.AppendComma(out), string(name)), ':'), value...)
		}
	}
	return append(out, '}')
}

// replace is rewrite for one member.
func replace(object []byte, member string, edit func(value []byte) []byte) []byte {
	return rewrite(object, func(name string, value []byte) []byte {
		if name == member {
			return edit(value)
		}
		return value
	})
}

// Resource adapts the definition of a resource.
func Resource(rev *revision.Revision, r mcp.Resource) mcp.Resource {
	display(rev, &r.Title, &r.Icons, &r.Meta)
	return r
}

// Template adapts the definition of a resource template.
func Template(rev *revision.Revision, t mcp.ResourceTemplate) mcp.ResourceTemplate {
	display(rev, &t.Title, &t.Icons, &t.Meta)
	return t
}

// Prompt adapts the definition of a prompt.
func Prompt(rev *revision.Revision, p mcp.Prompt) mcp.Prompt {
	display(rev, &p.Title, &p.Icons, &p.Meta)
	if !rev.Titles {
		p.Arguments = slices.Clone(p.Arguments)
		for i := range p.Arguments {
			p.Arguments[i].Title = ""
		}
	}
	return p
}
