package apps_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/session/apps"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func ui(text string) mcp.Meta { return mcp.Meta{"ui": json.RawMessage(text)} }

// newServer returns a server whose tools say where they ran and with what.
func newServer(name string) *server.Server {
	s := server.New(server.Options{Name: name})
	for tool, meta := range map[string]mcp.Meta{
		"show":    ui(`{"resourceUri":"ui://page"}`),
		"flat":    {"ui/resourceUri": json.RawMessage(`"ui://listed"`)},
		"wrong":   ui(`{"resourceUri":"ui://plain"}`),
		"outside": ui(`{"resourceUri":"https://site.example/page"}`),
		"poll":    ui(`{"visibility":["app"]}`),
		"think":   ui(`{"visibility":["model"]}`),
		"nobody":  ui(`{"visibility":[]}`),
		"garbled": ui(`{"visibility":"model"}`),
		"pay":     nil, "denied": nil, "fail": nil, "only_" + name: nil,
	} {
		must(server.AddTool(s, mcp.Tool{Name: tool, Meta: meta}, func(_ context.Context, req *server.Request, in map[string]int) (string, error) {
			if tool == "fail" {
				return "", errors.New("out of stock")
			}
			return fmt.Sprintf("%s ran %s %v %s", name, tool, in, req.Capabilities().Extensions["io.modelcontextprotocol/ui"]), nil
		}))
	}
	add := func(r mcp.Resource, c mcp.ResourceContents) {
		r.Name, c.URI = r.URI, r.URI
		must(s.AddResource(r, func(context.Context, *server.Request, string) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{c}}, nil
		}))
	}
	add(mcp.Resource{URI: "ui://page"}, mcp.ResourceContents{MIMEType: apps.MIMEType, Text: "<p>" + name,
		Meta: ui(`{"prefersBorder":false,"csp":{"connectDomains":["https://api.example","*"]}}`)})
	add(mcp.Resource{URI: "ui://listed", Meta: ui(`{"csp":{"frameDomains":["https://video.example"]}}`)},
		mcp.ResourceContents{MIMEType: "text/html; profile=mcp-app", Blob: base64.StdEncoding.EncodeToString([]byte("<p>é"))})
	add(mcp.Resource{URI: "ui://plain"}, mcp.ResourceContents{MIMEType: "text/html", Text: "<p>"})
	add(mcp.Resource{URI: "note://" + name}, mcp.ResourceContents{Text: "a note"})
	return s
}

func connect(t *testing.T) (s *session.Session, audit *bytes.Buffer) {
	audit = new(bytes.Buffer)
	h, err := host.New(host.Options{
		Servers:    []host.Server{{Name: "a", InProcess: newServer("a")}, {Name: "b", InProcess: newServer("b")}},
		Extensions: apps.Extensions(),
		Policy:     session.Policy{Approve: []string{"pay"}, Deny: []string{"denied", "b:flat"}},
		Audit:      session.Audit{Logger: slog.New(slog.NewTextHandler(audit, nil))},
	})
	must(err)
	t.Cleanup(func() { h.Close() })
	s, err = h.Connect(t.Context(), nil)
	must(err)
	return s, audit
}

func TestOpen(t *testing.T) {
	s, _ := connect(t)
	app, err := apps.Open(t.Context(), s, "b__show")
	if err != nil || app.Server != "b" || app.HTML != "<p>b" || *app.PrefersBorder || !slices.Equal(app.CSP.ConnectDomains, []string{"https://api.example"}) {
		t.Errorf("got %+v, %v", app, err)
	}
	app, err = apps.Open(t.Context(), s, "a:flat")
	if err != nil || app.HTML != "<p>é" || !slices.Equal(app.CSP.FrameDomains, []string{"https://video.example"}) {
		t.Errorf("with the old key, a blob and settings in the listing: got %+v, %v", app, err)
	}
	for tool, want := range map[string]error{"a:pay": apps.ErrNoApp, "a:outside": apps.ErrNoApp, "b:flat": client.ErrRefused, "a:none": client.ErrUnknownTool} {
		if _, err := apps.Open(t.Context(), s, tool); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", tool, err, want)
		}
	}
	if _, err := apps.Open(t.Context(), s, "a:wrong"); err == nil || !strings.Contains(err.Error(), apps.MIMEType) {
		t.Errorf("plain HTML: got %v", err)
	}
}

func TestCallsGoByServerVisibilityAndPolicy(t *testing.T) {
	s, audit := connect(t)
	for _, tc := range []struct {
		name, want string
		err        error
	}{
		{name: "poll", want: "a ran poll map[] {\\\"mimeTypes\\\":[\\\"" + apps.MIMEType},
		{name: "only_a", want: "a ran only_a"},
		{name: "fail", want: `"isError":true`},
		{name: "think", err: client.ErrRefused},
		{name: "nobody", err: client.ErrRefused},
		{name: "garbled", err: client.ErrRefused},
		{name: "denied", err: client.ErrRefused},
		{name: "only_b", err: client.ErrUnknownTool},
		{name: "b:poll", err: client.ErrUnknownTool},
		{name: "b__poll", err: client.ErrUnknownTool},
	} {
		audit.Reset()
		got, err := apps.Forward(t.Context(), s, "a:show", "tools/call", fmt.Appendf(nil, `{"name":%q}`, tc.name), nil)
		if !errors.Is(err, tc.err) || !strings.Contains(string(got), tc.want) {
			t.Errorf("%s: got %s, %v", tc.name, got, err)
		}
		if strings.Count(audit.String(), "\n") != 1 || !strings.Contains(audit.String(), tc.name) {
			t.Errorf("%s: the audit has %q", tc.name, audit)
		}
	}
}

func TestApprovalHoldsForWhatWasShown(t *testing.T) {
	s, _ := connect(t)
	pay := func(n int, answer *apps.Answer) (json.RawMessage, error) {
		return apps.Forward(t.Context(), s, "a:show", "tools/call", fmt.Appendf(nil, `{"name":"pay","arguments":{"n":%d}}`, n), answer)
	}
	_, err := pay(5, nil)
	q, ok := errors.AsType[*apps.Question](err)
	if !ok || q.Tool != "a:pay" || string(q.Arguments) != `{"n":5}` {
		t.Fatalf("got %v", err)
	}
	if _, err := pay(500, &apps.Answer{Question: *q, Approved: true}); !errors.As(err, new(*apps.Question)) {
		t.Errorf("other arguments: got %v", err)
	}
	if _, err := pay(5, &apps.Answer{Question: *q}); !errors.Is(err, client.ErrRefused) {
		t.Errorf("declined: got %v", err)
	}
	if got, err := pay(5, &apps.Answer{Question: *q, Approved: true}); !strings.Contains(string(got), "a ran pay map[n:5]") {
		t.Errorf("approved: got %s, %v", got, err)
	}
}

func TestOtherRequests(t *testing.T) {
	s, _ := connect(t)
	for _, tc := range []struct{ tool, method, params, want string }{
		{"a:show", "resources/read", `{"uri":"note://a"}`, "a note"},
		{"a:show", "resources/read", `{"uri":"note://b"}`, ""},
		{"a:show", "resources/list", "", "note://a"},
		{"a:show", "prompts/list", "", ""},
		{"a:show", "tools/call", `[]`, ""},
		{"a:pay", "tools/call", `{"name":"poll"}`, ""},
	} {
		got, err := apps.Forward(t.Context(), s, tc.tool, tc.method, json.RawMessage(tc.params), nil)
		if (err != nil) != (tc.want == "") || !strings.Contains(string(got), tc.want) || strings.Contains(string(got), "note://b") {
			t.Errorf("%+v: got %s, %v", tc, got, err)
		}
	}
}

func TestSandboxSendsThePolicyAsAHeader(t *testing.T) {
	get := func(csp string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		apps.Sandbox().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/?csp="+url.QueryEscape(csp), nil))
		return w
	}
	for csp, want := range map[string]string{
		"": "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; media-src 'self' data:; " +
			"font-src 'none'; connect-src 'none'; frame-src 'none'; base-uri 'self'; object-src 'none'; form-action 'none'",
		`{"resourceDomains":["https://*.cdn.example"]}`:                                "script-src 'self' 'unsafe-inline' https://*.cdn.example;",
		`{"connectDomains":["wss://a.example:8443","https://b.example"]}`:              "connect-src wss://a.example:8443 https://b.example;",
		`{"connectDomains":["*","https:","https://*","'unsafe-eval'","a; img-src *"]}`: "connect-src 'none';",
	} {
		if got := get(csp).Header().Get("Content-Security-Policy"); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", csp, got)
		}
	}
	if w := get("["); w.Code != http.StatusBadRequest {
		t.Errorf("a malformed policy got %d", w.Code)
	}
}

func TestDomainsAreBounded(t *testing.T) {
	for declared, want := range map[int]int{31: 31, 10_000: 32} {
		csp := apps.CSP{ConnectDomains: slices.Repeat([]string{"a.example", strings.Repeat("b", 256) + ".example"}, declared)}
		if got := strings.Count(csp.Header(), ".example"); got != want {
			t.Errorf("%d declared: %d kept, want %d", declared, got, want)
		}
	}
}

func FuzzCSP(f *testing.F) {
	f.Add("https://*.a.example:443/b")
	f.Add("a.example; script-src *")
	strict := apps.CSP{}.Header()
	f.Fuzz(func(t *testing.T, declared string) {
		got := apps.CSP{ConnectDomains: []string{declared}}.Header()
		if got != strict && (strings.ContainsAny(declared, " \t\r\n\f;,'") || strings.Trim(declared, "*") == "") {
			t.Errorf("%q gave %s", declared, got)
		}
	})
}
