package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// guardedServer returns the URL of a server that is its own authorization server,
// at which every login succeeds.
func guardedServer(t *testing.T) string {
	mux := http.NewServeMux()
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	s := server.New(server.Options{Name: "crm", HTTP: server.HTTPOptions{Auth: &server.Auth{
		Resource: site.URL + "/mcp", Issuers: []string{site.URL},
		Verify: func(_ context.Context, token string) (*server.Principal, error) {
			if token != "granted" {
				return nil, errors.New("unknown token")
			}
			return &server.Principal{Subject: "user"}, nil
		},
	}}})
	t.Cleanup(func() { s.Close() })
	must(server.AddTool(s, mcp.Tool{Name: "who"}, func(_ context.Context, req *server.Request, _ struct{}) (string, error) {
		return "you are " + req.Principal().Subject, nil
	}))
	mux.Handle("/mcp", s.Handler())
	mux.Handle("/.well-known/oauth-protected-resource/", s.Handler())
	for path, body := range map[string]string{
		"/.well-known/oauth-authorization-server": fmt.Sprintf(`{"issuer":"%s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token",
			"registration_endpoint":"%[1]s/register","response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`, site.URL),
		"/register": `{"client_id":"chat","token_endpoint_auth_method":"none"}`,
		"/token":    `{"access_token":"granted","token_type":"Bearer"}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, body)
		})
	}
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		back := url.Values{"code": {"c"}, "state": {r.FormValue("state")}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusFound)
	})
	return site.URL + "/mcp"
}

func TestLoginThroughALoopbackRedirect(t *testing.T) {
	t.Parallel()
	config := writeFile(t, fmt.Sprintf(`{"mcpServers":{"crm":{"url":%q}}}`, guardedServer(t)))
	first := newChat(t, "--config", config)
	first.Stdin = strings.NewReader("/servers\n/login\n/call crm:who\n")
	must(first.Start())
	await(t, first.stderr.String, "crm: needs login", "/login crm", "visit:\nhttp", "\n")
	browser := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	page, err := browser.Get(regexp.MustCompile(`visit:\n(.*)`).FindStringSubmatch(first.stderr.String())[1])
	must(err)
	page.Body.Close()
	first.exits(t, 0)
	inOrder(t, first.stdout.String(), "needs login", "Logged in to crm", "you are user")

	later := newChat(t, "--config", config)
	later.Env, later.Stdin = first.Env, strings.NewReader("/call crm:who\n/logout crm\n/call crm:who\n")
	must(later.Start())
	later.exits(t, 0)
	inOrder(t, later.stdout.String(), "you are user", "Logged out", "protocol_error", "/login")
}
