// Desk serves the MCP servers of the browser tests on a loopback port, which it
// prints: /desk, and /crm behind a login. It ends with its standard input.
package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"sync/atomic"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

func main() {
	mux := http.NewServeMux()
	site := httptest.NewServer(mux)
	if err := errors.Join(addDesk(mux, site.URL), addCRM(mux, site.URL)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(site.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// addCRM adds a server that is its own authorization server.
func addCRM(mux *http.ServeMux, site string) error {
	var revocations atomic.Int32
	currentToken := func() string { return fmt.Sprint("token-", revocations.Load()) }
	crm := server.New(server.Options{Name: "crm", HTTP: server.HTTPOptions{Auth: &server.Auth{
		Resource: site + "/crm", Issuers: []string{site},
		Verify: func(_ context.Context, token string) (*server.Principal, error) {
			if token != currentToken() {
				return nil, errors.New("unknown token")
			}
			return &server.Principal{Subject: "customer"}, nil
		},
	}}})
	mux.Handle("/crm", crm.Handler())
	mux.Handle("/.well-known/oauth-protected-resource/", crm.Handler())
	reply := func(path string, body func() string) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, body())
		})
	}
	reply("/.well-known/oauth-authorization-server", func() string {
		return fmt.Sprintf(`{"issuer":"%s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token",
			"registration_endpoint":"%[1]s/register","response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`, site)
	})
	reply("/register", func() string { return `{"client_id":"webchat","token_endpoint_auth_method":"none"}` })
	reply("/token", func() string { return fmt.Sprintf(`{"access_token":%q,"token_type":"Bearer"}`, currentToken()) })
	reply("/revoke-all", func() string { return fmt.Sprint(revocations.Add(1)) })
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		back := r.FormValue("redirect_uri") + "?" + url.Values{"code": {"c"}, "state": {r.FormValue("state")}}.Encode()
		fmt.Fprintf(w, `<!doctype html><a href="%s">Allow</a>`, html.EscapeString(back))
	})
	return server.AddTool(crm, mcp.Tool{Name: "who"}, func(_ context.Context, req *server.Request, _ struct{}) (string, error) {
		return "you are a " + req.Principal().Subject, nil
	})
}
