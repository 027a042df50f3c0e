package limits

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// crowd makes n requests at once, and returns the limit that the last refusal names.
func crowd(t *testing.T, n int, method, body string, header ...string) error {
	srv := serving(mcp.Tool{}, func(ctx context.Context, _ *server.Request) error { <-ctx.Done(); return nil })
	responses := make([]*httptest.ResponseRecorder, n)
	var requests sync.WaitGroup
	for i := range responses {
		r := httptest.NewRequestWithContext(t.Context(), method, "http://localhost/", strings.NewReader(body))
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set("Accept", "application/json, text/event-stream")
		for i := 0; i < len(header); i += 2 {
			r.Header.Set(header[i], header[i+1])
		}
		responses[i] = httptest.NewRecorder()
		requests.Go(func() { srv.Handler().ServeHTTP(responses[i], r) })
		synctest.Wait()
	}
	var refusal error
	if last := responses[n-1]; last.Code != http.StatusOK {
		refusal = limitIn(errors.New(last.Body.String()))
	}
	srv.Close()
	requests.Wait()
	return refusal
}

func TestHTTPServerDefaults(t *testing.T) {
	try(t,
		trial{"concurrent HTTP requests", 1024, 1024, 4000, func(t *testing.T, n int) error {
			meta := fmt.Sprintf(`{%q:%q,%q:{}}`, mcp.MetaProtocolVersion, stateless, mcp.MetaClientCapabilities)
			return crowd(t, n, http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","_meta":`+meta+`}}`,
				"MCP-Protocol-Version", stateless, "Mcp-Method", mcp.MethodCallTool, "Mcp-Name", "t")
		}},
		trial{"open HTTP streams", 4096, 4096, 10_000, func(t *testing.T, n int) error { return crowd(t, n, http.MethodGet, "") }},
	)
}

func TestProtocolSessionsKept(t *testing.T) {
	srv := server.New(server.Options{})
	defer srv.Close()
	const hello = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"` + handshake + `","capabilities":{}}}`
	for n := 1; n <= 6000; n++ {
		w := httptest.NewRecorder()
		if srv.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodPost, "http://localhost/", strings.NewReader(hello))); w.Code != http.StatusOK {
			t.Fatalf("session %d: %s", n, w.Body)
		}
		if (n == 4096 || n == 6000) && len(srv.Conns()) != 4096 {
			t.Errorf("%d sessions are kept of %d", len(srv.Conns()), n)
		}
	}
}

func TestRedirectsFollowed(t *testing.T) {
	for hops, arrives := range map[int]bool{5: true, 1000: false} {
		srv := server.New(server.Options{})
		srv.SetCapabilities(&mcp.ServerCapabilities{})
		web := &http.Client{Transport: direct{http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if len(r.URL.Path) <= hops {
				http.Redirect(w, r, r.URL.Path+"x", http.StatusTemporaryRedirect)
			} else {
				srv.Handler().ServeHTTP(w, r)
			}
		})}}
		c, err := client.Connect(t.Context(), client.Endpoint{URL: "http://localhost/", HTTPClient: web}, &client.Options{Protocol: stateless})
		if err == nil {
			c.Close()
		}
		if srv.Close(); (err == nil) != arrives || err != nil && !strings.Contains(err.Error(), "5 times at most") {
			t.Errorf("after %d redirects: %v", hops, err)
		}
	}
}
