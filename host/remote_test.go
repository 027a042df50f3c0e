package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/sessiontest"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

// protected serves a tool whoami behind an authorization server of its own,
// which turns the code X into a token for the user X.
func protected(t *testing.T, revoked *atomic.Bool) string {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	srv := server.New(server.Options{Name: "crm", HTTP: server.HTTPOptions{Auth: &server.Auth{
		Resource: web.URL + "/mcp", Issuers: []string{web.URL},
		Verify: func(_ context.Context, token string) (*server.Principal, error) {
			if user, ok := strings.CutPrefix(token, "token-"); ok && !revoked.Load() {
				return &server.Principal{Subject: user}, nil
			}
			return nil, errors.New("no such token")
		},
	}}})
	t.Cleanup(func() { srv.Close(); web.Close() })
	check(server.AddTool(srv, mcp.Tool{Name: "whoami"}, func(_ context.Context, req *server.Request, _ none) (string, error) {
		return req.Principal().Subject, nil
	}))
	handler := srv.Handler()
	mux.Handle("/mcp", handler)
	mux.Handle("/.well-known/oauth-protected-resource/", handler)
	mux.HandleFunc("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"issuer":"%[1]s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token",
			"response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`, web.URL)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"token-%s","token_type":"Bearer"}`, r.FormValue("code"))
	})
	return web.URL + "/mcp"
}

func redirectFor(page, user string) url.Values {
	return url.Values{"code": {user}, "state": {must(url.Parse(page)).Query().Get("state")}}
}

func TestLogin(t *testing.T) {
	ctx := t.Context()
	var revoked atomic.Bool
	opts := host.Options{Store: store.NewMemory(), Servers: []host.Server{
		{Name: "crm", URL: protected(t, &revoked), Auth: host.Auth{ClientID: "app", RedirectURL: "http://127.0.0.1/back"}},
		{Name: "a", InProcess: newServer("a")},
	}}
	h := newHost(t, opts)
	ann, bob := connect(t, h, &host.SessionOptions{User: "ann"}), connect(t, h, &host.SessionOptions{User: "bob"})
	wantState(t, ann, "crm", session.NeedsLogin)
	wantText(t, ann.Call(ctx, "a:echo", text{Text: "x"}), "a says x")

	check(h.Login(ctx, "ann", "crm", func(ctx context.Context, l *auth.Login) (url.Values, error) {
		return redirectFor(must(l.URL(ctx, l.RedirectURL)), "ann"), nil
	}))
	wantState(t, ann, "crm", session.Ready)
	wantText(t, ann.Call(ctx, "crm:whoami", nil), "ann")
	wantFailure(t, bob.Call(ctx, "crm:whoami", nil), client.ProtocolError, auth.ErrLoginRequired)

	// The redirect comes to another replica, and the first finds out by itself.
	check(newHost(t, opts).FinishLogin(ctx, "bob", "crm", redirectFor(must(h.BeginLogin(ctx, "bob", "crm")), "bob")))
	wantText(t, bob.Call(ctx, "crm:whoami", nil), "bob")

	static := connect(t, h, &host.SessionOptions{User: "eve", Credentials: map[string]host.Credentials{"crm": {Token: "token-eve"}}})
	wantText(t, static.Call(ctx, "crm:whoami", nil), "eve")

	check(h.Logout(ctx, "ann", "crm"))
	wantState(t, ann, "crm", session.NeedsLogin)
	wantText(t, bob.Call(ctx, "crm:whoami", nil), "bob")
	revoked.Store(true)
	wantFailure(t, bob.Call(ctx, "crm:whoami", nil), client.ProtocolError, auth.ErrLoginRequired)
	wantState(t, bob, "crm", session.NeedsLogin)
}

func TestHTTPServerRestarts(t *testing.T) {
	for name, def := range map[string]host.Server{eras[0]: {Protocol: eras[0]}, eras[1]: {Protocol: eras[1]}, "sse": {Transport: client.SSE}} {
		t.Run(name, func(t *testing.T) {
			// The dialer stands in for the address, which a restarted server keeps.
			var address atomic.Pointer[string]
			transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
				if to := address.Load(); to != nil {
					return new(net.Dialer).DialContext(ctx, network, *to)
				}
				return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("connection refused")}
			}}
			start := func(version string) (stop func()) {
				srv := newServer(version, version)
				web := httptest.NewServer(srv.Handler())
				address.Store(new(web.Listener.Addr().String()))
				return func() { address.Store(nil); srv.Close(); web.Close() }
			}
			def.Name, def.URL, def.HTTPClient = "a", "http://localhost/mcp", &http.Client{Transport: transport}
			s := open(t, def)
			wantState(t, s, "a", session.Failed)
			for _, version := range []string{"first", "second"} {
				stop := start(version)
				wantText(t, s.Call(t.Context(), "a:echo", text{Text: "x"}), version+" says x")
				wantText(t, s.Call(t.Context(), "a:"+version, nil), "done")
				wantState(t, s, "a", session.Ready)
				stop()
				r := s.Call(t.Context(), "a:echo", text{Text: "x"})
				wantFailure(t, r, client.ProtocolError, client.ErrDisconnected)
				wantState(t, s, "a", session.Restarting)
			}
		})
	}
}

func TestTaskIsPickedUpByAnotherHost(t *testing.T) {
	for _, era := range eras {
		t.Run(era, func(t *testing.T) {
			ctx, srv, finish := t.Context(), newServer("a"), make(chan struct{})
			var runs atomic.Int32
			sessiontest.AddDefined(srv, mcp.Tool{Name: "job", Execution: &mcp.ToolExecution{TaskSupport: mcp.TaskRequired}}, func(ctx context.Context, in text) (string, error) {
				runs.Add(1)
				select {
				case <-finish:
				case <-ctx.Done():
				}
				return in.Text, ctx.Err()
			})
			opts := host.Options{Servers: []host.Server{{Name: "a", URL: serveHTTP(t, srv), Protocol: era}}, Policy: session.Policy{ApproveMutating: true}}
			first := newHost(t, opts)
			s := connect(t, first, nil)
			handle := s.Start(session.Approved(ctx, "a__job"), "a__job", text{Text: "result"})
			for handle.Checkpoint() == nil {
				check(must(s.Client(ctx, "a")).Ping(ctx))
				select {
				case <-handle.Done():
					t.Fatalf("it never became a task: %+v", handle.Wait(ctx))
				default:
				}
			}
			stored := must(json.Marshal(must(s.Save("a__job", text{Text: "result"}, handle.Detach()))))
			first.Close()
			close(finish)

			var saved session.SavedCall
			check(json.Unmarshal(stored, &saved))
			second := newHost(t, opts)
			r := connect(t, second, &host.SessionOptions{User: "other"}).Resume(ctx, &saved).Wait(ctx)
			wantEqual(t, "refused for another user", strings.Contains(r.Text(), "another user"), true)
			s = connect(t, second, nil)
			wantText(t, s.Resume(ctx, &saved).Wait(ctx), "result")
			wantEqual(t, "runs", runs.Load(), 1)
			saved.Version++
			wantFailure(t, s.Resume(ctx, &saved).Wait(ctx), client.ProtocolError, store.ErrNewerFormat)
		})
	}
}

func TestSavedCallFormat(t *testing.T) {
	stored := strings.TrimSpace(string(must(os.ReadFile("testdata/saved-call-v1.json"))))
	var saved session.SavedCall
	check(json.Unmarshal([]byte(stored), &saved))
	s := connect(t, newHost(t, host.Options{Servers: []host.Server{{Name: "a", InProcess: newServer("a")}}}), &host.SessionOptions{User: "u"})
	wantEqual(t, "task", saved.Checkpoint.TaskID, "task-1")
	wantEqual(t, "saved today", string(must(json.Marshal(must(s.Save("a__echo", text{Text: "x"}, saved.Checkpoint))))), stored)
}
