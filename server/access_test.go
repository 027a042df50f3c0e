package server_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// The addresses here are only words in requests: nothing is dialed.
func TestHostAndOrigin(t *testing.T) {
	const loopback, public = "127.0.0.1", "192.0.2.1"
	named := server.HTTPOptions{AllowedHosts: []string{"mcp.example"}, AllowedOrigins: []string{"https://app.example"}}
	for _, c := range []struct {
		opts                server.HTTPOptions
		local, host, origin string
		allowed             bool
	}{
		{local: loopback, host: "localhost:80", allowed: true},
		{local: loopback, host: "[::1]:80", origin: "http://localhost:6274", allowed: true},
		{local: loopback, host: "evil.example"},
		{local: loopback, host: "localhost.evil.example"},
		{local: loopback, host: "evil.example", origin: "http://evil.example"},
		{local: loopback, host: "localhost", origin: "http://evil.example"},
		{local: loopback, host: "localhost", origin: "null"},
		{local: public, host: public, allowed: true},
		{local: public, host: public, origin: "http://localhost"},
		{local: public, host: "evil.example"},
		{opts: named, local: loopback, host: "MCP.example:443", origin: "https://app.example", allowed: true},
		{opts: named, local: public, host: "mcp.example", origin: "https://mcp.example", allowed: true},
		{opts: named, local: public, host: "mcp.example", origin: "http://app.example"},
		{opts: named, local: public, host: public},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(c.local)})
		req := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.host+"/", strings.NewReader((&speaker{version: handshake, caps: "{}"}).hello()))
		if c.origin != "" {
			req.Header.Set("Origin", c.origin)
		}
		w := httptest.NewRecorder()
		newServer(t, server.Options{HTTP: c.opts}).Handler().ServeHTTP(w, req)
		if want := map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[c.allowed]; w.Code != want {
			t.Errorf("%+v: got status %d, want %d", c, w.Code, want)
		}
	}
	r := visit(t, listen(t, newServer(t, server.Options{HTTP: named})), modern).do(http.MethodOptions, nil, "Origin", "https://app.example")
	equal(t, r.status, http.StatusNoContent)
	equal(t, r.header.Get("Access-Control-Allow-Origin"), "https://app.example")
}

func verify(_ context.Context, token string) (*server.Principal, error) {
	switch token {
	case "ada", "eve":
		return &server.Principal{Subject: token, Scopes: []string{"use"}}, nil
	case "weak":
		return &server.Principal{Subject: token}, nil
	case "outage":
		return nil, fmt.Errorf("keys: %w", server.ErrUnavailable)
	case "nobody":
		return nil, nil
	case "panic":
		panic("no")
	}
	return nil, errors.New("never heard of " + token)
}

func TestBearerTokens(t *testing.T) {
	srv := newServer(t, server.Options{HTTP: server.HTTPOptions{Auth: &server.Auth{
		Verify: verify, Resource: "https://mcp.example/mcp", Issuers: []string{"https://login.example"}, Scopes: []string{"use"},
	}}})
	addTool(t, srv, "who", func(_ context.Context, req *server.Request) (string, error) { return req.Principal().Subject, nil })
	addTool(t, srv, "interview", interview)
	addToolAs(t, srv, taskTool("task", mcp.TaskRequired), sayOK)
	endpoint := listen(t, srv)
	v := visit(t, endpoint, modern).join()

	r := v.tool("who")
	r.refused(http.StatusUnauthorized)
	const metadata = "/.well-known/oauth-protected-resource/mcp"
	equal(t, r.header.Get("WWW-Authenticate"), `Bearer realm="mcp", resource_metadata="https://mcp.example`+metadata+`", scope="use"`)
	contains(t, visit(t, strings.TrimSuffix(endpoint, "/mcp")+metadata, modern).do(http.MethodGet, nil).text(),
		`"resource":"https://mcp.example/mcp"`, `"authorization_servers":["https://login.example"]`)
	visit(t, endpoint, mcp.Protocol20241105).do(http.MethodGet, nil).refused(http.StatusUnauthorized)
	for _, token := range []string{"s3cret", "nobody", "panic"} {
		r = v.tool("who", "Authorization", "Bearer "+token)
		equal(t, r.status, http.StatusUnauthorized)
		contains(t, r.header.Get("WWW-Authenticate"), "invalid_token")
		equal(t, strings.Contains(string(r.text()), token), false)
	}
	v.tool("who", "Authorization", "Bearer weak").refused(http.StatusForbidden, "scope")
	v.tool("who", "Authorization", "Bearer outage").refused(http.StatusServiceUnavailable)

	// Sealed state, tasks and sessions are of no use to another principal.
	eve := []string{"Authorization", "Bearer eve"}
	v.header.Set("Authorization", "bearer ada")
	equal(t, v.tool("who").next().said(), "ada")
	round := v.request("tools/call", `"name":"interview"`+nextRound(v.tool("interview").next(), oblige), "")
	contains(t, v.post(round, eve...).next().at("error"), "another request, user or key")
	equal(t, v.post(round).next().code(), "")

	v.caps = withTasks
	poll := v.request("tasks/get", `"taskId":`+string(v.tool("task").next().at("result", "taskId")), "")
	equal(t, v.post(poll, eve...).next().code(), "-32602")
	equal(t, v.post(poll).next().code(), "")

	old := visit(t, endpoint, handshake)
	old.header.Set("Authorization", "Bearer ada")
	equal(t, old.join().tool("who").next().said(), "ada")
	old.tool("who", eve...).refused(http.StatusNotFound)
}
