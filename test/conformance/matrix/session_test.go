package matrix

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// TestHTTPSessions resumes a broken stream, replaces a forgotten session and
// ends the new one, in each revision that has sessions.
func TestHTTPSessions(t *testing.T) {
	for _, version := range versions[1:4] {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			p := probe{&pair{ctx: patient(t)}, t}
			srv, err := newServer(version)
			p.must(err)
			var runs, resumes atomic.Int32
			cut := make(chan none)
			p.must(server.AddTool(srv, mcp.Tool{Name: "slow"}, func(_ context.Context, req *server.Request, _ none) (string, error) {
				runs.Add(1)
				req.Progress(mcp.Progress{Progress: 1})
				<-cut
				return "done", nil
			}))
			handler := srv.Handler()
			web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Last-Event-Id") != "" {
					resumes.Add(1)
				}
				handler.ServeHTTP(w, r)
			}))
			defer web.Close()
			defer srv.Close()
			// Without a pool, no later request can be put on a connection that was cut.
			unpooled := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
			p.Client, err = client.Connect(p.ctx, client.Endpoint{URL: web.URL, HTTPClient: unpooled}, &client.Options{Protocol: version})
			p.must(err)
			defer p.Close()

			p.call("slow", "done", client.WithProgress(func(mcp.Progress) {
				web.CloseClientConnections()
				close(cut)
			}))
			if runs.Load() != 1 || resumes.Load() == 0 {
				t.Errorf("%d runs, %d resumed streams", runs.Load(), resumes.Load())
			}

			forgotten := srv.Conns()[0]
			forgotten.Close()
			p.must(p.Ping(p.ctx))
			var renewed *server.Conn
			for _, conn := range srv.Conns() {
				if conn.ID() != forgotten.ID() {
					renewed = conn
				}
			}
			if renewed == nil {
				t.Fatal("there is no new session")
			}

			p.must(p.Close())
			select {
			case <-renewed.Done():
			case <-p.ctx.Done():
				t.Error("the session was not ended")
			}
		})
	}
}
