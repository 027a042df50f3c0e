package elicitation

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/patchbay/patchbay/mcp"
)

// Kind says what a field holds, and so which control suits it.
type Kind string

// The kinds of field, each with the Go type of its default and parsed values.
const (
	Text        Kind = "text"         // string
	Number      Kind = "number"       // float64
	Integer     Kind = "integer"      // int64
	Boolean     Kind = "boolean"      // bool
	Choice      Kind = "choice"       // string: the Value of one option
	MultiChoice Kind = "multi_choice" // []string: Values of options, or any strings if there are no options
)

// Field is one input of a [Form].
type Field struct {
	Name        string `json:"name"` // its key in [Answer.Values]
	Kind        Kind   `json:"kind"`
	Title       string `json:"title"` // the label; the name if the server gave none
	Description string `json:"description,omitempty"`
	Required    bool   `json:"required,omitempty"`
	Default     any    `json:"default,omitempty"` // nil if there is none; see [Kind] for its type

	// Format narrows a Text field. "email", "uri", "date" and "date-time" are
	// checked; any other is only a hint.
	Format string `json:"format,omitempty"`
	// Pattern is a regular expression that a Text field must match. One that
	// package regexp cannot compile is left for the server to check.
	Pattern string `json:"pattern,omitempty"`

	// Min and Max are inclusive bounds, nil if absent: on a number's value, a
	// text's length in characters, or how many options are picked.
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`

	Options []Option `json:"options,omitempty"` // of a Choice or MultiChoice
}

// Option is one thing that can be picked.
type Option struct {
	Value string `json:"value"`
	Title string `json:"title"` // the label; the value if the server gave none

	// literal is what goes to a server whose options are numbers or booleans.
	literal string
}

// Check reports whether value suits the field; nil stands for no value. The
// error is an [*mcp.ValidationError].
func (f Field) Check(value any) error {
	_, err := f.normalize(value)
	return err
}

// Parse turns what a person typed into a checked value of the field's kind.
// Blank text gives the default, or nil for an optional field without one. An
// option may be given by value, by title or by its position from 1, and
// several are separated by commas. The error is an [*mcp.ValidationError].
func (f Field) Parse(text string) (any, error) {
	value := f.Default
	if text = strings.TrimSpace(text); text != "" {
		value = f.read(text)
	}
	if err := f.Check(value); err != nil {
		return nil, err
	}
	return value, nil
}

// read converts text if it can, and otherwise leaves it for Check to refuse.
func (f Field) read(text string) any {
	switch f.Kind {
	case Integer:
		if n, ok := integer(text); ok {
			return n
		}
	case Number:
		if x, err := strconv.ParseFloat(text, 64); err == nil {
			return x
		}
	case Boolean:
		switch strings.ToLower(text) {
		case "y", "yes", "true", "on", "1":
			return true
		case "n", "no", "false", "off", "0":
			return false
		}
	case Choice:
		return f.pick(text)
	case MultiChoice:
		if whole := f.pick(text); f.option(whole) != nil { // its title may hold a comma
			return []string{whole}
		}
		picked := []string{}
		for part := range strings.SplitSeq(text, ",") {
			if part = strings.TrimSpace(part); part != "" && !slices.Contains(picked, f.pick(part)) {
				picked = append(picked, f.pick(part))
			}
		}
		return picked
	}
	return text
}

func (f Field) pick(text string) string {
	if f.option(text) != nil {
		return text
	}
	for _, o := range f.Options {
		if strings.EqualFold(o.Title, text) || strings.EqualFold(o.Value, text) {
			return o.Value
		}
	}
	if n, err := strconv.Atoi(text); err == nil && 1 <= n && n <= len(f.Options) {
		return f.Options[n-1].Value
	}
	return text
}

func (f Field) option(value string) *Option {
	if i := slices.IndexFunc(f.Options, func(o Option) bool { return o.Value == value }); i >= 0 {
		return &f.Options[i]
	}
	return nil
}

// normalize checks value and returns it as it goes on the wire. It works on
// the value's JSON, so that every Go type with the right encoding is accepted.
func (f Field) normalize(value any) (any, error) {
	raw, err := json.Marshal(value)
	if err != nil {
		return nil, f.violation("type", "is not a value that JSON can hold")
	}
	if string(raw) == "null" {
		if f.Required {
			return nil, f.violation("required", "is required")
		}
		return nil, nil
	}
	value, ok := f.decode(raw)
	if !ok {
		return nil, f.violation("type", "must be %s", kindNames[f.Kind])
	}
	switch v := value.(type) {
	case int64:
		return v, f.within(float64(v), "minimum", "maximum", "must be at %s %v")
	case float64:
		return json.RawMessage(raw), f.within(v, "minimum", "maximum", "must be at %s %v")
	case []string:
		picked := make([]any, len(v))
		for i, s := range v {
			if picked[i], err = f.chosen(s); err != nil {
				return nil, err
			}
			if len(f.Options) > 0 && slices.Contains(v[:i], s) {
				return nil, f.violation("uniqueItems", "has an option twice")
			}
		}
		return picked, f.within(float64(len(v)), "minItems", "maxItems", "needs at %s %v picked")
	case string:
		if f.Kind == Choice {
			return f.chosen(v)
		}
		return v, f.checkText(v)
	}
	return value, nil
}

var kindNames = map[Kind]string{
	Text: "text", Number: "a number", Integer: "a whole number", Boolean: "yes or no",
	Choice: "one of the options", MultiChoice: "a list",
}

// decode reads JSON as the Go type of the field's kind.
func (f Field) decode(raw []byte) (value any, ok bool) {
	switch f.Kind {
	case Text:
		return decodeAs[string](raw)
	case Number:
		return decodeAs[float64](raw)
	case Integer:
		return integer(string(raw))
	case Boolean:
		return decodeAs[bool](raw)
	case Choice:
		return scalar(raw)
	case MultiChoice:
		items, ok := decodeAs[[]json.RawMessage](raw)
		values := make([]string, len(items))
		for i := 0; ok && i < len(items); i++ {
			values[i], ok = scalar(items[i])
		}
		return values, ok
	}
	return nil, false
}

func decodeAs[T any](raw []byte) (v T, ok bool) {
	ok = json.Unmarshal(raw, &v) == nil && string(raw) != "null"
	return v, ok
}

// scalar returns a JSON string's content, or a number's or boolean's spelling.
func scalar(raw []byte) (string, bool) {
	if len(raw) == 0 || bytes.ContainsAny(raw[:1], "[{n") {
		return "", false
	}
	if raw[0] == '"' {
		return decodeAs[string](raw)
	}
	return string(raw), true
}

// integer also accepts spellings such as 3.0 and 1e3, where they are exact.
func integer(text string) (int64, bool) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, true
	}
	x, err := strconv.ParseFloat(text, 64)
	return int64(x), err == nil && x == math.Trunc(x) && math.Abs(x) < 1<<53
}

func (f Field) chosen(value string) (any, error) {
	switch o := f.option(value); {
	case o == nil && len(f.Options) > 0:
		return nil, f.violation("enum", "must be one of the options")
	case o != nil && o.literal != "":
		return json.RawMessage(o.literal), nil
	}
	return value, nil
}

func (f Field) checkText(s string) error {
	var want string
	switch f.Format {
	case "email":
		if a, err := mail.ParseAddress(s); err != nil || a.Address != s {
			want = "an email address"
		}
	case "uri":
		if u, err := url.Parse(s); err != nil || !u.IsAbs() || strings.Contains(s, " ") {
			want = "an absolute URI"
		}
	case "date":
		if _, err := time.Parse(time.DateOnly, s); err != nil {
			want = "a date such as 2030-01-31"
		}
	case "date-time":
		if _, err := time.Parse(time.RFC3339, strings.ToUpper(s)); err != nil {
			want = "a time such as 2030-01-31T09:00:00Z"
		}
	}
	var mismatch error
	if want != "" {
		mismatch = f.violation("format", "must be %s", want)
	} else if re, err := regexp.Compile(f.Pattern); err == nil && !re.MatchString(s) {
		mismatch = f.violation("pattern", "must match %s", f.Pattern)
	}
	length := float64(utf8.RuneCountInString(s))
	return cmp.Or(f.within(length, "minLength", "maxLength", "must have at %s %v characters"), mismatch)
}

func (f Field) within(x float64, low, high, message string) error {
	switch {
	case f.Min != nil && x < *f.Min:
		return f.violation(low, message, "least", *f.Min)
	case f.Max != nil && x > *f.Max:
		return f.violation(high, message, "most", *f.Max)
	}
	return nil
}

// violation never quotes the value, which is the person's and may reach a log.
func (f Field) violation(keyword, format string, args ...any) error {
	return &mcp.ValidationError{Violations: []mcp.Violation{
		{Path: pointer(f.Name), Keyword: keyword, Message: fmt.Sprintf(format, args...)},
	}}
}
