package elicitation

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/mcp"
)

// Form is a server's request for values. One with no fields asks for plain
// consent to its message. All of its text comes from the server: escape it
// before showing it.
type Form struct {
	Request `json:"-"`

	Message string  `json:"message"` // why the server asks
	Fields  []Field `json:"fields"`  // in the server's order

	defaults map[string]any // the server's own, whatever a [Filler] puts in Fields
}

// Check reports whether values, with defaults filled in, would be accepted.
// The error is an [*mcp.ValidationError] with one violation for each bad,
// missing or unknown field.
func (f *Form) Check(values map[string]any) error {
	_, err := f.encode(values)
	return err
}

// encode checks values and returns them as the content of a result.
func (f *Form) encode(values map[string]any) (json.RawMessage, error) {
	var violations []mcp.Violation
	content := make(map[string]any, len(f.Fields))
	unknown := maps.Clone(values)
	for _, field := range f.Fields {
		delete(unknown, field.Name)
		value := values[field.Name]
		if value == nil {
			value = field.Default
		}
		var bad *mcp.ValidationError
		switch value, err := field.normalize(value); {
		case errors.As(err, &bad):
			violations = append(violations, bad.Violations...)
		case value != nil:
			content[field.Name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unknown)) {
		violations = append(violations, mcp.Violation{Path: pointer(name), Keyword: "additionalProperties", Message: "is not a field of the form"})
	}
	if violations != nil {
		return nil, &mcp.ValidationError{Violations: violations}
	}
	return json.Marshal(content)
}

// pointer returns the JSON Pointer of a top-level member.
func pointer(name string) string {
	return "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)
}
