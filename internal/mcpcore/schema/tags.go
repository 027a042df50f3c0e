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

// Tags reads a field's enum tag, which lists the choices for a string or a number, or
// for each element of a slice of them, and its default tag, which it returns as JSON.
// Lists are separated by commas. Either result is nil if there is no such tag.
func Tags(f reflect.StructField) (choices []string, def json.RawMessage, err error) {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	isList := t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String
	if choices, err = choicesOf(f.Tag.Get("enum"), t); err != nil {
		return nil, nil, err
	}
	text, ok := f.Tag.Lookup("default")
	switch {
	case !ok:
		return choices, nil, nil
	case t.Kind() == reflect.String || isText(t):
		def = codec.AppendString(nil, text)
	case isList:
		def, _ = codec.Marshal(slices.DeleteFunc(splitList(text), func(s string) bool { return s == "" })) // strings always encode
	default:
		def = []byte(text)
	}
	if err := codec.Unmarshal(def, reflect.New(t).Interface()); err != nil {
		return nil, nil, fmt.Errorf("the default %q is no %v", text, t)
	}
	return choices, def, nil
}

// splitList passes over the spaces that people write after commas.
func splitList(text string) []string {
	list := strings.Split(text, ",")
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	return list
}

func choicesOf(list string, t reflect.Type) ([]string, error) {
	if list == "" {
		return nil, nil
	}
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	choices, value := splitList(list), reflect.New(t)
	switch v := value.Elem(); {
	case t.Kind() == reflect.String, isText(t):
	case v.CanInt() || v.CanUint() || v.CanFloat():
		for _, choice := range choices {
			if choice == "null" || codec.Unmarshal([]byte(choice), value.Interface()) != nil {
				return nil, fmt.Errorf("the choice %q is no %v", choice, t)
			}
		}
	default:
		return nil, errors.New("only a string, a number or a slice of them can have an enum tag")
	}
	return choices, nil
}

// isText reports whether a type encodes itself as a string.
func isText(t reflect.Type) bool {
	form := encodedForm(t)
	return form != nil && form.Type == "string"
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
			if kind := append(slices.Clip(chosen.Types), chosen.Type); slices.Contains(kind, "integer") || slices.Contains(kind, "number") {
				chosen.Enum = append(chosen.Enum, json.RawMessage(choice))
			} else {
				chosen.Enum = append(chosen.Enum, choice)
			}
		}
		if choices != nil && slices.Contains(chosen.Types, "null") {
			chosen.Enum = append(chosen.Enum, nil)
		}
	}
	return nil
}
