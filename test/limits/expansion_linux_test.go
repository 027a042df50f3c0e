//go:build capped && !race

package limits

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/gateway"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
)

// These inputs are small, and would be large once they had been acted on.
func TestCappedExpansion(t *testing.T) {
	capped(t, "a reply that unpacks to 1 GiB", lineBudget, func(t *testing.T) {
		var part bytes.Buffer
		packed := gzip.NewWriter(&part)
		must(packed.Write(bytes.Repeat([]byte(" "), mib)))
		check(packed.Close())
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(bytes.Repeat(part.Bytes(), 1024)) // the client stops reading
		}))
		defer web.Close()
		_, err := client.Connect(t.Context(), client.Endpoint{URL: web.URL}, &client.Options{Protocol: stateless})
		wantLimit(t, err, "message size", messageLimit)
	})

	capped(t, "an audit of JSON within 200 strings", 100*mib, func(t *testing.T) {
		args, escape := `{"password":"s3cret"}`, strings.NewReplacer(`\`, `\u005c`, `"`, `\u0022`)
		for range 200 {
			args = `{"a":"` + escape.Replace(args) + `"}`
		}
		var log bytes.Buffer
		s := connect(t, scripted(stateless, mcptest.Respond("done")), host.Options{Audit: session.Audit{Logger: slog.New(slog.NewJSONHandler(&log, nil))}})
		if wantOK(t, s.Call(t.Context(), "s:t", []byte(args))); log.Len() > kib || !strings.Contains(log.String(), "[redacted]") {
			t.Errorf("recorded %.2000s", log.String())
		}
	})

	capped(t, "10,000 users at a gateway with room for 100", 200*mib, func(t *testing.T) {
		upstream := scripted(stateless, mcptest.Respond("done"))
		upstream.Name = "s"
		h := must(host.New(host.Options{Servers: []host.Server{upstream}}))
		defer h.Close()
		g := must(gateway.New(h, gateway.Options{
			Limits:   gateway.Limits{Users: 100},
			Identify: func(r *http.Request) (gateway.User, error) { return gateway.User{ID: r.Header.Get("From")}, nil },
		}))
		defer g.Close()
		const hello = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"` + handshake + `","capabilities":{}}}`
		var lanes sync.WaitGroup
		for lane := range 4 {
			lanes.Go(func() {
				for n := range 2500 {
					w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "http://localhost/mcp", strings.NewReader(hello))
					r.Header.Set("From", fmt.Sprint(lane, "-", n))
					if g.ServeHTTP(w, r); w.Code != http.StatusOK {
						t.Errorf("user %d: %s", n, w.Body)
						return
					}
				}
			})
		}
		lanes.Wait()
	})
}
