package schema

import (
	"encoding/json"
	"math/big"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A rule is a subschema in the form that is checked on raw bytes. It is made
// from the compiled graph, so dialects and references are already settled.
type rule struct {
	types  typeSet
	opaque bool // has a keyword that only the full validator knows
	plain  bool // has nothing but keywords for particular types

	enum *literals

	minimum, maximum    *bound
	multipleOf          int64 // zero for none
	length, items       span
	pattern             *pattern
	item                *rule // nil allows any
	prefix              []*rule
	uniqueItems         bool
	properties          map[string]property
	required            uint64 // bits of properties
	additional, keys    *rule  // nil allows any
	allOf, anyOf, oneOf []*rule
	not                 *rule
}

type property struct {
	rule *rule
	bit  uint64
}

// maxProperties is how many properties have a bit.
const maxProperties = 64

type span struct{ least, most int }

func (s span) holds(n int) bool { return s.least <= n && n <= s.most }

const unbounded = int(^uint(0) >> 1)

// A bound is a limit on numbers, rounded to the nearest float.
type bound struct {
	value     float64
	whole     bool // is exactly value, and an integer
	exclusive bool
}

// literals are the values of an enum or const. They are incomplete if a value
// that is spelled otherwise might still equal one, as with numbers and objects.
type literals struct {
	strings    map[string]bool
	others     []string // as JSON
	incomplete bool
}

type typeSet uint8

const (
	nullType typeSet = 1 << iota
	booleanType
	objectType
	arrayType
	stringType
	numberType
	integerType
	allTypes = integerType<<1 - 1
)

func typesOf(s *jsonschema.Schema) typeSet {
	if s.Bool != nil && !*s.Bool {
		return 0
	}
	if s.Types == nil || s.Types.IsEmpty() {
		return allTypes
	}
	var set typeSet
	for _, name := range s.Types.ToStrings() {
		set |= 1 << slices.Index([]string{"null", "boolean", "object", "array", "string", "number", "integer"}, name)
	}
	return set
}

// rules holds those already made, for schemas that refer to themselves.
type rules map[*jsonschema.Schema]*rule

func (made rules) of(s *jsonschema.Schema) *rule {
	if s == nil {
		return nil
	}
	if r, ok := made[s]; ok {
		return r
	}
	r := &rule{types: typesOf(s), opaque: needsFullValidator(s)}
	made[s] = r
	r.setLiterals(s)
	r.setNumeric(s)
	r.length, r.items = newSpan(s.MinLength, s.MaxLength), newSpan(s.MinItems, s.MaxItems)
	if p, ok := s.Pattern.(*pattern); ok {
		r.pattern = p
		r.opaque = r.opaque || p.backtracker != nil
	}
	r.uniqueItems = s.UniqueItems
	r.item, r.prefix = made.of(s.Items2020), made.each(s.PrefixItems)
	switch items := s.Items.(type) {
	case *jsonschema.Schema:
		r.item = made.of(items)
	case []*jsonschema.Schema:
		r.item, r.prefix = made.additional(s.AdditionalItems), made.each(items)
	}
	made.setMembers(r, s)
	r.allOf, r.anyOf, r.oneOf, r.not = made.each(s.AllOf), made.each(s.AnyOf), made.each(s.OneOf), made.of(s.Not)
	if s.Ref != nil {
		r.allOf = append(r.allOf, made.of(s.Ref))
	}
	r.plain = r.enum == nil && r.not == nil && len(r.allOf)+len(r.anyOf)+len(r.oneOf) == 0
	return r
}

func needsFullValidator(s *jsonschema.Schema) bool {
	return s.RecursiveRef != nil || s.DynamicRef != nil || s.If != nil || s.Contains != nil ||
		s.MinProperties != nil || s.MaxProperties != nil || s.UnevaluatedProperties != nil || s.UnevaluatedItems != nil ||
		len(s.PatternProperties)+len(s.Dependencies)+len(s.DependentRequired)+len(s.DependentSchemas) > 0
}

func (made rules) each(schemas []*jsonschema.Schema) []*rule {
	var out []*rule
	for _, s := range schemas {
		out = append(out, made.of(s))
	}
	return out
}

func (made rules) additional(keyword any) *rule {
	if allowed, ok := keyword.(bool); ok && !allowed {
		return &rule{}
	}
	s, _ := keyword.(*jsonschema.Schema)
	return made.of(s)
}

func (made rules) setMembers(r *rule, s *jsonschema.Schema) {
	r.additional, r.keys = made.additional(s.AdditionalProperties), made.of(s.PropertyNames)
	if len(s.Properties)+len(s.Required) == 0 {
		return
	}
	r.properties = make(map[string]property, len(s.Properties))
	add := func(name string) uint64 {
		if _, ok := r.properties[name]; !ok {
			p := property{rule: r.additional, bit: 1 << len(r.properties)} // zero once the bits run out
			if sub, declared := s.Properties[name]; declared {
				p.rule = made.of(sub)
			}
			r.properties[name] = p
		}
		return r.properties[name].bit
	}
	for _, name := range s.Required {
		r.required |= add(name)
	}
	r.opaque = r.opaque || len(s.Required) > maxProperties
	for name := range s.Properties {
		add(name)
	}
}

func newSpan(least, most *int) span {
	s := span{0, unbounded}
	if least != nil {
		s.least = *least
	}
	if most != nil {
		s.most = *most
	}
	return s
}

func (r *rule) setNumeric(s *jsonschema.Schema) {
	for _, limit := range []struct {
		into      **bound
		value     *big.Rat
		exclusive bool
	}{
		{&r.minimum, s.Minimum, false}, {&r.minimum, s.ExclusiveMinimum, true},
		{&r.maximum, s.Maximum, false}, {&r.maximum, s.ExclusiveMaximum, true},
	} {
		if limit.value != nil {
			r.opaque = r.opaque || *limit.into != nil
			f, exact := limit.value.Float64()
			*limit.into = &bound{f, exact && limit.value.IsInt(), limit.exclusive}
		}
	}
	if m := s.MultipleOf; m != nil {
		// An integer is a multiple of p/q, in lowest terms, if p divides it.
		r.multipleOf = m.Num().Int64()
		r.opaque = r.opaque || !m.Num().IsInt64()
	}
}

func (r *rule) setLiterals(s *jsonschema.Schema) {
	var values []any
	switch {
	case s.Enum != nil:
		values = s.Enum.Values
		r.opaque = r.opaque || s.Const != nil
	case s.Const != nil:
		values = []any{*s.Const}
	default:
		return
	}
	r.enum = &literals{strings: map[string]bool{}}
	for _, value := range values {
		switch value := value.(type) {
		case nil:
			r.enum.others = append(r.enum.others, "null")
		case bool:
			r.enum.others = append(r.enum.others, strconv.FormatBool(value))
		case string:
			r.enum.strings[value] = true
		case json.Number:
			r.enum.others = append(r.enum.others, string(value))
			r.enum.incomplete = true // 1 is also 1.0
		default:
			r.enum.incomplete = true
		}
	}
}
