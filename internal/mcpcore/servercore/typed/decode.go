package typed

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// Decode fills v from JSON that its schema has passed. What a Go type still cannot
// hold, such as too large a number, gives an *mcp.ValidationError.
func Decode[T any](data []byte, v *T) error {
	err := codec.Unmarshal(data, v)
	if err == nil {
		return nil
	}
	// To JSON Schema 1.0 and 1e2 are integers, but not to the decoder.
	if plain := plainIntegers(data); plain != nil {
		*v = *new(T)
		if err = codec.Unmarshal(plain, v); err == nil {
			return nil
		}
	}
	violation := mcp.Violation{Keyword: "type", Message: err.Error()}
	if semantic, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		violation.Path, violation.Message = string(semantic.JSONPointer), fmt.Sprintf("it does not fit the type %v", semantic.GoType)
		if semantic.GoType == reflect.TypeFor[time.Time]() {
			violation.Message = "write an RFC 3339 time with a zone, such as 2026-03-01T10:00:00Z"
		} else if semantic.Err != nil {
			violation.Message += fmt.Sprintf(": %.200s", semantic.Err)
		}
	}
	return &mcp.ValidationError{Violations: []mcp.Violation{violation}}
}

// plainIntegers returns data with each whole number written as its digits alone, or
// nil if that changes nothing.
func plainIntegers(data []byte) []byte {
	var plain []byte
	copied := 0
	d := jsontext.NewDecoder(bytes.NewReader(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for token, err := d.ReadToken(); err == nil; token, err = d.ReadToken() {
		if token.Kind() != '0' {
			continue
		}
		number, end := token.String(), int(d.InputOffset())
		if digits := wholeNumber(number); digits != number {
			plain, copied = append(append(plain, data[copied:end-len(number)]...), digits...), end
		}
	}
	if plain == nil {
		return nil
	}
	return append(plain, data[copied:]...)
}

// wholeNumber returns the digits of a whole number that may fit 64 bits, and any other
// number as it is. It works on the text, since a float64 would round above 2^53.
func wholeNumber(number string) string {
	const mostDigits = 20
	unsigned := strings.TrimPrefix(number, "-")
	mantissa, exponent, _ := strings.Cut(strings.ToLower(unsigned), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return "0"
	}
	shift, err := strconv.ParseInt(cmp.Or(exponent, "0"), 10, 16)
	significant := strings.TrimRight(digits, "0")
	zeros := int(shift) - len(fraction) + len(digits) - len(significant)
	if err != nil || zeros < 0 || len(significant)+zeros > mostDigits {
		return number
	}
	return strings.TrimSuffix(number, unsigned) + significant + strings.Repeat("0", zeros)
}

// Decoder returns a function that does what Decode does to a zero T and a valid
// object. Where the object has only strings, numbers and booleans for the plain
// fields of a struct, it sets them itself: the general decoder reads a long string
// several times slower.
func Decoder[T any]() func(object []byte, v *T) error {
	fields := plainFields(reflect.TypeFor[T]())
	if fields == nil {
		return Decode[T]
	}
	return func(object []byte, v *T) error {
		target := reflect.ValueOf(v).Elem()
		for name, value := range codec.Members(object) {
			if i, ok := fields[string(name)]; !ok || !setScalar(target.Field(i), value) {
				target.SetZero()
				return Decode(object, v)
			}
		}
		return nil
	}
}

var plainTag = regexp.MustCompile(`^([A-Za-z_][A-Za-z0-9_]*)?(,omitempty|,omitzero)?$`)

// plainFields returns the index of each field without methods by its name in JSON,
// or nil if anything about t is left to the general decoder.
func plainFields(t reflect.Type) map[string]int {
	hasMethods := func(t reflect.Type) bool { return reflect.PointerTo(t).NumMethod() > 0 }
	if t.Kind() != reflect.Struct || hasMethods(t) {
		return nil
	}
	fields, taken := map[string]int{}, map[string]bool{}
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		if name = cmp.Or(name, f.Name); f.Anonymous || !f.IsExported() || !plainTag.MatchString(tag) || taken[name] {
			return nil
		}
		if taken[name] = true; !hasMethods(f.Type) {
			fields[name] = f.Index[0]
		}
	}
	return fields
}

// setScalar reports whether value was a simple one of the field's own kind.
func setScalar(field reflect.Value, value []byte) bool {
	switch kind := field.Kind(); {
	case kind == reflect.String && codec.IsString(value):
		field.SetString(codec.Unquote(value))
	case kind == reflect.Bool && (value[0] == 't' || value[0] == 'f'):
		field.SetBool(value[0] == 't')
	case field.CanInt():
		n, err := strconv.ParseInt(string(value), 10, field.Type().Bits())
		field.SetInt(n)
		return err == nil
	case kind == reflect.Float64:
		n, err := strconv.ParseFloat(string(value), 64)
		field.SetFloat(n)
		return err == nil
	default:
		return false
	}
	return true
}
