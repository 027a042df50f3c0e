package schema

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Infer returns the schema of T's JSON form. A struct field is required unless
// it is tagged omitempty or omitzero, and its jsonschema tag is its
// description. Its enum and default tags count as [Tags] reads them, and one with a
// default is not required. A type that encodes itself may be any value, or any string if
// it encodes as text. Recursive structs are put under "$defs".
func Infer[T any]() (json.RawMessage, error) { return infer(reflect.TypeFor[T](), true) }

// InferOutput is Infer without enum and default tags, for values that a program
// makes and so nobody fills in.
func InferOutput[T any]() (json.RawMessage, error) { return infer(reflect.TypeFor[T](), false) }

func infer(t reflect.Type, tags bool) (json.RawMessage, error) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	in := &inference{
		tags:  tags,
		known: map[reflect.Type]*jsonschema.Schema{},
		open:  map[reflect.Type]bool{},
		names: map[reflect.Type]string{},
		defs:  map[string]*jsonschema.Schema{},
	}
	root, err := in.schemaOf(t)
	if err != nil {
		return nil, fmt.Errorf("no JSON Schema for %v: %w", t, err)
	}
	if name, recursive := in.names[t]; recursive {
		root = in.defs[name].CloneSchemas()
		root.Type, root.Types = "object", nil
	}
	if len(in.defs) > 0 {
		root.Defs = in.defs
	}
	raw, err := json.Marshal(root)
	if err != nil {
		return nil, err
	}
	// The library would write an empty schema as true, which revisions before
	// 2026-07-28 do not allow for a property. Hence the placeholder.
	for _, form := range []string{anyValueJSON + ",", "," + anyValueJSON, anyValueJSON} {
		raw = bytes.ReplaceAll(raw, []byte(form), nil)
	}
	return raw, nil
}

const anyValueJSON = `"type":["null","any"]`

func anyValue() *jsonschema.Schema { return &jsonschema.Schema{Types: []string{"null", "any"}} }

// An inference tells the library about the types that it would get wrong or refuse.
type inference struct {
	tags  bool // enum and default tags count
	known map[reflect.Type]*jsonschema.Schema
	open  map[reflect.Type]bool   // being visited
	names map[reflect.Type]string // of recursive structs
	defs  map[string]*jsonschema.Schema
}

func (in *inference) schemaOf(t reflect.Type) (*jsonschema.Schema, error) {
	if err := in.visit(t); err != nil {
		return nil, err
	}
	return jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: in.known})
}

func (in *inference) visit(t reflect.Type) error {
	if in.known[t] != nil {
		return nil
	}
	if s := encodedForm(t); s != nil {
		in.known[t] = s
		return nil
	}
	if in.open[t] {
		if t.Kind() == reflect.Struct {
			in.names[t] = "T" + strconv.Itoa(len(in.names)+1)
			in.known[t] = &jsonschema.Schema{Type: "object", Ref: "#/$defs/" + in.names[t]}
			return nil
		}
		if t.Name() != "" {
			in.known[t] = anyValue()
			return nil
		}
	}
	in.open[t] = true
	defer delete(in.open, t)
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return in.visit(t.Elem())
	case reflect.Map:
		if key := reflect.Zero(t.Key()); key.CanInt() || key.CanUint() {
			s, err := in.schemaOf(reflect.MapOf(reflect.TypeFor[string](), t.Elem()))
			in.known[t] = s
			return err
		}
		return in.visit(t.Elem())
	case reflect.Struct:
		return in.visitStruct(t)
	}
	return nil
}

// keywordTag is how other libraries' jsonschema tags begin.
var keywordTag = regexp.MustCompile(`^[^ \t\n]*=`)

func (in *inference) visitStruct(t reflect.Type) error {
	fields := encodedFields(t)
	for i := range fields {
		if tag := fields[i].Tag.Get("jsonschema"); keywordTag.MatchString(tag) {
			return fmt.Errorf(`%v: field %s: its jsonschema tag is a description, and cannot begin with a keyword and "=": write choices as enum:"a,b" and a default as default:"a"`, t, fields[i].Name)
		}
		fields[i].Name = "F" + strconv.Itoa(i)
		if err := in.visit(fields[i].Type); err != nil {
			return err
		}
	}
	s, err := jsonschema.ForType(reflect.StructOf(fields), &jsonschema.ForOptions{TypeSchemas: in.known})
	if err != nil {
		return err
	}
	if in.tags {
		if err := applyTags(s, fields); err != nil {
			return fmt.Errorf("%v: %w", t, err)
		}
	}
	if name, recursive := in.names[t]; recursive {
		s.Type, s.Types = "", []string{"null", "object"} // each use says whether null will do
		in.defs[name] = s
	} else {
		in.known[t] = s
	}
	return nil
}

// encodedFields returns the members of a struct's JSON form as a flat list of
// fields, each with its name in its tag. Of several with one name the nearest
// counts, and none if they are as near.
func encodedFields(t reflect.Type) (fields []reflect.StructField) {
	all := candidates(t, map[reflect.Type]bool{})
	for i, f := range all {
		hides := func(o candidate) bool { return o.Name == f.Name && o.distance <= f.distance }
		if !slices.ContainsFunc(all[:i], hides) && !slices.ContainsFunc(all[i+1:], hides) {
			fields = append(fields, f.StructField)
		}
	}
	return fields
}

// A candidate is a field of a struct, or of one that it embeds.
type candidate struct {
	reflect.StructField
	distance int // two for each embedding, and one more if no tag names it
}

func candidates(t reflect.Type, embedding map[reflect.Type]bool) []candidate {
	embedding[t] = true
	defer delete(embedding, t)
	var own, promoted []candidate
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		base := f.Type
		if base.Kind() == reflect.Pointer {
			base = base.Elem()
		}
		switch {
		case tag == "-":
		case f.Anonymous && name == "" && base.Kind() == reflect.Struct:
			if embedding[base] {
				continue
			}
			for _, inner := range candidates(base, embedding) {
				if base != f.Type { // a nil pointer contributes nothing
					inner.Tag = reflect.StructTag(strings.Replace(string(inner.Tag), ",", ",omitzero,", 1))
				}
				inner.distance += 2
				promoted = append(promoted, inner)
			}
		case f.IsExported() || f.Anonymous && base.Kind() == reflect.Struct:
			distance := 0
			if name == "" {
				name, distance = f.Name, 1
			}
			if v := reflect.Zero(base); slices.Contains(strings.Split(options, ","), "string") && (v.CanInt() || v.CanUint() || v.CanFloat() || v.Kind() == reflect.Bool) {
				if f.Type == base {
					f.Type = reflect.TypeFor[string]()
				} else {
					f.Type = reflect.TypeFor[*string]()
				}
			}
			field := reflect.StructField{Name: name, Type: f.Type, Tag: reflect.StructTag(fmt.Sprintf("json:%q %s", name+","+options, f.Tag))}
			own = append(own, candidate{field, distance})
		}
	}
	return append(own, promoted...)
}

// encodedForm returns the schema of a type whose JSON form does not follow
// from its kind, or nil.
func encodedForm(t reflect.Type) *jsonschema.Schema {
	implements := reflect.PointerTo(t).Implements
	switch {
	case t.PkgPath() == "time" && t.Name() == "Time":
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[json.Number]():
		return &jsonschema.Schema{Type: "number"}
	case t.Kind() == reflect.Interface, implements(reflect.TypeFor[json.Marshaler]()), implements(reflect.TypeFor[json.Unmarshaler]()):
		return anyValue()
	case implements(reflect.TypeFor[encoding.TextMarshaler]()), implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &jsonschema.Schema{Type: "string"}
	case t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		return &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}
	}
	return nil
}
