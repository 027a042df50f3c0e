package reply

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

// holds reports whether the lines so far say all that structured content says.
// Servers repeat it as JSON in any layout, or wrap the text, a list of the texts
// or the content blocks in an object of one member.
func (w *writer) holds(structured []byte) bool {
	size := 0
	for _, line := range w.lines {
		size += len(line) + 64 // with what a block adds around it
	}
	if len(w.encoded) == 0 && len(structured) > 6*size { // no escape is longer, so a large value is not parsed for a short text
		return false
	}
	if slices.Contains(w.lines, string(structured)) {
		return true
	}
	said := map[string]bool{canonical(codec.AppendString(nil, strings.Join(w.lines, "\n"))): true}
	for _, line := range w.lines {
		said[canonical(codec.AppendString(nil, line))] = true
		said[canonical([]byte(line))] = true
		if start, end := strings.IndexAny(line, "{["), strings.LastIndexAny(line, "}]"); 0 < start && start < end {
			said[canonical([]byte(line[start:end+1]))] = true // after a heading, or in a code fence
		}
	}
	delete(said, "")
	return w.repeats(structured, said, 3)
}

func (w *writer) repeats(value []byte, said map[string]bool, depth int) bool {
	if said[canonical(value)] {
		return true
	}
	var parts [][]byte
	switch kind := codec.Unquote(codec.Get(value, "type")); {
	case depth == 0:
	case codec.IsArray(value):
		parts = slices.Collect(codec.Elements(value))
	case kind == "image", kind == "audio":
		data := bare(codec.Unquote(codec.Get(value, "data")))
		return data != "" && w.encoded[data]
	default:
		for name, member := range codec.Members(value) {
			if kind != "text" || string(name) != "type" {
				parts = append(parts, member)
			}
		}
		if len(parts) > 1 {
			return false
		}
	}
	return len(parts) > 0 && !slices.ContainsFunc(parts, func(part []byte) bool { return !w.repeats(part, said, depth-1) })
}

// canonical returns one spelling for equal JSON values, and "" for what is not JSON.
// It keeps every digit of an integer, which RFC 8785 does not.
func canonical(value []byte) string {
	if codec.Valid(value, codec.DefaultMaxDepth) != nil {
		return ""
	}
	dec := json.NewDecoder(strings.NewReader(string(value)))
	dec.UseNumber()
	var tree any
	if dec.Decode(&tree) != nil {
		return ""
	}
	out, _ := json.Marshal(normalized(tree)) // what was decoded encodes
	return string(out)
}

// normalized rewrites 1.0 and 1e3 as 1 and 1000, and trims strings.
func normalized(tree any) any {
	switch v := tree.(type) {
	case map[string]any:
		for key, member := range v {
			v[key] = normalized(member)
		}
	case []any:
		for i, element := range v {
			v[i] = normalized(element)
		}
	case string:
		return strings.TrimSpace(v)
	case json.Number:
		if f, err := strconv.ParseFloat(string(v), 64); err == nil && strings.ContainsAny(string(v), ".eE") {
			return f
		}
	}
	return tree
}
