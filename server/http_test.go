package server_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// addSteps adds a tool that reports progress, and again each time it is told to,
// until the channel is closed.
func addSteps(t *testing.T, srv *server.Server) (step chan struct{}, stopped chan error) {
	step, stopped = make(chan struct{}), make(chan error, 10)
	addTool(t, srv, "steps", func(ctx context.Context, req *server.Request) (string, error) {
		for n, more := 1.0, true; more; n++ {
			req.Progress(mcp.Progress{Progress: n})
			select {
			case _, more = <-step:
			case <-ctx.Done():
				stopped <- ctx.Err()
				return "", ctx.Err()
			}
		}
		return "stepped", nil
	})
	return step, stopped
}

func TestOneEndpointServesEveryRevision(t *testing.T) {
	srv := newServer(t, server.Options{})
	addTool(t, srv, "quick", sayOK)
	endpoint := listen(t, srv)
	eachOf(t, func(t *testing.T, version string) {
		v := visit(t, endpoint, version).join()
		for _, body := range []string{"", "{}", "[]", "[1", "null", `{"jsonrpc":"2.0","id":1}`} {
			v.do(http.MethodPost, strings.NewReader(body)).refused(http.StatusBadRequest, `"code":-32`)
			equal(t, v.tool("quick").next().said(), "ok")
		}
		batch := "[" + v.request("tools/list", "", "") + "," + v.request("tools/list", "", "") + "]"
		if revision.Find(version).Batches {
			equal(t, len(v.post(batch).next().list()), 2)
			equal(t, v.post("["+cancellation(99)+"]").status, http.StatusAccepted)
		} else {
			v.do(http.MethodPost, strings.NewReader(batch)).refused(http.StatusBadRequest, "-32600", "batches")
		}
		v.tool("quick", "Content-Type", "text/plain").refused(http.StatusUnsupportedMediaType)
		v.tool("quick", "Accept", "text/html").refused(http.StatusNotAcceptable)
		v.tool("quick", "Mcp-Protocol-Version", "1999").refused(http.StatusBadRequest)
		for _, accept := range []string{"application/json", "text/event-stream"} {
			r := v.tool("quick", "Accept", accept)
			equal(t, r.header.Get("Content-Type"), accept)
			equal(t, r.next().said(), "ok")
		}
	})
}

func TestStatelessHTTP(t *testing.T) {
	srv := newServer(t, server.Options{})
	_, stopped := addSteps(t, srv)
	addTool(t, srv, "ask", askName)
	addToolAs(t, srv, mcp.Tool{Name: "routed", InputSchema: []byte(`{"properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)}, sayOK)
	v := visit(t, listen(t, srv), modern).join()

	v.tool("ask", "Mcp-Name", "steps").refused(http.StatusBadRequest, "-32020", "Mcp-Name")
	v.tool("ask", "Mcp-Method", "tools/list").refused(http.StatusBadRequest, "-32020", "Mcp-Method")
	routed := v.request("tools/call", `"name":"routed","arguments":{"region":"é"}`, "")
	v.post(routed).refused(http.StatusBadRequest, "-32020", "Region")
	equal(t, v.post(routed, "Mcp-Param-Region", "=?base64?w6k=?=").next().said(), "ok")
	v.post(v.request("unheard", "", "")).refused(http.StatusNotFound, "-32601")
	v.do(http.MethodGet, nil).refused(http.StatusMethodNotAllowed)
	v.caps = "{}"
	v.tool("ask").refused(http.StatusBadRequest, "-32021")

	r := v.tool("steps")
	equal(t, r.next().at("params", "progress"), "1")
	equal(t, r.header.Get("Mcp-Session-Id"), "")
	r.hangUp()
	equal(t, errors.Is(<-stopped, context.Canceled), true)
}

func TestSession(t *testing.T) {
	srv := newServer(t, server.Options{})
	_, stopped := addSteps(t, srv)
	addTool(t, srv, "ask", askName)
	v := visit(t, listen(t, srv), handshake).join()

	call := v.tool("ask")
	question := call.next()
	equal(t, v.post(response(question, oblige(question))).status, http.StatusAccepted)
	equal(t, call.next().said(), "hello Ada")
	equal(t, call.next(), "")

	call = v.tool("steps")
	call.next()
	v.post(cancellation(v.lastID))
	<-stopped
	equal(t, call.next(), "")

	v.do(http.MethodGet, nil, "Mcp-Protocol-Version", "1999").refused(http.StatusBadRequest, "1999")
	main := v.do(http.MethodGet, nil)
	addTool(t, srv, "new", sayOK)
	equal(t, main.next().at("method").text(), mcp.NotifyToolsChanged)

	call = v.tool("steps")
	call.next()
	equal(t, v.do(http.MethodDelete, nil).status, http.StatusOK)
	contains(t, call.next().at("error"), "disconnected")
	equal(t, main.next(), "")
	v.tool("new").refused(http.StatusNotFound, "session")
	v.header.Del("Mcp-Session-Id")
	v.tool("new").refused(http.StatusBadRequest, "initialize")
}

func TestResumingAStream(t *testing.T) {
	srv := newServer(t, server.Options{HTTP: server.HTTPOptions{Limits: server.HTTPLimits{ReplayBytes: 2000}}})
	step, _ := addSteps(t, srv)
	addTool(t, srv, "chatty", func(_ context.Context, req *server.Request) (string, error) {
		for n := range 100 {
			req.Progress(mcp.Progress{Progress: float64(n)})
		}
		return "", nil
	})
	v := visit(t, listen(t, srv), handshake).join()
	call := v.tool("steps")
	call.next()
	call.hangUp()
	step <- struct{}{}
	close(step)

	resumed := v.do(http.MethodGet, nil, "Last-Event-ID", call.lastID)
	equal(t, resumed.next().at("params", "progress"), "2")
	equal(t, resumed.next().said(), "stepped")
	equal(t, v.do(http.MethodGet, nil, "Last-Event-ID", resumed.lastID).status, http.StatusNoContent)

	// A connected client gets all, however small the buffer, which then holds no older stream.
	chatty, frames := v.tool("chatty"), 0
	for chatty.next() != "" {
		frames++
	}
	equal(t, frames, 101)
	v.do(http.MethodGet, nil, "Last-Event-ID", call.lastID).refused(http.StatusGone, "replay buffer in bytes (2000)")
}

func TestHTTPWithSSE(t *testing.T) {
	srv := newServer(t, server.Options{})
	_, stopped := addSteps(t, srv)
	addTool(t, srv, "roots", func(_ context.Context, req *server.Request) (string, error) {
		roots, err := req.Roots("k")
		return strings.Repeat("root", len(roots)), err
	})
	v := visit(t, listen(t, srv)+"?tenant=a", mcp.Protocol20241105)
	stream := v.do(http.MethodGet, nil, "Accept", "text/event-stream")
	first, err := stream.events.Next()
	must(t, err)
	equal(t, first.Type, "endpoint")
	contains(t, string(first.Data), "/mcp?", "tenant=a")
	base, _ := url.Parse(v.url)
	target, err := base.Parse(string(first.Data))
	must(t, err)
	v.url = target.String()

	equal(t, v.post(v.hello()).status, http.StatusAccepted)
	equal(t, stream.next().at("result", "protocolVersion").text(), mcp.Protocol20241105)
	v.do(http.MethodPost, strings.NewReader("{}")).refused(http.StatusBadRequest)
	v.tool("roots")
	question := stream.next()
	v.post(response(question, oblige(question)))
	equal(t, stream.next().said(), "root")
	v.tool("steps")
	stream.next()
	stream.hangUp()
	<-stopped
	v.tool("roots").refused(http.StatusNotFound)
}

func TestHTTPLimits(t *testing.T) {
	srv := newServer(t, server.Options{
		Limits: server.Limits{MessageBytes: 100_000},
		HTTP:   server.HTTPOptions{Limits: server.HTTPLimits{Requests: 1, Sessions: 1, Streams: 1}},
	})
	_, stopped := addSteps(t, srv)
	addTool(t, srv, "quick", sayOK)
	endpoint := listen(t, srv)
	v, old := visit(t, endpoint, modern).join(), visit(t, endpoint, handshake).join()

	call := v.request("tools/call", `"name":"quick"`, "")
	full := call + strings.Repeat(" ", 100_000-len(call))
	equal(t, v.post(full).next().said(), "ok")
	v.post(full+" ").refused(http.StatusRequestEntityTooLarge, "message size in bytes (100000)")
	v.do(http.MethodPost, io.MultiReader(strings.NewReader(full+" "))).refused(http.StatusRequestEntityTooLarge, "message size") // of no stated length

	old.do(http.MethodGet, nil)
	second := visit(t, endpoint, handshake)
	second.post(second.hello()).refused(http.StatusServiceUnavailable, "protocol sessions (1)")
	v.post(v.request("subscriptions/listen", `"notifications":{}`, "")).refused(http.StatusServiceUnavailable, "open HTTP streams (1)")

	// A full server still hears a cancellation.
	running := old.tool("steps")
	running.next()
	v.tool("quick").refused(http.StatusServiceUnavailable, "concurrent HTTP requests (1)")
	old.post(cancellation(old.lastID))
	<-stopped
	equal(t, running.next(), "")
	equal(t, v.tool("quick").next().said(), "ok")

	old.do(http.MethodDelete, nil)
	second.join()
}

func TestSlowSender(t *testing.T) {
	srv := newServer(t, server.Options{HTTP: server.HTTPOptions{Limits: server.HTTPLimits{Transfer: 500 * time.Millisecond}}})
	body, sender := io.Pipe()
	defer sender.Close()
	go sender.Write([]byte("{")) //nolint:errcheck // the response tells
	visit(t, listen(t, srv), modern).do(http.MethodPost, body).refused(http.StatusRequestTimeout, "time to send a body")
}

// record serves one POST without a network.
func record(srv *server.Server, target, body string, headers ...string) *httptest.ResponseRecorder {
	req, w := httptest.NewRequest(http.MethodPost, target, strings.NewReader(body)), httptest.NewRecorder()
	for ; len(headers) > 0; headers = headers[2:] {
		req.Header.Set(headers[0], headers[1])
	}
	srv.Handler().ServeHTTP(w, req)
	return w
}

func TestIdleSessionsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t, server.Options{HTTP: server.HTTPOptions{Limits: server.HTTPLimits{SessionIdle: time.Minute}}})
		addTool(t, srv, "long", func(context.Context, *server.Request) (string, error) {
			time.Sleep(2 * time.Minute)
			return "at last", nil
		})
		s := speaker{version: handshake, caps: "{}"}
		id := record(srv, "http://localhost/", s.hello()).Header().Get("Mcp-Session-Id")
		call := func() *httptest.ResponseRecorder {
			return record(srv, "http://localhost/", s.request("tools/call", `"name":"long"`, ""), "Mcp-Session-Id", id)
		}
		for range 2 {
			time.Sleep(59 * time.Second)
			contains(t, call().Body.String(), "retry: ", ":\n\n", "at last") // primed, and kept alive
		}
		time.Sleep(61 * time.Second)
		equal(t, call().Code, http.StatusNotFound)
		equal(t, len(srv.Conns()), 0)
	})
}

func TestShutdownOverHTTP(t *testing.T) {
	srv := newServer(t, server.Options{})
	step, _ := addSteps(t, srv)
	endpoint := listen(t, srv)
	v, old := visit(t, endpoint, modern).join(), visit(t, endpoint, handshake).join()
	listening, main := v.post(v.request("subscriptions/listen", `"notifications":{}`, "")), old.do(http.MethodGet, nil)
	calls := []*reply{v.tool("steps"), old.tool("steps")}
	listening.next()

	done := make(chan error)
	go func() { done <- srv.Shutdown(t.Context()) }()
	equal(t, listening.next().at("result", "resultType").text(), "complete")
	equal(t, main.next(), "")
	v.tool("steps").refused(http.StatusServiceUnavailable, "shutting down")
	old.tool("steps").refused(http.StatusServiceUnavailable, "shutting down")
	close(step)
	for _, call := range calls {
		call.next()
		equal(t, call.next().said(), "stepped")
	}
	must(t, <-done)
}

func TestFullServerDropsTheQuestionsOfVanishedClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t, server.Options{HTTP: server.HTTPOptions{Limits: server.HTTPLimits{Requests: 2}}})
		addTool(t, srv, "ask", askName)
		addTool(t, srv, "quick", sayOK)
		s := speaker{version: handshake, caps: everyInput}
		join := func() string { return record(srv, "http://localhost/", s.hello()).Header().Get("Mcp-Session-Id") }
		ask := func(ctx context.Context, session string) {
			body := strings.NewReader(s.request("tools/call", `"name":"ask"`, ""))
			req := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/", body)
			req.Header.Set("Mcp-Session-Id", session)
			go srv.Handler().ServeHTTP(httptest.NewRecorder(), req)
			synctest.Wait()
		}
		other := join()
		quick := func() int {
			defer time.Sleep(time.Second)
			return record(srv, "http://localhost/", s.request("tools/call", `"name":"quick"`, ""), "Mcp-Session-Id", other).Code
		}
		leaving, vanish := context.WithCancel(t.Context())
		ask(leaving, join())
		ask(t.Context(), join())
		vanish()
		for range 2 { // it may only be reconnecting
			equal(t, quick(), http.StatusServiceUnavailable)
		}
		time.Sleep(time.Minute)
		equal(t, quick(), http.StatusServiceUnavailable)
		equal(t, quick(), http.StatusOK)

		// The client that stayed has kept its place.
		ask(t.Context(), join())
		equal(t, quick(), http.StatusServiceUnavailable)
	})
}
