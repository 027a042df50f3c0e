package typed

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/schema"
)

// field is the schema of one entry of a form.
type field struct {
	Type        string          `json:"type"`
	Title       string          `json:"title,omitzero"`
	Description string          `json:"description,omitzero"`
	Format      string          `json:"format,omitzero"`
	Minimum     *int            `json:"minimum,omitzero"`
	Enum        []string        `json:"enum,omitzero"`
	Items       *field          `json:"items,omitzero"`
	Default     json.RawMessage `json:"default,omitzero"`
}

// Form returns the schema of the form for a struct, with its fields in their order, and an
// object that holds their defaults.
func Form(t reflect.Type) (schema, defaults []byte, err error) {
	if t.Kind() != reflect.Struct {
		return nil, nil, fmt.Errorf("a form needs a struct, not %v", t)
	}
	schema, defaults = []byte(`{"type":"object","properties":{`), []byte{'{'}
	required := []byte(`},"required":[`)
	for _, f := range reflect.VisibleFields(t) {
		tag := f.Tag.Get("json")
		if !f.IsExported() || tag == "-" || f.Anonymous && tag == "" && f.Type.Kind() == reflect.Struct {
			continue
		}
		entry, err := describe(f)
		if err != nil {
			return nil, nil, fmt.Errorf("field %s of %v: %w", f.Name, t, err)
		}
		encoded, err := codec.Marshal(entry)
		if err != nil {
			return nil, nil, err
		}
		options := strings.Split(tag, ",")
		name := codec.AppendString(nil, cmp.Or(options[0], f.Name))
		schema = slices.Concat(codec.AppendComma(schema), name, []byte{':'}, encoded)
		switch {
		case entry.Default != nil:
			defaults = slices.Concat(codec.AppendComma(defaults), name, []byte{':'}, entry.Default)
		case f.Type.Kind() != reflect.Pointer && !slices.Contains(options[1:], "omitempty") && !slices.Contains(options[1:], "omitzero"):
			required = append(codec.AppendComma(required), name...)
		}
	}
	return slices.Concat(schema, required, []byte("]}")), append(defaults, '}'), nil
}

func describe(f reflect.StructField) (*field, error) {
	out := &field{Title: f.Tag.Get("title"), Description: f.Tag.Get("jsonschema"), Format: f.Tag.Get("format")}
	if !slices.Contains([]string{"", "email", "uri", "date", "date-time"}, out.Format) {
		return nil, fmt.Errorf("a form has no format %q", out.Format)
	}
	choices, def, err := schema.Tags(f)
	if err != nil {
		return nil, err
	}
	out.Default = def
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch zero := reflect.Zero(t); {
	case choices != nil && t.Kind() != reflect.String && (t.Kind() != reflect.Slice || t.Elem().Kind() != reflect.String):
		return nil, errors.New("only a string or a slice of strings can have an enum tag")
	case t == reflect.TypeFor[time.Time]():
		out.Type, out.Format = "string", "date-time"
	case t.Kind() == reflect.String:
		out.Type, out.Enum = "string", choices
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String && choices != nil:
		out.Type, out.Items = "array", &field{Type: "string", Enum: choices}
	case t.Kind() == reflect.Bool:
		out.Type = "boolean"
	case zero.CanInt():
		out.Type = "integer"
	case zero.CanUint():
		out.Type, out.Minimum = "integer", new(0)
	case zero.CanFloat():
		out.Type = "number"
	default:
		return nil, fmt.Errorf("a form cannot ask for a %v: it has text, numbers, booleans, times and choices", t)
	}
	return out, nil
}
