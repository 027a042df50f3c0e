package search

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay/patchbay/internal/rank"
	"github.com/patchbay/patchbay/mcp"
)

// ToolDocument describes a tool of the named server for searching. The Detail
// is the names, descriptions and choices of its parameters.
func ToolDocument(id, server string, t mcp.Tool) Document {
	title := t.Title
	if title == "" && t.Annotations != nil {
		title = t.Annotations.Title
	}
	return Document{ID: id, Name: t.Name, Title: title, Group: server, Description: t.Description, Detail: schemaText(t.InputSchema)}
}

// schemaText returns the words that people wrote in a schema, up to the first
// fault if it is malformed.
func schemaText(schema []byte) string {
	in := jsontext.NewDecoder(bytes.NewBuffer(schema), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	var text strings.Builder
	var within []string // for each open object or array, the key that it is the value of
	var key string
	for text.Len() < rank.MaxFieldBytes {
		container, position := in.StackIndex(in.StackDepth())
		tok, err := in.ReadToken()
		if err != nil {
			break
		}
		keep := false
		switch kind := tok.Kind(); {
		case kind == '{' || kind == '[':
			within, key = append(within, key), ""
		case kind == '}' || kind == ']':
			within, key = within[:len(within)-1], ""
		case kind != '"':
		case container == '{' && position%2 == 0:
			key = tok.String()
			keep = within[len(within)-1] == "properties"
		case container == '{':
			keep = key == "description"
		case container == '[':
			keep = within[len(within)-1] == "enum"
		}
		if keep {
			text.WriteString(tok.String())
			text.WriteByte(' ')
		}
	}
	return strings.TrimSpace(text.String())
}
