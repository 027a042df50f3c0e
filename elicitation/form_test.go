package elicitation_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func formRequest(schema string) *elicitation.Request {
	return &elicitation.Request{
		Origin: mcp.Origin{Server: "crm", Method: mcp.MethodCallTool, Name: "signup"},
		Params: &mcp.ElicitParams{Message: "Who are you?", RequestedSchema: json.RawMessage(schema)},
	}
}

func linkRequest(url string) *elicitation.Request {
	return &elicitation.Request{Origin: mcp.Origin{Server: "crm"}, Params: &mcp.ElicitParams{Mode: mcp.ElicitURL, Message: "Sign in", URL: url}}
}

func answering(action elicitation.Action, values map[string]any) elicitation.Handler {
	return elicitation.Handler{Form: func(context.Context, *elicitation.Form) (elicitation.Answer, error) {
		return elicitation.Answer{Action: action, Values: values}, nil
	}}
}

const everyKind = `{"type":"object","required":["name"],"properties":{
	"name":{"type":"string","title":"Name","description":"In full","minLength":2,"maxLength":4},
	"mail":{"type":"string","format":"email"},
	"age":{"type":"integer","minimum":18,"default":30},
	"ratio":{"type":"number","maximum":1},
	"news":{"type":"boolean","default":false},
	"plan":{"type":"string","oneOf":[{"const":"s","title":"Small"},{"const":"l","title":"Large, too"}]},
	"old":{"type":"string","enum":["a","b"],"enumNames":["Ay"]},
	"tags":{"type":"array","maxItems":2,"items":{"anyOf":[{"const":"x","title":"Ex"},{"const":"y"},{"const":"z"}]},"default":["x"]}}}`

func TestParseForm(t *testing.T) {
	type fields = []elicitation.Field
	type options = []elicitation.Option
	for name, c := range map[string]struct {
		schema string
		want   fields
	}{
		"every kind, in order": {everyKind, fields{
			{Name: "name", Kind: elicitation.Text, Title: "Name", Description: "In full", Required: true, Min: new(2.0), Max: new(4.0)},
			{Name: "mail", Kind: elicitation.Text, Title: "mail", Format: "email"},
			{Name: "age", Kind: elicitation.Integer, Title: "age", Min: new(18.0), Default: int64(30)},
			{Name: "ratio", Kind: elicitation.Number, Title: "ratio", Max: new(1.0)},
			{Name: "news", Kind: elicitation.Boolean, Title: "news", Default: false},
			{Name: "plan", Kind: elicitation.Choice, Title: "plan", Options: options{{Value: "s", Title: "Small"}, {Value: "l", Title: "Large, too"}}},
			{Name: "old", Kind: elicitation.Choice, Title: "old", Options: options{{Value: "a", Title: "Ay"}, {Value: "b", Title: "b"}}},
			{Name: "tags", Kind: elicitation.MultiChoice, Title: "tags", Max: new(2.0), Default: []string{"x"},
				Options: options{{Value: "x", Title: "Ex"}, {Value: "y", Title: "y"}, {Value: "z", Title: "z"}}},
		}},
		"as generators write it": {`{"$defs":{"C":{"type":"string","title":"C","enum":["r"]},"L":{"$ref":"#/$defs/L"}},"properties":{
			"a":{"anyOf":[{"type":"string"},{"type":"null"}],"default":null,"title":"A"},
			"b":{"type":["integer","null"],"exclusiveMinimum":0,"exclusiveMaximum":9.5,"default":0},
			"c":{"allOf":[{"$ref":"#/$defs/C"}],"default":"r"},
			"loop":{"$ref":"#/$defs/L"},"nested":{"type":"object"},"odd":true}}`, fields{
			{Name: "a", Kind: elicitation.Text, Title: "A"},
			{Name: "b", Kind: elicitation.Integer, Title: "b", Min: new(1.0), Max: new(9.0)},
			{Name: "c", Kind: elicitation.Choice, Title: "C", Default: "r", Options: options{{Value: "r", Title: "r"}}},
		}},
		"consent": {`{"type":"object","properties":null}`, fields{}},
	} {
		form, err := elicitation.ParseForm(formRequest(c.schema))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff(c.want, form.Fields, cmpopts.IgnoreUnexported(elicitation.Option{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestBadRequestsGoBackToTheServer(t *testing.T) {
	for _, req := range []*elicitation.Request{
		{}, formRequest(`[]`), formRequest(`{"type":"array"}`), formRequest(`{"properties":[1]}`),
		formRequest(`{"properties":{"a":{"type":"object"}},"required":["a"]}`),
		linkRequest("javascript:alert(1)"), linkRequest("file:///tmp/x"), linkRequest("-x"), linkRequest("https://a.example/\u202e"),
		{Params: &mcp.ElicitParams{Mode: "voice"}},
	} {
		if _, err := elicitation.DeclineAll().Handle(t.Context(), req); !errors.Is(err, &mcp.Error{Code: mcp.CodeInvalidParams}) {
			t.Errorf("%+v: got %v", req.Params, err)
		}
	}
	if _, err := answering(elicitation.Accept, nil).Handle(t.Context(), linkRequest("https://a.example")); err == nil {
		t.Error("a handler without URL took a link")
	}
}

func TestReferencesCannotMultiplyAForm(t *testing.T) {
	form := func(fields int) *elicitation.Request {
		refs := strings.Repeat(`"f":{"$ref":"#/$defs/big"},`, fields)
		return formRequest(`{"$defs":{"big":{"type":"string",` + strings.Repeat(" ", 1<<19) + `"title":"t"}},"properties":{` + refs + `"g":{}}}`)
	}
	if _, err := elicitation.ParseForm(form(15)); err != nil {
		t.Error(err)
	}
	_, err := elicitation.ParseForm(form(250))
	if limit, ok := errors.AsType[*mcp.LimitError](err); !ok || limit.Max != 8<<20 {
		t.Errorf("got %v", err)
	}
}

func TestFormLimits(t *testing.T) {
	repeat := func(format string, n int) string {
		parts := make([]string, n)
		for i := range parts {
			parts[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(parts, ",")
	}
	for most, schema := range map[int]func(n int) string{
		256:     func(n int) string { return `{"properties":{` + repeat(`"f%d":{"type":"string"}`, n) + `}}` },
		4096:    func(n int) string { return `{"properties":{"f":{"enum":[` + repeat(`"%d"`, n) + `]}}}` },
		1 << 20: func(n int) string { return "{}" + strings.Repeat(" ", n-2) },
	} {
		if _, err := elicitation.ParseForm(formRequest(schema(most))); err != nil {
			t.Errorf("at %d: %v", most, err)
		}
		_, err := elicitation.ParseForm(formRequest(schema(most * 10)))
		if limit, ok := errors.AsType[*mcp.LimitError](err); !ok || limit.Max != int64(most) {
			t.Errorf("over %d: %v", most, err)
		}
	}
}

func TestActionsStayDistinct(t *testing.T) {
	for action, content := range map[elicitation.Action]string{
		elicitation.Accept:  `{"age":9007199254740993,"name":"日本語","news":false,"tags":["x"]}`,
		elicitation.Decline: "",
		elicitation.Cancel:  "",
	} {
		values := map[string]any{"name": "日本語", "age": json.Number("9007199254740993"), "mail": nil}
		res, err := answering(action, values).Handle(t.Context(), formRequest(everyKind))
		if err != nil || res.Action != action || string(res.Content) != content {
			t.Errorf("%s: got %+v, %v", action, res, err)
		}
	}
	if _, err := answering("", nil).Handle(t.Context(), formRequest(`{}`)); err == nil {
		t.Error("the zero Answer was sent")
	}
}

func TestOptionsKeepTheirJSONType(t *testing.T) {
	res, err := answering(elicitation.Accept, map[string]any{"n": "2"}).Handle(t.Context(), formRequest(`{"properties":{"n":{"enum":[1,2]}}}`))
	if err != nil || string(res.Content) != `{"n":2}` {
		t.Errorf("got %+v, %v", res, err)
	}
}

func TestAnswersAreValidated(t *testing.T) {
	for _, c := range []struct {
		field   string
		value   any
		keyword string
	}{
		{"name", nil, "required"}, {"name", "A", "minLength"}, {"name", "Adele", "maxLength"}, {"name", 12, "type"},
		{"mail", "Ada <a@b.example>", "format"}, {"age", 17, "minimum"}, {"age", 20.5, "type"}, {"age", "20", "type"},
		{"ratio", 1.5, "maximum"}, {"news", "yes", "type"}, {"plan", "Small", "enum"}, {"extra", 1, "additionalProperties"},
		{"tags", []string{"x", "y", "z"}, "maxItems"}, {"tags", []any{"x", "x"}, "uniqueItems"}, {"tags", []string{"q"}, "enum"},
	} {
		values := map[string]any{"name": "Ada"}
		values[c.field] = c.value
		_, err := answering(elicitation.Accept, values).Handle(t.Context(), formRequest(everyKind))
		bad, ok := errors.AsType[*mcp.ValidationError](err)
		if !ok || len(bad.Violations) != 1 || bad.Violations[0].Path != "/"+c.field || bad.Violations[0].Keyword != c.keyword {
			t.Errorf("%s = %v: got %v, want %s", c.field, c.value, err, c.keyword)
		}
	}
	for field, texts := range map[*elicitation.Field][2]string{
		{Format: "date"}:      {"2024-02-29", "2023-02-29"},
		{Format: "date-time"}: {"2024-02-29t10:00:00.5+01:00", "2024-02-29 10:00"},
		{Format: "uri"}:       {"urn:x:y", "/relative"},
		{Pattern: "^a+$"}:     {"aa", "ab"},
	} {
		field.Kind = elicitation.Text
		if field.Check(texts[0]) != nil || field.Check(texts[1]) == nil {
			t.Errorf("%+v does not tell %q", field, texts)
		}
	}
}

func TestLinkWarnings(t *testing.T) {
	for url, want := range map[string]string{
		"https://Pay.example/a?b=c":         "pay.example 0",
		"http://127.0.0.1:8080/":            "127.0.0.1:8080 0",
		"http://pay.example/":               "pay.example 1",
		"https://bank.example@evil.example": "evil.example 1",
		"https://www.xn--pple-43d.example":  "www.xn--pple-43d.example 1",
		"https://аpple.example":             "аpple.example 1",
	} {
		link, err := elicitation.ParseLink(linkRequest(url))
		if err != nil || fmt.Sprint(link.Host, " ", len(link.Warnings)) != want {
			t.Errorf("%s: got %+v, %v", url, link, err)
		}
	}
}

// FuzzForm checks that whatever Parse lets a person type, Handle will send.
func FuzzForm(f *testing.F) {
	f.Add(everyKind, "1")
	f.Add(`{"properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"anyOf":[{"enum":[1,true,"x"]},{"type":"null"}]}}}`, "true")
	f.Fuzz(func(t *testing.T, schema, typed string) {
		form, err := elicitation.ParseForm(formRequest(schema))
		if err != nil {
			return
		}
		values := map[string]any{}
		for _, field := range form.Fields {
			if values[field.Name], err = field.Parse(typed); err != nil && field.Required {
				return
			}
		}
		res, err := answering(elicitation.Accept, values).Handle(t.Context(), formRequest(schema))
		if err != nil || !json.Valid(res.Content) {
			t.Errorf("got %+v, %v", res, err)
		}
	})
}
