package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A document is decoded JSON, in the form that the validator takes.
type document struct {
	value      any
	bytes      int
	values     int
	depth      int
	repeatsKey bool
}

// keyRule says which member counts when an object repeats a key.
type keyRule bool

const (
	lastKeyWins  keyRule = false
	firstKeyWins keyRule = true
)

type decoder struct {
	document
	in   *jsontext.Decoder
	rule keyRule
}

func decode(data []byte, rule keyRule) (*document, error) {
	in := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	d := &decoder{in: in, rule: rule, document: document{bytes: len(data)}}
	var err error
	if d.value, err = d.next(1); err != nil {
		return nil, err
	}
	if _, err := in.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text after the JSON value")
	}
	return &d.document, nil
}

func (d *decoder) next(depth int) (any, error) {
	if d.values++; d.values > maxValues {
		return nil, exceeded("JSON values in one validation", maxValues)
	}
	if d.depth = max(d.depth, depth); depth > maxDepth {
		return nil, exceeded("JSON nesting in validation", maxDepth)
	}
	tok, err := d.in.ReadToken()
	if err != nil {
		return nil, err
	}
	switch tok.Kind() {
	case '{':
		return d.object(depth)
	case '[':
		return d.array(depth)
	case '"':
		return tok.String(), nil
	case '0':
		text := tok.String()
		if !affordable(text) {
			return nil, exceeded("digits or exponent of a validated number", maxNumberDigits)
		}
		return json.Number(text), nil
	case 't', 'f':
		return tok.Bool(), nil
	}
	return nil, nil
}

func (d *decoder) object(depth int) (any, error) {
	members := map[string]any{}
	for d.in.PeekKind() != '}' {
		tok, err := d.in.ReadToken()
		if err != nil {
			return nil, err
		}
		key := tok.String()
		value, err := d.next(depth + 1)
		if err != nil {
			return nil, err
		}
		_, repeated := members[key]
		d.repeatsKey = d.repeatsKey || repeated
		if !repeated || d.rule == lastKeyWins {
			members[key] = value
		}
	}
	_, err := d.in.ReadToken()
	return members, err
}

func (d *decoder) array(depth int) (any, error) {
	elements := []any{}
	for d.in.PeekKind() != ']' {
		value, err := d.next(depth + 1)
		if err != nil {
			return nil, err
		}
		elements = append(elements, value)
	}
	_, err := d.in.ReadToken()
	return elements, err
}

// affordable reports whether a number is cheap to write out as a fraction,
// which 1e999999999 is not.
func affordable(number string) bool {
	return magnitude(number) <= maxNumberDigits
}

// magnitude returns the larger of a number's length and its absolute exponent.
func magnitude(number string) int {
	i := strings.IndexAny(number, "eE")
	if i < 0 {
		return len(number)
	}
	exp, _ := strconv.ParseInt(strings.TrimLeft(number[i+1:], "+-"), 10, 32) // saturates
	return max(len(number), int(exp))
}
