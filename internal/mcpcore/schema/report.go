package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/patchbay/patchbay/mcp"
)

// A report goes to a model, so it is kept short.
const (
	maxViolations   = 20
	maxMessageBytes = 400
)

// A fault is a leaf of the library's error tree.
type fault struct {
	path string
	*jsonschema.ValidationError
}

// report flattens the library's tree of errors, in order of path.
func report(tree *jsonschema.ValidationError) *mcp.ValidationError {
	faults := collect(nil, tree)
	slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(a.path, b.path) })
	var violations []mcp.Violation
	for _, f := range faults {
		keyword, text := describe(f.ValidationError, true)
		v := mcp.Violation{Path: clip(f.path), Keyword: keyword, Message: clip(text)}
		if !slices.Contains(violations, v) {
			violations = append(violations, v)
		}
		if len(violations) == maxViolations {
			break
		}
	}
	return &mcp.ValidationError{Violations: violations}
}

func collect(faults []fault, e *jsonschema.ValidationError) []fault {
	if len(faults) >= 10*maxViolations {
		return faults
	}
	causes := e.Causes
	switch e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
	case *kind.AnyOf, *kind.OneOf:
		// If just one alternative has the value's type, as with an optional
		// value, its complaints are the useful ones.
		causes = slices.DeleteFunc(slices.Clone(causes), func(c *jsonschema.ValidationError) bool {
			_, wrongType := c.ErrorKind.(*kind.Type)
			return wrongType && len(c.InstanceLocation) == len(e.InstanceLocation)
		})
		if len(causes) > 1 {
			causes = nil
		}
	default:
		causes = nil
	}
	if len(causes) == 0 {
		return append(faults, fault{pointer(e.InstanceLocation), e})
	}
	for _, cause := range causes {
		faults = collect(faults, cause)
	}
	return faults
}

// describe words one fault. It never quotes a string from the instance, which
// may be a secret or very long.
func describe(e *jsonschema.ValidationError, withAlternatives bool) (keyword, text string) {
	switch k := e.ErrorKind.(type) {
	case *kind.Format:
		if moved, ok := errors.AsType[*jsonschema.ValidationError](k.Err); ok && len(moved.Causes) > 0 {
			return describe(moved.Causes[0], false) // enum or const: see instrument
		}
	case *kind.Pattern:
		return "pattern", "does not match the pattern " + k.Want
	case *kind.FalseSchema:
		return "false", "no value is allowed here"
	case *kind.Not:
		return "not", "matches a schema that it must not match"
	case *kind.RefCycle:
		return "$ref", "the schema refers to itself without end"
	case *kind.Dependency:
		return "dependencies", k.LocalizedString(message.NewPrinter(language.English))
	case *kind.AdditionalProperties:
		slices.Sort(k.Properties)
	case *kind.AnyOf, *kind.OneOf:
		if len(e.Causes) > 0 {
			text = "matches none of the alternatives"
			if withAlternatives {
				text += ": " + alternatives(e)
			}
			return k.KeywordPath()[0], text
		}
	}
	if path := e.ErrorKind.KeywordPath(); len(path) > 0 {
		keyword = path[0]
	}
	return keyword, e.ErrorKind.LocalizedString(message.NewPrinter(language.English))
}

// alternatives gives one complaint from each of the first few alternatives.
func alternatives(e *jsonschema.ValidationError) string {
	here := pointer(e.InstanceLocation)
	var parts []string
	for _, cause := range e.Causes[:min(len(e.Causes), 5)] {
		first := slices.MinFunc(collect(nil, cause), func(a, b fault) int { return cmp.Compare(a.path, b.path) })
		_, text := describe(first.ValidationError, false)
		if first.path != here {
			text = fmt.Sprintf("at %s, %s", first.path, text)
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; or ")
}

// pointer returns the JSON Pointer of a location.
func pointer(tokens []string) string {
	var b strings.Builder
	for _, token := range tokens {
		b.WriteByte('/')
		b.WriteString(escapeToken(clip(token)))
	}
	return b.String()
}

func escapeToken(token string) string {
	return strings.ReplaceAll(strings.ReplaceAll(token, "~", "~0"), "/", "~1")
}

func clip(s string) string {
	if len(s) <= maxMessageBytes {
		return s
	}
	return strings.ToValidUTF8(s[:maxMessageBytes], "") + "…"
}
