package session_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

func TestAServerThatIsDownSaysSo(t *testing.T) {
	long := strings.Repeat("long", 6) // so that the two have one prefix in their aliases
	s := open(t, session.Server{Name: long + " up", Endpoint: inProcess(newServer("a"))}, session.Server{Name: long + " down", Err: errors.New("KEY is not set")})
	for _, name := range []string{long + " down:echo", session.Alias(long+" down", "echo")} {
		_, err := s.Tool(name)
		wantEqual(t, "it is still an unknown tool", errors.Is(err, client.ErrUnknownTool), true)
		for _, err := range []error{err, s.Call(t.Context(), name, nil).Err} {
			if !errors.Is(err, client.ErrDisconnected) || !strings.Contains(err.Error(), `down" is unavailable (failed): KEY is not set`) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestAServerThatCannotBeHeardIsNotReady(t *testing.T) {
	for _, era := range eras {
		for _, refusal := range []int{http.StatusServiceUnavailable, http.StatusForbidden} {
			t.Run(fmt.Sprint(era, " ", refusal), func(t *testing.T) {
				t.Parallel()
				srv := newServer("a")
				var refusing atomic.Bool
				streams := make(chan context.CancelFunc, 10)
				web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					ctx, cut := context.WithCancel(r.Context())
					defer cut()
					if r.Method == http.MethodGet || r.Header.Get("Mcp-Method") == mcp.MethodListen {
						if refusing.Load() {
							w.WriteHeader(refusal)
							return
						}
						streams <- cut
					}
					srv.Handler().ServeHTTP(w, r.WithContext(ctx))
				}))
				t.Cleanup(func() { srv.Close(); web.Close() })
				s := open(t, session.Server{Name: "a", Endpoint: client.Endpoint{URL: web.URL}, Protocol: era})
				events := s.Events(t.Context())
				await := func(want session.State) {
					for e := range events {
						if e.Kind == session.StateChanged && e.State == want {
							return
						}
					}
				}
				cut := <-streams
				refusing.Store(true)
				cut()
				await(session.Restarting)
				wantText(t, s.Call(t.Context(), "a:echo", text{Text: "x"}), "a says x")
				if st := status(s, "a"); st.State != session.Restarting || !strings.Contains(st.Err.Error(), "notifications") {
					t.Fatalf("after a call it is %s: %v", st.State, st.Err)
				}
				addTool(srv, "new", done)
				refusing.Store(false)
				await(session.Ready)
				wantNames(t, s, "a:echo", "a:fail", "a:nap", "a:new")
			})
		}
	}
}

func TestAServerThatRefusesTheRevisionItAgreedToIsOfferedOlderOnes(t *testing.T) {
	srv := newServer("a")
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if version := r.Header.Get("Mcp-Protocol-Version"); version > mcp.Protocol20250326 {
			http.Error(w, "Unsupported protocol version", http.StatusBadRequest)
			return
		}
		srv.Handler().ServeHTTP(w, r)
	}))
	t.Cleanup(func() { srv.Close(); web.Close() })
	s := open(t, session.Server{Name: "a", Endpoint: client.Endpoint{URL: web.URL}})
	wantEqual(t, "revision", status(s, "a").Info.Protocol, mcp.Protocol20250326)
	wantText(t, s.Call(t.Context(), "a:echo", text{Text: "x"}), "a says x")
}

func TestExtensionsAreAnnounced(t *testing.T) {
	inEachEra(t, func(t *testing.T, era string) {
		a := newServer("a")
		check(server.AddTool(a, mcp.Tool{Name: "ui"}, func(_ context.Context, req *server.Request, _ none) (string, error) {
			return string(req.Capabilities().Extensions["example.com/ui"]), nil
		}))
		def := session.Server{Name: "a", Endpoint: inProcess(a), Protocol: era}
		s := openWith(t, session.Options{Extensions: mcp.Fields{"example.com/ui": json.RawMessage(`{"dark":true}`)}}, def)
		wantText(t, s.Call(t.Context(), "a:ui", nil), `{"dark":true}`)
		wantText(t, open(t, def).Call(t.Context(), "a:ui", nil), "")
	})
}
