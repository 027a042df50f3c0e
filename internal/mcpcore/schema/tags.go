package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

// Tags reads a field's enum tag, which lists the choices for a string or for each
// string of a slice, and its default tag, which it returns as JSON. Lists are
// separated by commas. Either result is nil if there is no such tag.
func Tags(f reflect.StructField) (choices []string, def json.RawMessage, err error) {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	isList := t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String
	if list := f.Tag.Get("enum"); list != "" {
		if choices = strings.Split(list, ","); t.Kind() != reflect.String && !isList {
			return nil, nil, errors.New("only a string or a slice of strings can have an enum tag")
		}
	}
	text, ok := f.Tag.Lookup("default")
	switch form := encodedForm(t); {
	case !ok:
		return choices, nil, nil
	case t.Kind() == reflect.String || form != nil && form.Type == "string":
		def = codec.AppendString(nil, text)
	case isList:
		def, _ = codec.Marshal(strings.FieldsFunc(text, func(r rune) bool { return r == ',' })) // strings always encode
	default:
		def = []byte(text)
	}
	if err := codec.Unmarshal(def, reflect.New(t).Interface()); err != nil {
		return nil, nil, fmt.Errorf("the default %q is no %v", text, t)
	}
	return choices, def, nil
}

// applyTags adds the tags of a struct's fields to its schema.
func applyTags(s *jsonschema.Schema, fields []reflect.StructField) error {
	for _, f := range fields {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		choices, def, err := Tags(f)
		if err != nil {
			return fmt.Errorf("field %q: %w", name, err)
		}
		property := s.Properties[name]
		if property == nil {
			continue
		}
		if def != nil {
			property.Default = def
			s.Required = slices.DeleteFunc(s.Required, func(required string) bool { return required == name })
		}
		chosen := cmp.Or(property.Items, property)
		for _, choice := range choices {
			chosen.Enum = append(chosen.Enum, choice)
		}
		if choices != nil && slices.Contains(chosen.Types, "null") {
			chosen.Enum = append(chosen.Enum, nil)
		}
	}
	return nil
}
