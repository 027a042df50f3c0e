package header

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
)

const maxSafeInteger = 1<<53 - 1

// Field is a header that is ready to send.
type Field struct{ Name, Value string }

// Values returns the headers for a call with args, a JSON object. Arguments
// that are absent or null have none.
func (s Set) Values(args []byte) ([]Field, error) {
	var fields []Field
	for _, p := range s {
		raw := p.find(args)
		if raw == nil {
			continue
		}
		value, err := p.text(raw)
		if err != nil {
			return nil, err
		}
		fields = append(fields, Field{Name: p.header, Value: Encode(value)})
	}
	return fields, nil
}

// Check reports how the headers h disagree with args. It names the header but
// not the values, which may be secret.
func (s Set) Check(args []byte, h http.Header) error {
	for _, p := range s {
		if err := p.check(p.find(args), h[p.header]); err != nil {
			return fmt.Errorf("header %s: %w", p.header, err)
		}
	}
	return nil
}

func (p param) check(raw []byte, values []string) error {
	switch {
	case raw == nil && len(values) == 0:
		return nil
	case raw == nil:
		return errors.New("the body has no such argument")
	case len(values) == 0:
		return errors.New("it is missing")
	case len(values) > 1:
		return errors.New("it is repeated")
	}
	got, err := Decode(values[0])
	if err != nil {
		return err
	}
	want, err := p.text(raw)
	if err != nil {
		return err
	}
	if raw[0] != '"' {
		if n, ok := integer(got); ok {
			got = n
		}
	}
	if got != want {
		return errors.New("it does not match the body")
	}
	return nil
}

// find returns the argument's JSON, or nil if it is absent or null.
func (p param) find(args []byte) []byte {
	for _, name := range p.path {
		var members map[string]json.RawMessage
		if json.Unmarshal(args, &members) != nil {
			return nil
		}
		args = members[name]
	}
	if string(args) == "null" {
		return nil
	}
	return args
}

func (p param) text(raw []byte) (string, error) {
	switch raw[0] {
	case '"':
		var s string
		err := json.Unmarshal(raw, &s)
		return s, err
	case 't', 'f':
		return string(raw), nil
	}
	if n, ok := integer(string(raw)); ok {
		return n, nil
	}
	return "", fmt.Errorf("argument %q goes in a header, so it must be a string, a boolean or an integer within ±%d",
		strings.Join(p.path, "."), int64(maxSafeInteger))
}

// integer returns the plain decimal form of a JSON number such as 42.0 or 4.2e1.
func integer(number string) (string, bool) {
	f, err := strconv.ParseFloat(number, 64)
	if err != nil || !json.Valid([]byte(number)) || f != math.Trunc(f) || math.Abs(f) > maxSafeInteger {
		return "", false
	}
	return strconv.FormatInt(int64(f), 10), true
}
