package interop

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/test/interop/peer"
)

var (
	formAction = regexp.MustCompile(`<form [^>]*action="([^"]+)"`)
	formPrompt = regexp.MustCompile(`name="prompt" value="(\w+)"`)
)

// browse opens a page in a new browser, signs in and consents on the provider's own
// forms, and returns the page at which that ends.
func browse(t *testing.T, person, page string) string {
	t.Helper()
	jar, _ := cookiejar.New(nil) // it fails only for options
	browser := &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := browser.Get(page)
	for range 10 {
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body) // the caller checks what came
		resp.Body.Close()
		action, prompt := formAction.FindSubmatch(body), formPrompt.FindSubmatch(body)
		if action == nil || prompt == nil {
			return resp.Status + " " + string(body)
		}
		resp, err = browser.PostForm(string(action[1]), url.Values{"prompt": {string(prompt[1])}, "login": {person}, "password": {"any"}})
	}
	t.Fatal("the forms do not end")
	return ""
}

// logIn has the TypeScript SDK log a person in, and returns the token that it got.
func logIn(t *testing.T, flavour, person, gateway string) string {
	t.Helper()
	program := peer.TypeScript(t, "oidc_client.ts", flavour, gateway)
	cmd := exec.CommandContext(peer.Context(t), program.Command, program.Args...)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(stdout)
	lines.Scan()
	wantParts(t, browse(t, person, lines.Text()), "logged in")
	lines.Scan()
	var seen struct{ Token, Era, Result string }
	if err := json.Unmarshal(lines.Bytes(), &seen); err != nil || cmd.Wait() != nil {
		t.Fatalf("%v in %q", err, lines.Text())
	}
	wantParts(t, seen.Result, "42")
	wantParts(t, seen.Era, map[string]string{"modern": modern, "handshake": handshake}[flavour])
	return seen.Token
}

// serveBank returns the URL of a server that takes the provider's tokens, if they are for it.
func serveBank(t *testing.T, issuer string) string {
	web := httptest.NewUnstartedServer(nil)
	resource := "http://" + web.Listener.Addr().String() + "/mcp"
	verifier := oidc.NewVerifier(issuer, oidc.NewRemoteKeySet(t.Context(), issuer+"/jwks"), &oidc.Config{ClientID: resource})
	bank := server.New(server.Options{HTTP: server.HTTPOptions{Auth: &server.Auth{
		Resource: resource, Issuers: []string{issuer}, Scopes: []string{"mcp"},
		Verify: func(ctx context.Context, token string) (*server.Principal, error) {
			verified, err := verifier.Verify(ctx, token)
			if err != nil {
				return nil, err
			}
			return &server.Principal{Subject: verified.Subject, Scopes: []string{"mcp"}}, nil
		},
	}}})
	err := server.AddTool(bank, mcp.Tool{Name: "account"}, func(_ context.Context, req *server.Request, _ struct{}) (string, error) {
		return "account of " + req.Principal().Subject, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	web.Config.Handler = bank.Handler()
	web.Start()
	t.Cleanup(func() {
		bank.Close()
		web.Close()
	})
	return resource
}

func TestGatewayWithOIDC(t *testing.T) {
	t.Parallel()
	// The provider must know the gateway's address, and the gateway the provider's.
	reserved, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	endpoint := "http://" + reserved.Addr().String() + "/mcp"
	issuer := peer.TypeScript(t, "oidc_provider.ts", endpoint+"/login/signed-in").Serve(t).URL
	everything := peer.Published(t, "everything", "stdio")
	gateway := buildGatewayOf(t, map[string]args{
		"everything": {"command": everything.Command, "args": everything.Args, "limits": args{"probe": "1m"}},
		"bank":       {"url": serveBank(t, issuer)},
	}).With("--http", reserved.Addr().String(), "--start-wait", "2m",
		"--oidc-issuer", issuer, "--oidc-audience", endpoint, "--oidc-scope", "mcp", "--oidc-client-id", "gateway")
	gateway.Env = map[string]string{"PATCHBAY_OIDC_CLIENT_SECRET": "sesame", "PATCHBAY_STORE": t.TempDir()}
	reserved.Close()
	gateway.ServeAt(t, reserved.Addr().String())

	adas, bobs := logIn(t, "modern", "ada", endpoint), logIn(t, "handshake", "bob", endpoint)
	inspect := func(token string, args ...string) string {
		return string(peer.Inspector(t, endpoint, "--header", "Authorization: Bearer "+token, "--protocol-era", "auto", "--method").With(args...).Output(t))
	}
	wantParts(t, inspect(adas, "tools/list"), "everything__echo", "bank__login")

	ada := connect(t, client.Handlers{}, host.Server{Name: "peer", URL: endpoint, Auth: host.Auth{Token: adas}})
	_, link, _ := strings.Cut(ada.Call(peer.Context(t), "peer:bank__login", nil).Text(), "again: ")
	wantParts(t, browse(t, "bob", link), "403 ", "another user")
	wantParts(t, browse(t, "ada", link), "200 ", "logged in")
	wantParts(t, inspect(adas, "tools/call", "--tool-name", "bank__account"), "account of ada")
	if tools := inspect(bobs, "tools/list"); strings.Contains(tools, "bank__account") {
		t.Errorf("Bob has Ada's login: %s", tools)
	}
}
