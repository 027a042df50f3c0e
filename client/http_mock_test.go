package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

const (
	webModern    = mcp.Protocol20260728
	webHandshake = mcp.Protocol20251125
	webDone      = `{"resultType":"complete","content":[{"type":"text","text":"done"}]}`
)

// webRequest is one HTTP request as a webServer sees it.
type webRequest struct {
	w    http.ResponseWriter
	http *http.Request

	ID     json.RawMessage
	Method string // of the message, or else of the HTTP request
	Params struct{ Name string }
	Result struct{ Content struct{ Asker string } }
}

func (r *webRequest) response(result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, r.ID, result)
}

// write sends a head, or does nothing about it if one has gone, and then text.
func (r *webRequest) write(contentType, text string) {
	r.w.Header().Set("Content-Type", contentType)
	_, _ = io.WriteString(r.w, text)
}

func (r *webRequest) reply(result string) { r.write("application/json", r.response(result)) }

func (r *webRequest) stream(text string) {
	r.write("text/event-stream; charset=utf-8", text)
	r.w.(http.Flusher).Flush()
}

func (r *webRequest) refuse(status, code int, message string) {
	r.w.Header().Set("Content-Type", "application/json")
	r.w.WriteHeader(status)
	_, _ = fmt.Fprintf(r.w, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`, code, message)
}

// stall returns when the client has gone.
func (r *webRequest) stall() { <-r.http.Context().Done() }

// webHooks replaces a webServer's behaviour by method, or by the name of a tool.
type webHooks map[string]func(*webRequest)

// webServer is a Streamable HTTP server written by hand, so that it can
// misbehave. Its tools are "ok", "odd" and one named after its deploy; none is
// marked safe to repeat.
type webServer struct {
	*httptest.Server
	version string
	hooks   webHooks

	deploy   atomic.Int32 // sessions of earlier deploys are unknown
	expired  func(*webRequest)
	accepted atomic.Int32 // connections

	mu   sync.Mutex
	seen []*webRequest
}

func newWebServer(t *testing.T, version string, hooks webHooks) *webServer {
	s := &webServer{version: version, hooks: hooks, expired: func(r *webRequest) { r.w.WriteHeader(http.StatusNotFound) }}
	s.Server = httptest.NewUnstartedServer(s)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.accepted.Add(1)
		}
	}
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func (s *webServer) session() string { return fmt.Sprint("session-", s.deploy.Load()) }

func (s *webServer) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r := &webRequest{w: w, http: req, Method: req.Method}
	body, _ := io.ReadAll(req.Body)
	_ = json.Unmarshal(body, r)
	if hook := s.hooks["*"]; hook != nil && req.URL.Path != "/moved" {
		hook(r)
		return
	}
	switch session := req.Header.Get("Mcp-Session-Id"); {
	case s.version == webModern || r.Method == mcp.MethodInitialize:
	case session == "":
		r.refuse(http.StatusBadRequest, -32000, "Server not initialized")
		return
	case session != s.session():
		s.expired(r)
		return
	}
	s.mu.Lock()
	s.seen = append(s.seen, r)
	s.mu.Unlock()
	for _, key := range []string{r.Params.Name, r.Method} {
		if hook := s.hooks[key]; hook != nil {
			hook(r)
			return
		}
	}
	s.behave(r)
}

func (s *webServer) behave(r *webRequest) {
	switch {
	case r.Method == "server/discover":
		r.reply(`{"resultType":"complete","supportedVersions":["` + s.version + `"],"capabilities":{"tools":{}},"ttlMs":0,"cacheScope":"public"}`)
	case r.Method == mcp.MethodInitialize:
		r.w.Header().Set("Mcp-Session-Id", s.session())
		r.reply(webInitialized(s.version))
	case r.Method == "tools/list":
		r.reply(fmt.Sprintf(`{"tools":[{"name":"ok",%[1]s},{"name":"odd",%[1]s},{"name":"since-%d",%[1]s}]}`,
			`"inputSchema":{"type":"object"}`, s.deploy.Load()))
	case r.Method == "tools/call":
		r.reply(webDone)
	case r.http.Method != http.MethodPost:
		r.w.WriteHeader(http.StatusMethodNotAllowed)
	default:
		r.w.WriteHeader(http.StatusAccepted)
	}
}

func webInitialized(version string) string {
	return `{"protocolVersion":"` + version + `","capabilities":{"tools":{}},"serverInfo":{"name":"web","version":"1"}}`
}

// served returns the headers of the requests with a method or tool name that got
// past the session check.
func (s *webServer) served(key string) (headers []http.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.seen {
		if r.Method == key || r.Params.Name == key {
			headers = append(headers, r.http.Header)
		}
	}
	return headers
}

func (s *webServer) connect(t *testing.T) *client.Client {
	return webConnect(t, client.Endpoint{URL: s.URL}, nil)
}

// webContext ends only if a test hangs.
func webContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func webConnect(t *testing.T, endpoint client.Endpoint, opts *client.Options) *client.Client {
	t.Helper()
	c, err := client.Connect(webContext(t), endpoint, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func webWantDone(t *testing.T, c *client.Client, tool string) {
	t.Helper()
	if r := c.Call(webContext(t), tool, nil); r.Outcome != client.OK || r.Text() != "done" {
		t.Errorf("%s: %v, %q, %v", tool, r.Outcome, r.Text(), r.Err)
	}
}

// webWantFailure calls the tool "odd" and returns its error.
func webWantFailure(t *testing.T, c *client.Client, cause string, mayHaveRun bool) error {
	t.Helper()
	r := c.Call(webContext(t), "odd", nil)
	if r.Outcome != client.ProtocolError || !strings.Contains(fmt.Sprint(r.Err), cause) || r.MayHaveRun != mayHaveRun {
		t.Errorf("got %v, %v, may have run: %v; want a protocol error with %q, %v", r.Outcome, r.Err, r.MayHaveRun, cause, mayHaveRun)
	}
	return r.Err
}

func webAwait[T any](t *testing.T, ch <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-ch:
	case <-webContext(t).Done():
		t.Fatal("waited in vain")
	}
	return v
}

func webBothEras(t *testing.T, test func(t *testing.T, version string)) {
	for _, version := range []string{webModern, webHandshake} {
		t.Run(version, func(t *testing.T) { test(t, version) })
	}
}
