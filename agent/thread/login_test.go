package thread_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// protected is a server "lab" with a tool whoami, behind an authorization server
// that turns the code X into the token X. A token that names revoked is refused.
func protected(t *testing.T, revoked *atomic.Value) host.Server {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	srv := server.New(server.Options{Name: "lab", HTTP: server.HTTPOptions{Auth: &server.Auth{
		Resource: web.URL + "/mcp", Issuers: []string{web.URL},
		Verify: func(_ context.Context, token string) (*server.Principal, error) {
			if token == revoked.Load() {
				return nil, errors.New("revoked")
			}
			return &server.Principal{Subject: token}, nil
		},
	}}})
	t.Cleanup(func() { srv.Close(); web.Close() })
	check(server.AddTool(srv, mcp.Tool{Name: "whoami"}, func(_ context.Context, req *server.Request, _ input) (string, error) {
		return req.Principal().Subject, nil
	}))
	mux.Handle("/", srv.Handler())
	mux.HandleFunc("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"issuer":"%[1]s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token",
			"response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`, web.URL)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer"}`, r.FormValue("code"))
	})
	return host.Server{Name: "lab", URL: web.URL + "/mcp", Auth: host.Auth{ClientID: "app", RedirectURL: "http://127.0.0.1/back"}}
}

func TestLoginMakesTheTurnWait(t *testing.T) {
	for _, required := range []bool{false, true} {
		var revoked atomic.Value
		w, lab := newWorld(t), protected(t, &revoked)
		lab.Required = required
		a, b := w.replica(thread.Options{}, lab), w.replica(thread.Options{}, lab)
		logIn := func(res *agent.Result, code string) {
			q := res.Suspension.Questions[0]
			state := must(url.Parse(q.Link.URL)).Query().Get("state")
			check(b.host.FinishLogin(w.ctx, key.User, q.Login, url.Values{"code": {code}, "state": {state}}))
		}

		// The server shows no tools before a login.
		asked := must(a.send(key, "/whoami"))
		asked = must(a.Answer(w.ctx, key, answer(asked, elicitation.Accept), nil)) // too early, so it asks again
		equal(t, "the status", b.status(), thread.Waiting)
		logIn(must(b.Load(w.ctx, key)), "first")
		equal(t, "after the login", must(a.Answer(w.ctx, key, answer(asked, elicitation.Accept), nil)).Text, "got first")

		// The login lapses, and a call finds out.
		revoked.Store("first")
		asked = must(a.send(key, "/whoami"))
		equal(t, "the call that waits", asked.Suspension.Questions[0].Call.Name, "lab:whoami")
		logIn(asked, "second")
		equal(t, "after the second login", must(a.Retry(w.ctx, key, nil)).Text, "got second")

		if bob := (thread.Key{User: "bob"}); !required {
			asked = must(b.send(bob, "hi"))
			equal(t, "without the login", must(b.Answer(w.ctx, bob, answer(asked, elicitation.Decline), nil)).Text, "re: hi")
			equal(t, "the next turn", must(a.send(bob, "more")).Text, "re: more")
		}
	}
}

func TestCredentialsByUser(t *testing.T) {
	w := newWorld(t)
	a := w.replica(thread.Options{ForUser: func(_ context.Context, user string, opts *thread.UserOptions) error {
		opts.Session.Credentials = map[string]host.Credentials{"lab": {Token: strings.ToUpper(user)}}
		return nil
	}}, protected(t, new(atomic.Value)))
	for _, user := range []string{"ada", "bob", "ada"} {
		equal(t, user, must(a.send(thread.Key{User: user}, "/whoami")).Text, "got "+strings.ToUpper(user))
	}
}
