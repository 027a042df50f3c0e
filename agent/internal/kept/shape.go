package kept

import (
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/internal/clip"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

// shape says what kind of text a result is, in about room bytes.
func shape(text string, room int) string {
	outlineOf := func(text string) string {
		if text = strings.TrimSpace(text); !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
			return "" // before a large text is copied
		}
		value := []byte(text)
		if codec.Valid(value, codec.DefaultMaxDepth) != nil {
			return ""
		}
		return clip.Prefix(outline(value, 4), room)
	}
	if whole := outlineOf(text); whole != "" {
		return "JSON of the shape " + whole
	}
	text = strings.TrimRight(text, "\n")
	lines := fmt.Sprintf("text of %d lines", strings.Count(text, "\n")+1)
	if last := outlineOf(text[strings.LastIndexByte(text, '\n')+1:]); last != "" {
		return lines + ", the last being JSON of the shape " + last
	}
	return lines
}

// outline describes a value by its first members and its first element.
func outline(value []byte, depth int) string {
	const mostMembers = 16
	switch {
	case codec.IsString(value):
		return "string"
	case codec.IsNull(value):
		return "null"
	case value[0] == 't', value[0] == 'f':
		return "boolean"
	case !codec.IsObject(value) && !codec.IsArray(value):
		return "number"
	case depth == 0:
		return "…"
	case codec.IsArray(value):
		count, first := 0, ""
		for element := range codec.Elements(value) {
			if count++; count == 1 {
				first = " × " + outline(element, depth-1)
			}
		}
		return fmt.Sprintf("[%d%s]", count, first)
	}
	var members []string
	count := 0
	for name, member := range codec.Members(value) {
		if count++; count <= mostMembers {
			members = append(members, clip.Prefix(string(name), 40)+": "+outline(member, depth-1))
		}
	}
	if count > mostMembers {
		members = append(members, fmt.Sprintf("and %d more", count-mostMembers))
	}
	return "{" + strings.Join(members, ", ") + "}"
}
