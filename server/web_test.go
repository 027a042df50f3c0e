package server_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/sse"
	"github.com/patchbay/patchbay/server"
)

func listen(t *testing.T, srv *server.Server) string {
	web := httptest.NewServer(srv.Handler())
	t.Cleanup(func() {
		srv.Close()
		web.Close()
	})
	return web.URL + "/mcp"
}

// visitor is a client that speaks raw frames over HTTP.
type visitor struct {
	speaker
	t      *testing.T
	audit  auditor
	url    string
	header http.Header
}

func visit(t *testing.T, url, version string) *visitor {
	return &visitor{
		speaker: speaker{version: version, caps: everyInput}, t: t, audit: newAuditor(t), url: url,
		header: http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}},
	}
}

// join makes the handshake, if the revision has one.
func (v *visitor) join() *visitor {
	v.t.Helper()
	if v.version != modern {
		r := v.post(v.hello())
		equal(v.t, r.next().at("result", "protocolVersion").text(), v.version)
		v.header.Set("Mcp-Session-Id", r.header.Get("Mcp-Session-Id"))
		equal(v.t, v.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`).status, http.StatusAccepted)
	}
	v.header.Set("Mcp-Protocol-Version", v.version)
	return v
}

// reply is an HTTP response, read frame by frame.
type reply struct {
	v      *visitor
	status int
	header http.Header
	body   io.Reader
	events *sse.Reader
	lastID string
	hangUp func()
}

// do sends a request, with further headers given as names and values.
func (v *visitor) do(method string, body io.Reader, headers ...string) *reply {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	req, err := http.NewRequestWithContext(ctx, method, v.url, body)
	must(v.t, err)
	req.Header = v.header.Clone()
	for ; len(headers) > 0; headers = headers[2:] {
		req.Header.Set(headers[0], headers[1])
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	// The request has a connection of its own. With "Connection: close" the server would
	// not drain a body that it refuses, and a reset could overtake the refusal.
	own := &http.Client{Transport: new(http.Transport)}
	resp, err := own.Do(req) //nolint:bodyclose // hangUp does
	must(v.t, err)
	r := &reply{v: v, status: resp.StatusCode, header: resp.Header, body: resp.Body, hangUp: func() {
		cancel()
		resp.Body.Close()
		own.CloseIdleConnections()
	}}
	v.t.Cleanup(r.hangUp)
	if resp.Header.Get("Content-Type") == "text/event-stream" {
		r.events = sse.NewReader(resp.Body, 64<<20)
	}
	return r
}

// post sends a valid message, with the headers that its era mirrors.
func (v *visitor) post(text string, headers ...string) *reply {
	v.t.Helper()
	v.audit.client(text)
	if f := frame(text); v.version == modern {
		name := f.at("params", "name") + f.at("params", "taskId")
		headers = append([]string{"Mcp-Method", f.at("method").text(), "Mcp-Name", name.text()}, headers...)
	}
	return v.do(http.MethodPost, strings.NewReader(text), headers...)
}

func (v *visitor) tool(name string, headers ...string) *reply {
	v.t.Helper()
	return v.post(v.request("tools/call", `"name":"`+name+`"`, `"progressToken":1`), headers...)
}

// text returns the whole body.
func (r *reply) text() frame {
	r.v.t.Helper()
	body, err := io.ReadAll(r.body)
	must(r.v.t, err)
	return frame(body)
}

// next returns the next frame, or "" at the end of a stream.
func (r *reply) next() frame {
	r.v.t.Helper()
	if r.events == nil {
		return r.v.audit.server(r.text())
	}
	for {
		event, err := r.events.Next()
		if errors.Is(err, io.EOF) {
			return ""
		}
		must(r.v.t, err)
		if r.lastID = event.ID; len(event.Data) > 0 {
			return r.v.audit.server(frame(event.Data))
		}
	}
}

// refused checks the status and the words of an error.
func (r *reply) refused(status int, words ...string) {
	r.v.t.Helper()
	body := r.text()
	if r.status != status {
		r.v.t.Fatalf("got status %d with %s, want %d", r.status, body, status)
	}
	contains(r.v.t, body.at("error"), words...)
	equal(r.v.t, r.header.Get("Retry-After") != "", status == http.StatusServiceUnavailable)
}
