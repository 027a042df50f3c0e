package auth_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// pipes is a network in memory with one listener, which works on a fake clock.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return &net.UnixAddr{Name: "pipes"} }
func (p pipes) Close() error   { close(p); return nil }

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p <- far
	return near, nil
}

// serveProtected runs a real MCP server that takes w's tokens, and returns the
// client that reaches both.
func serveProtected(t *testing.T, w *world) *http.Client {
	srv := server.New(server.Options{Name: "protected", Version: "1", HTTP: server.HTTPOptions{Auth: &server.Auth{
		Resource: w.resource, Issuers: []string{w.issuer}, Scopes: []string{"read"},
		Verify: func(_ context.Context, token string) (*server.Principal, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			scope, ok := w.access[token]
			if !ok {
				return nil, errors.New("unknown token")
			}
			return &server.Principal{Subject: "user", Scopes: strings.Fields(scope)}, nil
		},
	}}})
	err := server.AddTool(srv, mcp.Tool{Name: "hello"}, func(context.Context, *server.Request, struct{}) (string, error) { return "hello", nil })
	if err != nil {
		t.Fatal(err)
	}
	mux, network := http.NewServeMux(), make(pipes)
	mux.Handle("mcp.example/", srv.Handler())
	mux.Handle("as.example/", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		r.URL.Scheme = "https"
		w.ServeHTTP(rw, r)
	}))
	front, pool := &http.Server{Handler: mux}, &http.Transport{DialTLSContext: network.dial}
	go func() { _ = front.Serve(network) }()
	t.Cleanup(func() {
		synctest.Wait()
		srv.Close()
		pool.CloseIdleConnections()
		front.Close()
		time.Sleep(time.Minute) // for connections that linger before they close
	})
	return &http.Client{Transport: pool}
}

func TestOverEveryTransport(t *testing.T) {
	for _, tc := range []struct {
		transport client.Transport
		protocol  string
	}{{"", ""}, {client.StreamableHTTP, "2025-11-25"}, {client.StreamableHTTP, "2025-06-18"}, {client.StreamableHTTP, "2025-03-26"}, {client.SSE, "2024-11-05"}} {
		inWorld(t, func(t *testing.T, w *world) {
			t.Log(tc)
			ctx, pool := t.Context(), serveProtected(t, w)
			connect := func(browser auth.Browser) (*client.Client, error) {
				hc := w.newClient(auth.Options{HTTPClient: pool, Browser: browser}).HTTPClient()
				return client.Connect(ctx, client.Endpoint{URL: w.resource, Transport: tc.transport, HTTPClient: hc}, &client.Options{Protocol: tc.protocol})
			}
			if _, err := connect(nil); !errors.Is(err, auth.ErrLoginRequired) {
				t.Fatalf("without a browser: %v", err)
			}
			slow, err := connect(func(ctx context.Context, login *auth.Login) (url.Values, error) {
				time.Sleep(5 * time.Minute)
				return w.browser(ctx, login)
			})
			if err != nil {
				t.Fatalf("with a person slower than the start limit: %v", err)
			}
			slow.Close()
			w.wantCount("authorize", 1)

			c, err := connect(nil)
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			forget := func(tokens ...map[string]string) {
				w.mu.Lock()
				defer w.mu.Unlock()
				for _, m := range tokens {
					clear(m)
				}
			}
			forget(w.access)
			var wg sync.WaitGroup
			for range 32 {
				wg.Go(func() {
					if r := c.Call(ctx, "hello", nil); r.Text() != "hello" {
						t.Error(r.Err)
					}
				})
			}
			wg.Wait()
			w.wantCount("refresh_token", 1)

			forget(w.access, w.refresh)
			if r := c.Call(ctx, "hello", nil); r.Outcome != client.ProtocolError || !errors.Is(r.Err, auth.ErrLoginRequired) || r.MayHaveRun {
				t.Errorf("after a revocation: %+v", r)
			}
			if err := w.newClient(auth.Options{HTTPClient: pool, Browser: w.browser}).Login(ctx); err != nil {
				t.Fatal(err)
			}
			if r := c.Call(ctx, "hello", nil); r.Text() != "hello" {
				t.Errorf("after a new login: %v", r.Err)
			}
		})
	}
}

// A server of 2026-07-28 also rejects the handshake that follows the probe, and
// that must not hide why it rejected the probe.
func TestConnectReportsMissingScopes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.loggedIn()
		for token := range w.access {
			w.access[token] = ""
		}
		w.routes[w.resource] = func(rw http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Mcp-Method") == "server/discover" {
				w.serveMCP(rw, r)
			} else {
				rw.WriteHeader(http.StatusBadRequest)
			}
		}
		_, err := client.Connect(t.Context(), client.Endpoint{URL: w.resource, HTTPClient: c.HTTPClient()}, nil)
		w.wantError(err, "HTTP 403")
	})
}
