// Package skillfile reads the files of skills: it makes a server's entries from a
// folder, and checks what a client reads against an entry.
package skillfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// Main is the name of the file that makes a folder a skill.
const Main = "SKILL.md"

// frontmatterBytes bounds the YAML, and the JSON that its aliases expand to.
const frontmatterBytes = 64 << 10

var (
	fenced      = regexp.MustCompile(`(?s)^\x{FEFF}?(---[ \t]*\r?\n.*?\n)---[ \t]*(\r?\n|$)`)
	errTooLarge = &mcp.LimitError{Limit: "a skill's frontmatter in bytes", Max: frontmatterBytes}
)

// frontmatter returns the YAML at the start of a SKILL.md as a JSON object.
func frontmatter(file []byte) ([]byte, error) {
	m := fenced.FindSubmatch(file[:min(len(file), frontmatterBytes)])
	switch {
	case m == nil && len(file) > frontmatterBytes && bytes.Contains(file[:8], []byte("---")):
		return nil, errTooLarge
	case m == nil:
		return nil, errors.New("it does not begin with YAML between two lines of ---, in UTF-8")
	}
	var document yaml.Node
	if err := yaml.Unmarshal(m[1], &document); err != nil {
		return nil, err
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		return nil, errors.New("its frontmatter has no fields")
	}
	object, err := appendNode(nil, document.Content[0])
	if err == nil && !jsontext.Value(object).IsValid() {
		err = errors.New("its frontmatter has a field twice, or is nested too deeply")
	}
	return object, err
}

// appendNode keeps as text what JSON has no type for, such as a date.
func appendNode(out []byte, n *yaml.Node) (_ []byte, err error) {
	if len(out) > frontmatterBytes {
		return nil, errTooLarge
	}
	switch n.Kind {
	case yaml.AliasNode:
		return appendNode(out, n.Alias)
	case yaml.SequenceNode:
		out = append(out, '[')
		for i := 0; i < len(n.Content) && err == nil; i++ {
			out, err = appendNode(codec.AppendComma(out), n.Content[i])
		}
		return append(out, ']'), err
	case yaml.MappingNode:
		out = append(out, '{')
		for i := 0; i < len(n.Content) && err == nil; i += 2 {
			out, err = appendNode(append(codec.AppendString(codec.AppendComma(out), n.Content[i].Value), ':'), n.Content[i+1])
		}
		return append(out, '}'), err
	}
	switch n.ShortTag() {
	case "!!null", "!!bool", "!!int", "!!float":
		var value any
		if err := n.Decode(&value); err != nil {
			return nil, err
		}
		text, err := json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", n.Line, err)
		}
		return append(out, text...), nil
	}
	return codec.AppendString(out, n.Value), nil
}
