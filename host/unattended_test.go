package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// The one address is the MCP server, its authorization server and the identity
// provider. Each token that it issues wraps the one that it was given.
func TestTokenFilesOfAConfig(t *testing.T) {
	srv := server.New(server.Options{Name: "crm"})
	if err := server.AddTool(srv, mcp.Tool{Name: "ping"}, func(context.Context, *server.Request, struct{}) (string, error) { return "", nil }); err != nil {
		t.Fatal(err)
	}
	presented, handler, mux := make(chan string, 100), srv.Handler(), http.NewServeMux()
	site := httptest.NewServer(mux)
	defer site.Close()
	mux.HandleFunc("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer":%q,"token_endpoint":"%[1]s/token"}`, site.URL)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		issued := map[string]string{"access_token": "access(" + r.FormValue("assertion") + ")", "token_type": "Bearer"}
		if subject := r.FormValue("subject_token"); subject != "" {
			issued = map[string]string{"access_token": "grant(" + subject + ")", "token_type": "N_A"}
		} else if r.Header.Get("DPoP") != "" {
			issued["token_type"] = "DPoP"
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(issued)
	})
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if r.Header.Get("Mcp-Method") == mcp.MethodCallTool {
			presented <- r.Header.Get("Authorization")
		}
		handler.ServeHTTP(w, r)
	})

	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"aud": site.URL}).SignedString([]byte("k"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"token.jwt": "\ufeff" + token + "\r\n",
		"mcp.json": fmt.Sprintf(`{"mcpServers": {
			"workload": {"url": "%[1]s/mcp", "auth": {"workloadTokenFile": "token.jwt", "dpop": true}},
			"company": {"url": "%[1]s/mcp", "auth": {"clientId": "a", "identityProvider": "%[1]s", "identityClientId": "b", "idTokenFile": "token.jwt"}}
		}}`, site.URL),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	opts, err := host.LoadConfig(filepath.Join(dir, "mcp.json"), nil)
	if err != nil {
		t.Fatal(err)
	}
	h, err := host.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	own := map[string]host.Credentials{"company": {IDToken: func(context.Context) (string, error) { return "own", nil }}}
	for _, test := range []struct {
		user       host.SessionOptions
		tool, want string
	}{
		{host.SessionOptions{}, "workload:ping", "DPoP access(" + token + ")"},
		{host.SessionOptions{}, "company:ping", "Bearer access(grant(" + token + "))"},
		{host.SessionOptions{User: "u", Credentials: own}, "company:ping", "Bearer access(grant(own))"},
	} {
		s, err := h.Connect(t.Context(), &test.user)
		if err != nil {
			t.Fatal(err)
		}
		if r := s.Call(t.Context(), test.tool, nil); r.Err != nil {
			t.Fatal(r.Err)
		}
		if got := <-presented; got != test.want {
			t.Errorf("%s: the server got %s, want %s", test.tool, got, test.want)
		}
	}
}
