package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay/patchbay/mcp"
)

var (
	bodyMethods = []string{http.MethodPost, http.MethodPut, http.MethodPatch}
	safeMethods = []string{http.MethodGet, http.MethodHead, http.MethodOptions}

	pathVariable = regexp.MustCompile(`\{[^{}/]+\}`)
	// pathText is what may stand in a path unescaped, and escapes.
	pathText = regexp.MustCompile(`^(?:[-\w.~!$&'()*+,;=:@/]|%[0-9A-Fa-f]{2})*$`)
)

// An operation turns a tool's arguments into a request.
type operation struct {
	tool    mcp.Tool
	mutates bool
	method  string
	prefix  string // the API's URL, without its query
	path    string // a template
	fixed   url.Values
	query   []string
	body    string
}

func newOperation(base *url.URL, t Tool) (*operation, error) {
	path, query, _ := strings.Cut(t.Path, "?")
	op := &operation{
		mutates: t.Mutating == nil || *t.Mutating, method: strings.ToUpper(t.Method),
		prefix: base.Scheme + "://" + base.Host + strings.TrimRight(base.EscapedPath(), "/"),
		path:   path, query: slices.Clone(t.Query), body: t.Body,
	}
	var err error
	op.fixed, err = url.ParseQuery(base.RawQuery + "&" + query)
	sample := pathVariable.ReplaceAllString(path, "x")
	switch {
	case op.method != http.MethodDelete && !slices.Contains(bodyMethods, op.method) && !slices.Contains(safeMethods, op.method):
		return nil, fmt.Errorf("its method is %q, not GET, HEAD, OPTIONS, POST, PUT, PATCH or DELETE", t.Method)
	case !strings.HasPrefix(path, "/") || !pathText.MatchString(sample) || hasDotSegment(sample):
		return nil, errors.New(`its path must look like "/users/{id}": a leading slash, matched braces, no "..", and other characters escaped`)
	case err != nil || strings.ContainsAny(query, "{}#"):
		return nil, errors.New(`the query in its path or the API's URL must be fixed, as in "?a=1&b=2"; arguments are added to it`)
	case t.Body != "" && slices.Contains(safeMethods, op.method):
		return nil, fmt.Errorf("a %s has no body", op.method)
	}

	var variables []string
	for _, v := range pathVariable.FindAllString(path, -1) {
		variables = append(variables, v[1:len(v)-1])
	}
	placed := slices.Clone(t.Query)
	if t.Body != "" {
		placed = append(placed, t.Body)
	}
	for i, name := range placed {
		if slices.Contains(variables, name) || slices.Contains(placed[:i], name) {
			return nil, fmt.Errorf("the argument %q is given two places in the request", name)
		}
	}
	op.tool = mcp.Tool{Name: t.Name, Title: t.Title, Description: t.Description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: new(!op.mutates)}}
	op.tool.InputSchema, err = closedSchema(t.InputSchema, variables, placed)
	return op, err
}

// request builds the request for arguments that fit the schema. It refuses those
// that cannot be sent as they were meant.
func (op *operation) request(ctx context.Context, arguments json.RawMessage) (*http.Request, error) {
	// This decoder refuses a name given twice, of which the schema may have
	// checked one value and the API would read the other.
	var args map[string]jsontext.Value
	if err := jsonv2.Unmarshal(arguments, &args); err != nil {
		return nil, &mcp.ValidationError{Violations: []mcp.Violation{{Keyword: "type", Message: err.Error()}}}
	}
	var invalid mcp.ValidationError
	refuse := func(name, keyword, message string) {
		pointer := "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)
		invalid.Violations = append(invalid.Violations, mcp.Violation{Path: pointer, Keyword: keyword, Message: message})
	}

	rest := maps.Clone(args)
	target := op.prefix + pathVariable.ReplaceAllStringFunc(op.path, func(variable string) string {
		name := variable[1 : len(variable)-1]
		delete(rest, name)
		value := text(args[name])
		switch kind := args[name].Kind(); {
		case kind == '{' || kind == '[' || kind == 'n':
			refuse(name, "type", "a value in a path must be a string, a number or a boolean")
		case strings.Trim(value, ".") == "" || hasDotSegment(value):
			refuse(name, "pattern", `a value in a path cannot be empty, be only dots, or have "." or ".." between slashes`)
		}
		// Unlike PathEscape this leaves no ":" or "@", by which APIs route too.
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	})

	var body []byte
	if op.body != "" {
		body = rest[op.body]
		delete(rest, op.body)
	}
	objectBody := op.body == "" && slices.Contains(bodyMethods, op.method)
	query := maps.Clone(op.fixed)
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		if objectBody && !slices.Contains(op.query, name) {
			continue
		}
		if op.fixed.Has(name) {
			refuse(name, "not", "this parameter of the query is fixed")
		}
		query[name] = queryValues(rest[name])
		delete(rest, name)
	}
	if len(invalid.Violations) > 0 {
		return nil, &invalid
	}
	if encoded := query.Encode(); encoded != "" {
		target += "?" + strings.ReplaceAll(encoded, "+", "%20")
	}
	if objectBody {
		var err error
		if body, err = jsonv2.Marshal(rest, jsonv2.Deterministic(true)); err != nil {
			return nil, err
		}
	}

	req, err := http.NewRequestWithContext(ctx, op.method, target, bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(err)
	}
	return req, nil
}

// hasDotSegment also catches what only climbs once a proxy has decoded it.
func hasDotSegment(path string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' }),
		func(segment string) bool { return segment == "." || segment == ".." })
}

// text returns a string without its quotes, and any other value as it is spelled.
func text(value jsontext.Value) string {
	if unquoted, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(unquoted)
	}
	return string(value)
}

// queryValues repeats a parameter for each element of a list, and omits a null.
func queryValues(value jsontext.Value) (values []string) {
	var list []jsontext.Value
	if jsonv2.Unmarshal(value, &list) != nil {
		return []string{text(value)}
	}
	for _, element := range list {
		values = append(values, text(element))
	}
	return values
}
