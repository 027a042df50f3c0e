package toolschema

import (
	"bytes"
	"errors"
	"io"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay/patchbay/mcp"
)

// A value is parsed JSON that keeps the order of members and the text of numbers.
type value struct {
	kind     jsontext.Kind // 0 for a member that is absent
	raw      []byte
	text     string // of a string
	names    []string
	members  map[string]value
	elements []value
}

func parse(data []byte) (value, error) {
	data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	v, err := parseValue(dec, data)
	if err != nil {
		return v, err
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return v, errors.New("text follows the JSON value")
	}
	return v, nil
}

func parseValue(dec *jsontext.Decoder, data []byte) (value, error) {
	if dec.StackDepth() > maxDepth {
		return value{}, &mcp.LimitError{Limit: "levels of nesting in a tool's schema", Max: maxDepth}
	}
	start := dec.InputOffset()
	token, err := dec.ReadToken()
	if err != nil {
		return value{}, err
	}
	v := value{kind: token.Kind()}
	switch v.kind {
	case '"':
		v.text = token.String()
	case '{', '[':
		for k := dec.PeekKind(); k != '}' && k != ']'; k = dec.PeekKind() {
			element, err := parseValue(dec, data)
			if err != nil {
				return v, err
			}
			v.elements = append(v.elements, element)
		}
		if _, err := dec.ReadToken(); err != nil {
			return v, err
		}
	}
	if v.kind == '{' {
		v.pairMembers()
	}
	v.raw = bytes.TrimLeft(data[start:dec.InputOffset()], " \t\r\n,:")
	return v, nil
}

// pairMembers turns alternating names and values into members.
func (v *value) pairMembers() {
	v.members = make(map[string]value, len(v.elements)/2)
	for i := 0; i < len(v.elements); i += 2 {
		name := v.elements[i].text
		if _, seen := v.members[name]; !seen {
			v.names = append(v.names, name)
		}
		v.members[name] = v.elements[i+1]
	}
	v.elements = nil
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// resolve follows a reference within the document. Nothing is ever fetched.
func (v value) resolve(ref string) (value, bool) {
	base, fragment, _ := strings.Cut(ref, "#")
	if base != "" && base != v.members["$id"].text {
		return v.definition("$id", ref)
	}
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	if fragment != "" && fragment[0] != '/' {
		return v.definition("$anchor", fragment)
	}
	for _, step := range strings.Split(fragment, "/")[1:] {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(v.elements) {
			v = v.elements[i]
		} else {
			v = v.members[pointerEscapes.Replace(step)]
		}
	}
	return v, v.kind != 0
}

// definition finds the definition whose keyword has the given text.
func (v value) definition(keyword, text string) (value, bool) {
	for _, defs := range []value{v.members["$defs"], v.members["definitions"]} {
		for _, name := range defs.names {
			if def := defs.members[name]; def.members[keyword].text == text {
				return def, true
			}
		}
	}
	return value{}, false
}
