package rest_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/rest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const anyValues = `{"properties":{"id":{},"a":{},"b":{}}}`

func tool(method, path, schema string) rest.Tool {
	return rest.Tool{Name: "t", Method: method, Path: path, InputSchema: json.RawMessage(schema)}
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "text/plain")
	fmt.Fprint(w, strings.TrimSpace(fmt.Sprintf("%s %s %s %s", r.Method, r.RequestURI, r.Header.Get("Content-Type"), body)))
}

// A rig is a client of the tools of a local API.
type rig struct {
	*client.Client
	requests atomic.Int32
}

// newRig takes api.URL as relative to the address of handler.
func newRig(tb testing.TB, api rest.API, opts rest.Options, handler http.HandlerFunc) *rig {
	tb.Helper()
	g := &rig{}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.requests.Add(1)
		handler(w, r)
	}))
	tb.Cleanup(upstream.Close)
	if api.URL = upstream.URL + api.URL; opts.HTTPClient == nil {
		opts.HTTPClient = upstream.Client()
	}
	srv, err := rest.New(api, &opts)
	if err != nil {
		tb.Fatal(err)
	}
	if g.Client, err = client.Connect(tb.Context(), client.Endpoint{InProcess: srv}, nil); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { g.Close() })
	return g
}

func oneTool(tb testing.TB, t rest.Tool, handler http.HandlerFunc) *rig {
	tb.Helper()
	return newRig(tb, rest.API{Tools: []rest.Tool{t}}, rest.Options{}, handler)
}

func want(t *testing.T, r client.Result, outcome client.Outcome, text string) {
	t.Helper()
	if r.Outcome != outcome || !strings.Contains(r.Text(), text) {
		t.Errorf("got %v %.300q, want %v with %q", r.Outcome, r.Text(), outcome, text)
	}
}

func TestArgumentsReachTheirPlaces(t *testing.T) {
	withQuery, withBody := tool("PATCH", "/u/{id}", anyValues), tool("DELETE", "/u", anyValues)
	withQuery.Query, withBody.Body = []string{"a"}, "a"
	for _, c := range []struct {
		tool       rest.Tool
		args, want string
	}{
		{tool("get", "/u", ""), `{}`, "GET /v1/u?v=2"},
		{tool("GET", "/u/{id}.json", anyValues), `{"id":9007199254740993}`, "GET /v1/u/9007199254740993.json?v=2"},
		{tool("GET", "/u/{id}/x", anyValues), `{"id":"a/b?c#d %2e:é;@\\"}`, "GET /v1/u/a%2Fb%3Fc%23d%20%252e%3A%C3%A9%3B%40%5C/x?v=2"},
		{tool("GET", "/{id}/{a}/{id}", anyValues), `{"id":"{a}","a":"..x"}`, "GET /v1/%7Ba%7D/..x/%7Ba%7D?v=2"},
		{tool("GET", "/u?f=json", anyValues), `{"a":["x &y+",true],"b":null,"id":{"k":1}}`, "GET /v1/u?a=x%20%26y%2B&a=true&f=json&id=%7B%22k%22%3A1%7D&v=2"},
		{tool("POST", "/u/{id}", anyValues), `{"id":"7","b":null,"a":9007199254740993}`, `POST /v1/u/7?v=2 application/json {"a":9007199254740993,"b":null}`},
		{withQuery, `{"id":"7","a":"","b":2}`, `PATCH /v1/u/7?a=&v=2 application/json {"b":2}`},
		{withBody, `{"a":[1,2],"b":2}`, `DELETE /v1/u?b=2&v=2 application/json [1,2]`},
		{tool("GET", "/u", `{"additionalProperties":{"type":"string"}}`), `{"z":"1"}`, "GET /v1/u?v=2&z=1"},
		{tool("GET", "/u", `{"allOf":[{"properties":{"a":{}}}]}`), `{"a":1}`, "GET /v1/u?a=1&v=2"},
	} {
		g := newRig(t, rest.API{URL: "/v1/?v=2", Tools: []rest.Tool{c.tool}}, rest.Options{}, echo)
		if r := g.Call(t.Context(), "t", c.args); r.Outcome != client.OK || r.Text() != c.want {
			t.Errorf("%s with %s:\n got %s\nwant %s", c.tool.Path, c.args, r.Text(), c.want)
		}
	}
}

func TestRefusedArgumentsSendNothing(t *testing.T) {
	for _, c := range []struct {
		tool rest.Tool
		args []string
	}{
		{tool("POST", "/u", ""), []string{`{"a":1}`}},
		{tool("POST", "/u", `{"type":"object"}`), []string{`{"a":1}`}},
		{tool("POST", "/u", `{"properties":{"a":{"type":"integer"}}}`), []string{`{"a":"x"}`, `{"a":1,"admin":true}`, `{"a":1,"a":2}`}},
		{tool("POST", "/u", `{"allOf":[{"properties":{"a":{}}}]}`), []string{`{"admin":true}`}},
		{tool("GET", "/u?a=1", anyValues), []string{`{"a":2}`}},
		{tool("DELETE", "/u/{id}", anyValues), []string{
			`{}`, `{"id":""}`, `{"id":"."}`, `{"id":".."}`, `{"id":"..."}`, `{"id":"\u002e\u002e"}`,
			`{"id":"../admin"}`, `{"id":"a\\..\\b"}`, `{"id":null}`, `{"id":[]}`, `{"id":{}}`,
		}},
	} {
		g := oneTool(t, c.tool, echo)
		for _, args := range c.args {
			// The server must refuse by itself, whatever its client checks.
			r := g.Call(t.Context(), "t", args, client.WithoutChecks())
			if _, typed := errors.AsType[*mcp.ValidationError](r.Err); r.Outcome != client.ToolError || !typed || g.requests.Load() != 0 {
				t.Errorf("%s with %s: %v %q after %d requests", c.tool.Path, args, r.Outcome, r.Text(), g.requests.Load())
			}
		}
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	for _, code := range []int{301, 302, 303, 307, 308} {
		g := oneTool(t, tool("POST", "/u", ""), func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere?signature=granted", code)
		})
		r := g.Call(t.Context(), "t", nil)
		want(t, r, client.ToolError, "/elsewhere; the API may have acted")
		if g.requests.Load() != 1 || strings.Contains(r.Text(), "granted") {
			t.Errorf("%d: %q after %d requests", code, r.Text(), g.requests.Load())
		}
	}
}

func TestCredentials(t *testing.T) {
	for _, c := range []struct {
		authHeader string
		header     http.Header
		want       string
	}{
		{"", nil, "Bearer s3cret/token|"},
		{"x-api-key", nil, "|s3cret/token"},
		{"Authorization", nil, "s3cret/token|"},
		{"X-Api-Key", http.Header{"x-api-key": {"s3cret-header"}}, "|s3cret-header"},
	} {
		for _, code := range []int{200, 401} {
			api := rest.API{URL: "?api_key=s3cret-query", AuthHeader: c.authHeader, Tools: []rest.Tool{tool("GET", "/", "")}}
			g := newRig(t, api, rest.Options{Token: "s3cret/token", Header: c.header}, func(w http.ResponseWriter, r *http.Request) {
				got := r.Header.Get("Authorization") + "|" + r.Header.Get("X-Api-Key")
				if got != c.want {
					t.Errorf("the API got %q, want %q", got, c.want)
				}
				w.WriteHeader(code)
				fmt.Fprint(w, got, r.RequestURI)
			})
			if text := g.Call(t.Context(), "t", nil).Text(); strings.Contains(text, "s3cret") || !strings.Contains(text, "[redacted]") {
				t.Errorf("the model would read %q", text)
			}
		}
	}
	_, err := rest.New(rest.API{URL: "http://api.test", Tools: []rest.Tool{tool("GET", "/", "")}}, &rest.Options{Token: "s3cret\r\nX: y"})
	if err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("a token with a line break: %v", err)
	}
}

func TestResponses(t *testing.T) {
	answer := func(code int, contentType, body string) client.Result {
		return oneTool(t, tool("POST", "/", ""), func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(code)
			fmt.Fprint(w, body)
		}).Call(t.Context(), "t", nil)
	}
	var decoded struct{ N int64 }
	if err := answer(201, "application/json", `{"n":9007199254740993}`).Decode(&decoded); err != nil || decoded.N != 9007199254740993 {
		t.Errorf("decoded %v, %v", decoded, err)
	}
	want(t, answer(204, "", ""), client.OK, "HTTP 204")
	want(t, answer(200, "text/plain", "caf\xe9"), client.OK, "caf\uFFFD")
	want(t, answer(429, "text/plain", "slow down"), client.ToolError, "HTTP 429 Too Many Requests; Retry-After: 7\nslow down")
	want(t, answer(500, "text/plain", "oops"), client.ToolError, "may have acted")
	if r := answer(400, "text/html", strings.Repeat("x", 1<<20)); len(r.Text()) > 9<<10 || !strings.HasSuffix(r.Text(), "[cut]") {
		t.Errorf("a long failure has %d bytes", len(r.Text()))
	}
	if c := answer(200, "image/png", "\x89PNG").Value.Content[0]; c.Type != mcp.ContentImage || c.Data != "iVBORw==" {
		t.Errorf("an image came as %+v", c)
	}
	if c := answer(200, "application/zip", "\xff\x00").Value.Content[0]; c.Resource == nil || c.Resource.Blob != "/wA=" {
		t.Errorf("binary data came as %+v", c)
	}
}

func TestResponsesAreBounded(t *testing.T) {
	for setting, limit := range map[int]int{0: 4 << 20, 1000: 1000} {
		api := rest.API{ResponseBytes: setting, Tools: []rest.Tool{tool("GET", "/{id}", anyValues)}}
		g := newRig(t, api, rest.Options{}, func(w http.ResponseWriter, r *http.Request) {
			n, _ := strconv.Atoi(r.URL.Path[1:])
			var out io.Writer = w
			if r.URL.Query().Has("a") {
				w.Header().Set("Content-Encoding", "gzip")
				zipped := gzip.NewWriter(w)
				defer zipped.Close()
				out = zipped
			}
			chunk := bytes.Repeat([]byte("x"), 64<<10)
			for err := error(nil); n > 0 && err == nil; n -= len(chunk) {
				_, err = out.Write(chunk[:min(n, len(chunk))])
			}
		})
		if r := g.Call(t.Context(), "t", map[string]int{"id": limit}); r.Outcome != client.OK || len(r.Text()) != limit {
			t.Errorf("at the limit: %v, %d bytes", r.Outcome, len(r.Text()))
		}
		for _, args := range []map[string]int{{"id": limit + 1}, {"id": 1 << 30}, {"id": limit + 1, "a": 1}} {
			r := g.Call(t.Context(), "t", args)
			want(t, r, client.ProtocolError, (&mcp.LimitError{Limit: "REST response size in bytes", Max: int64(limit)}).Error())
			if !r.MayHaveRun {
				t.Errorf("%v: the call looks as if it had not run", args)
			}
		}
	}
}

func TestLostReplyMayHaveRunAndIsNotResent(t *testing.T) {
	for name, lose := range map[string]func(http.ResponseWriter){
		"closed":      func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"bad gateway": func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) },
		"cut short": func(w http.ResponseWriter) {
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "{")
		},
	} {
		for method, header := range map[string]http.Header{"POST": nil, "DELETE": nil, "GET": nil, "PUT": {"Idempotency-Key": {"1"}}} {
			api := rest.API{Tools: []rest.Tool{tool(method, "/{id}", anyValues)}}
			g := newRig(t, api, rest.Options{Header: header}, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/lose" {
					lose(w)
				}
			})
			// It is on a reused connection that net/http would try again.
			want(t, g.Call(t.Context(), "t", `{"id":"warm"}`), client.OK, "HTTP 200")
			r := g.Call(t.Context(), "t", `{"id":"lose"}`)
			if r.Outcome != client.ProtocolError || !r.MayHaveRun || g.requests.Load() != 2 {
				t.Errorf("%s, %s: %+v after %d requests", name, method, r, g.requests.Load())
			}
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestOnlyAFailureToConnectDidNotRun(t *testing.T) {
	down := errors.New("the line is down")
	for mayHaveRun, transport := range map[bool]http.RoundTripper{
		false: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, down }},
		true:  roundTripper(func(*http.Request) (*http.Response, error) { return nil, down }),
	} {
		api := rest.API{URL: "/private?code=1", Tools: []rest.Tool{tool("POST", "/", "")}}
		r := newRig(t, api, rest.Options{HTTPClient: &http.Client{Transport: transport}}, echo).Call(t.Context(), "t", nil)
		want(t, r, client.ProtocolError, down.Error())
		if r.MayHaveRun != mayHaveRun || strings.Contains(r.Text(), "private") {
			t.Errorf("%T: %+v", transport, r)
		}
	}
}

func TestCancelEndsTheRequest(t *testing.T) {
	arrived, ended := make(chan struct{}), make(chan struct{})
	g := oneTool(t, tool("DELETE", "/", ""), func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		<-r.Context().Done()
		close(ended)
	})
	handle := g.Start(t.Context(), "t", nil)
	<-arrived
	handle.Cancel("enough")
	if r := handle.Wait(t.Context()); r.Outcome != client.Canceled || !r.MayHaveRun {
		t.Errorf("got %+v", r)
	}
	<-ended
}

func TestValidate(t *testing.T) {
	for complaint, spoil := range map[string]func(*rest.API, *rest.Tool){
		"not of the form":    func(a *rest.API, _ *rest.Tool) { a.URL = "api.test/s3cret" },
		"cannot have a user": func(a *rest.API, _ *rest.Tool) { a.URL = "https://me:s3cret@api.test" },
		"no tool":            func(a *rest.API, _ *rest.Tool) { a.Tools = nil },
		"twice":              func(a *rest.API, t *rest.Tool) { a.Tools = append(a.Tools, *t) },
		"negative":           func(a *rest.API, _ *rest.Tool) { a.ResponseBytes = -1 },
		"auth header":        func(a *rest.API, _ *rest.Tool) { a.AuthHeader = "Api Key" },
		"a name has":         func(_ *rest.API, t *rest.Tool) { t.Name = "get user" },
		"its method":         func(_ *rest.API, t *rest.Tool) { t.Method = "" },
		"leading slash":      func(_ *rest.API, t *rest.Tool) { t.Path = "@other.test/" },
		"matched braces":     func(_ *rest.API, t *rest.Tool) { t.Path = "/u/{id" },
		`no ".."`:            func(_ *rest.API, t *rest.Tool) { t.Path = "/u/../x" },
		"must be fixed":      func(_ *rest.API, t *rest.Tool) { t.Path = "/u?q={id}" },
		`"who" is not among`: func(_ *rest.API, t *rest.Tool) { t.Path = "/u/{who}" },
		`"id" is not among`:  func(_ *rest.API, t *rest.Tool) { t.InputSchema = nil },
		"two places":         func(_ *rest.API, t *rest.Tool) { t.Query = []string{"id"} },
		"has no body":        func(_ *rest.API, t *rest.Tool) { t.Body = "a" },
		"input schema":       func(_ *rest.API, t *rest.Tool) { t.InputSchema = []byte(`{"properties":{"id":{"type":3}}}`) },
		"in its draft": func(_ *rest.API, t *rest.Tool) {
			t.InputSchema = []byte(`{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"id":{}},"anyOf":[{}]}`)
		},
	} {
		api := rest.API{URL: "https://api.test", Tools: []rest.Tool{tool("GET", "/u/{id}", anyValues)}}
		if err := api.Validate(); err != nil {
			t.Fatal(err)
		}
		spoil(&api, &api.Tools[0])
		if err := api.Validate(); err == nil || !strings.Contains(err.Error(), complaint) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q", err, complaint)
		}
	}
}
