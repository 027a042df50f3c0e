package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

func TestProbeAGateway(t *testing.T) {
	t.Parallel()
	r := newRigOf(t, `"a":{"command":"fixture","required":true}`)
	tokens := r.file("tokens", "# deploy\nsesame\n")
	url := r.serve("--token-file", tokens).URL
	ofConfig, ofEndpoint := filepath.Join(t.TempDir(), "a.lock"), filepath.Join(t.TempDir(), "b.lock")
	r.exits(0, "pin", "--config", r.config, "--lock", ofConfig)
	r.exits(0, "pin", "--lock", ofEndpoint, "--header", "Authorization: Bearer sesame", "--", url)
	for lock, how := range map[string]string{ofConfig: "by name", ofEndpoint: "by definition"} {
		said := r.exits(0, "probe", url, "--token-file", tokens, "--lock", lock, "--protocol", newEra+","+oldEra,
			"--call", "a:echo", "--args", `{"text":"hi"}`, "--harmless")
		r.want(said, "pass  http "+newEra, "pass  http "+oldEra, "pass  sse", "6 as pinned, "+how)
		if r.wantNot(said, "sesame"); strings.Count(said, "pass  ") != 15 {
			t.Errorf("want five checks on each of three routes:\n%s", said)
		}
	}
}

func TestPinCoversToolsThatNeedCapabilities(t *testing.T) {
	t.Parallel()
	var choosy *server.Server
	choosy = server.New(server.Options{
		HTTP: server.HTTPOptions{Auth: sesameOnly},
		BeforeList: func(_ context.Context, req *server.Request) {
			choosy.RemoveTool("ask")
			if has := req.Capabilities(); has.Sampling != nil && has.Elicitation != nil && has.Roots != nil {
				_ = server.AddTool(choosy, mcp.Tool{Name: "ask"}, func(context.Context, *server.Request, struct{}) (string, error) { return "", nil })
			}
		},
	})
	choosy.SetCapabilities(&mcp.ServerCapabilities{Tools: &mcp.ListCapability{}})
	web := httptest.NewServer(choosy.Handler())
	t.Cleanup(func() { choosy.Close(); web.Close() })
	r := newRigOf(t, `"a":{"url":"`+web.URL+`","required":true,"auth":{"token":"sesame"}}`, `"policy":{"pins":"a.lock"}`)
	r.env["PATCHBAY_TOKEN"] = "sesame"
	r.exits(0, "pin", "--config", r.config)
	for _, url := range []string{web.URL, r.serve().URL} {
		r.want(r.exits(0, "probe", url, "--lock", filepath.Join(filepath.Dir(r.config), "a.lock")), "1 as pinned")
	}
}

var sesameOnly = &server.Auth{Verify: func(_ context.Context, token string) (*server.Principal, error) {
	if token != "sesame" {
		return nil, errors.New("unknown")
	}
	return &server.Principal{}, nil
}}

// A deployment is a server with the token "sesame", behind a front that may answer
// in its place.
type deployment struct {
	url    string
	writes atomic.Int32
}

// deploy has the front decide on each request. It may change the request, and
// reports whether it has answered.
func (r *rig) deploy(front func(http.ResponseWriter, *http.Request) bool, protocols ...string) *deployment {
	d := &deployment{}
	s := server.New(server.Options{Protocols: protocols, HTTP: server.HTTPOptions{Auth: sesameOnly}})
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: new(true)}
	r.must(errors.Join(
		server.AddTool(s, mcp.Tool{Name: "look", Annotations: readOnly}, func(context.Context, *server.Request, struct{}) (string, error) { return "fine", nil }),
		server.AddTool(s, mcp.Tool{Name: "fail", Annotations: readOnly}, func(context.Context, *server.Request, struct{}) (string, error) {
			return "", errors.New("no database for sesame")
		}),
		server.AddTool(s, mcp.Tool{Name: "write"}, func(context.Context, *server.Request, struct{}) (string, error) { d.writes.Add(1); return "", nil }),
	))
	handler := s.Handler()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if front == nil || !front(w, req) {
			handler.ServeHTTP(w, req)
		}
	}))
	r.Cleanup(func() { s.Close(); web.Close() })
	r.env["PATCHBAY_TOKEN"], d.url = "sesame", web.URL
	return d
}

func TestProbeFindsOpenDoors(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		admits func(*http.Request) bool
		finds  string
	}{
		"to all":         {func(*http.Request) bool { return true }, `"http","name":"no-token","state":"open"`},
		"to any token":   {func(r *http.Request) bool { return r.Header.Get("Authorization") != "" }, `"name":"wrong-token","state":"open"`},
		"in one era":     {func(r *http.Request) bool { return r.Header.Get("Mcp-Protocol-Version") == newEra }, `"http","name":"no-token","state":"open"`},
		"on the old way": {func(r *http.Request) bool { return r.Method == http.MethodGet || r.URL.RawQuery != "" }, `"sse","name":"no-token","state":"open"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRigOf(t, "")
			d := r.deploy(func(_ http.ResponseWriter, req *http.Request) bool {
				if c.admits(req) {
					req.Header.Set("Authorization", "Bearer sesame")
				}
				return false
			})
			said := r.exits(1, "probe", d.url, "--json")
			r.want(said, `"verdict":"open"`, c.finds)
			r.wantNot(said, "not serving")
		})
	}
}

func TestProbeRetriesOnlyWhatIsNotServing(t *testing.T) {
	t.Parallel()
	reply := func(status int, contentType, body string) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", contentType)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	for name, c := range map[string]struct {
		answer  func(http.ResponseWriter)
		verdict string
	}{
		"502":          {reply(502, "text/plain", "bad gateway"), "ok"},
		"503 JSON-RPC": {reply(503, "application/json", `{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"warming"}}`), "ok"},
		"a page":       {reply(200, "text/html", "<title>Soon</title>"), "ok"},
		"other JSON":   {reply(200, "application/json", `{"status":"starting"}`), "ok"},
		"other error":  {reply(200, "application/json", `{"error":"starting"}`), "ok"},
		"empty":        {reply(200, "application/json", ""), "ok"},
		"dropped":      {func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, "ok"},
		"404":          {reply(404, "text/plain", "no such page"), "failed"},
		"400":          {reply(400, "application/json", `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"no session"}}`), "failed"},
	} {
		for _, transport := range []string{"http", "sse"} {
			t.Run(name+" on "+transport, func(t *testing.T) {
				t.Parallel()
				r := newRigOf(t, "")
				var requests atomic.Int32
				d := r.deploy(func(w http.ResponseWriter, _ *http.Request) bool {
					early := requests.Add(1) <= 2
					if early {
						c.answer(w)
					}
					return early
				})
				said := r.exits(map[string]int{"ok": 0, "failed": 1}[c.verdict], "probe", d.url, "--json", "--transport", transport, "--call", "look")
				if r.want(said, `"verdict":"`+c.verdict); strings.Contains(said, "not serving yet") != (c.verdict == "ok") {
					t.Errorf("wrongly tried again, or not:\n%s", said)
				}
			})
		}
	}
}

func TestProbeHasOneDeadline(t *testing.T) {
	t.Parallel()
	r := newRigOf(t, "")
	failing := r.deploy(func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(http.StatusBadGateway); return true })
	hanging := r.deploy(func(_ http.ResponseWriter, req *http.Request) bool {
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
		return true
	})
	for _, d := range []*deployment{failing, hanging} {
		r.want(r.exits(3, "probe", d.url, "--json", "--timeout", "300ms"), `"verdict":"not_serving"`, "--timeout")
	}
}

func TestProbeChecksTokenToolsAndCall(t *testing.T) {
	t.Parallel()
	r := newRigOf(t, "")
	d := r.deploy(nil)
	r.env["OTHER"] = "stale"
	said := r.exits(1, "probe", d.url, "--token-env", "OTHER")
	r.want(said, "refused the token")
	r.wantNot(said, "stale", "not serving")

	lock := filepath.Join(t.TempDir(), "lock")
	r.exits(0, "pin", "--lock", lock, "--header", "Authorization: Bearer sesame", "--", d.url)
	r.wantNot(r.exits(0, "probe", d.url, "--lock", lock, "--call", "look"), "skip")
	pins, err := os.ReadFile(lock)
	r.must(err)
	drifted := r.file("lock", strings.NewReplacer(`:write"`, `:erase"`, `:look": "sha256:`, `:look": "sha256:0`).Replace(string(pins)))
	r.want(r.exits(1, "probe", d.url, "--lock", drifted), "missing erase, changed look, not pinned write")

	r.want(r.exits(1, "probe", d.url, "--call", "fail"), "no database for [redacted]")
	r.want(r.exits(1, "probe", d.url, "--call", "nope"), `no tool "nope"`)
	if r.want(r.exits(1, "probe", d.url, "--call", "write"), "not marked read-only"); d.writes.Load() != 0 {
		t.Error("a tool that is not read-only was called")
	}

	for _, only := range []string{oldEra, newEra} {
		r.exits(0, "probe", r.deploy(nil, only).url, "--transport", "http", "--call", "look")
	}
	r.want(r.exits(1, "probe", r.deploy(nil, newEra).url), "--transport")
}

func TestProbeRefusesBadInput(t *testing.T) {
	t.Parallel()
	r := newRigOf(t, "")
	d := r.deploy(func(http.ResponseWriter, *http.Request) bool { t.Error("a request was made"); return true })
	for says, args := range map[string][]string{
		"no token":     {d.url, "--token-env", "UNSET"},
		"one word":     {d.url, "--token-file", r.file("token", "Bearer sesame")},
		"damaged":      {d.url, "--lock", r.file("lock", "{")},
		"not JSON":     {d.url, "--call", "look", "--args", "{"},
		"--transport":  {d.url, "--transport", "ws"},
		"--protocol":   {d.url, "--protocol", "1999"},
		"credentials":  {strings.Replace(d.url, "//", "//me:sesame@", 1)},
		"http or http": {strings.TrimPrefix(d.url, "http://")},
	} {
		said := r.exits(2, append([]string{"probe"}, args...)...)
		r.want(said, says)
		r.wantNot(said, "sesame")
	}
	// Only the options are made, so nothing is sent to this name.
	_, err := new(app).probeOptions(r.ctx, "http://mcp.invalid/mcp", probeFlags{})
	r.want(show(0, err), "--allow-http")

	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	r.want(r.exits(1, "probe", untrusted.URL), "certificate")
}
