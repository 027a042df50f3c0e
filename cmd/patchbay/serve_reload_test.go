package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/oidctest"
)

// reload sends SIGHUP, and returns what the gateway says to it.
func (r *rig) reload(g *webGateway) string {
	if runtime.GOOS == "windows" {
		r.Skip("there is no SIGHUP to send")
	}
	r.must(g.process.Signal(syscall.SIGHUP))
	return receive(r, g.reloads)
}

func (r *rig) rewrite(path, content string) { r.must(os.WriteFile(path, []byte(content), 0o600)) }

func bearing(gateway client.Endpoint, token string) client.Endpoint {
	gateway.Header = http.Header{"Authorization": {"Bearer " + token}}
	return gateway
}

func TestServeReloads(t *testing.T) {
	t.Parallel()
	r := newRig(t, newEra)
	tokens := r.file("tokens", "sesame-old\nsesame-kept\n")
	gateway := r.serve("--token-file", tokens)
	g := r.connect(bearing(gateway.Endpoint, "sesame-kept"), oldEra, client.Handlers{})
	status := func(token string) string {
		return r.fetch(http.MethodPost, gateway.URL, helloBody, "Authorization", "Bearer "+token)
	}
	const good = `{"policy":{"deny":["fail"]},"mcpServers":{"next":{"command":"upstream"}}}`

	for _, bad := range []struct{ config, tokens, why string }{
		{`{"mcpServers":{`, "sesame-new", "mcp.json:1:"},
		{``, "sesame-new", "mcp.json"},
		{`{"mcpServers":{"up":{"command":"${UNSET_VARIABLE}"}}}`, "sesame-new", "UNSET_VARIABLE"},
		{good, "# none", "holds no token"},
	} {
		r.rewrite(r.config, bad.config)
		r.rewrite(tokens, bad.tokens)
		r.want(r.reload(gateway), "nothing has changed", bad.why)
		r.want(status("sesame-new"), "401 ")
		r.want(g.say("fail", ""), "out of paper")
	}

	r.rewrite(r.config, good)
	r.rewrite(tokens, "sesame-new\nsesame-kept\n")
	r.want(r.reload(gateway), "patchbay: reloaded")
	r.want(status("sesame-old"), "401 ")
	r.want(status("sesame-new"), "200 ")
	g.expect(client.ToolsChanged)
	r.want(told(g.Call(r.ctx, "next__fail", nil, client.WithoutChecks())), "deny list")
	r.wantNot(listing(g.Tools(r.ctx)), "up__")

	r.rewrite(r.config, `{"egressGuard":true,"audit":{"file":"audit.log"},"mcpServers":{}}`)
	r.want(r.reload(gateway), "until a restart: audit, egressGuard")
}

func TestServeReadsTokensAsEditorsSaveThem(t *testing.T) {
	for content, want := range map[string]string{
		"\ufeff# staff\r\na\r\n\r\n b \r\n": "[a b] <nil>",
		"# staff\ra\rb":                     "[a b] <nil>",
		"\xff\xfea\x00\r\x00\n\x00b\x00":    "[a b] <nil>",
		"\xfe\xff\x00a\x00\n\x00b":          "[a b] <nil>",
		"\na\nBearer b":                     "[] line 3 of ",
	} {
		s := serving{address: ":0", files: secretFiles{tokens: newRig(t, newEra).file("tokens", content)}}
		if got := fmt.Sprint(s.readTokens()); !strings.HasPrefix(got, want) {
			t.Errorf("%q gave %s, want %s", content, got, want)
		}
	}
}

func TestServeKeepsTheVariablesTokenOnReload(t *testing.T) {
	t.Parallel()
	r := newRig(t, newEra)
	r.env[tokenVariable] = "sesame"
	gateway := r.serve()
	r.want(r.reload(gateway), "patchbay: reloaded")
	r.want(r.fetch(http.MethodPost, gateway.URL, helloBody), "401 ")
	r.want(r.fetch(http.MethodPost, gateway.URL, helloBody, "Authorization", "Bearer sesame"), "200 ")
}

// Each reload changes the policies, and every fifth replaces the processes of the
// server that is being called. One call lasts through them all.
func TestServeLosesNoCallInAHundredReloads(t *testing.T) {
	t.Parallel()
	r, idp := newRig(t, oldEra), oidctest.New(t)
	write := func(n int) {
		r.rewrite(r.config, fmt.Sprintf(`{"policy":{"deny":["x%d"]},"userPolicies":[{"policy":{"deny":["y%[1]d"]}}],
			"mcpServers":{"up":{"command":"upstream","inheritEnv":true,"env":{"N":"%d"}}}}`, n, n/5))
	}
	write(0)
	gateway := r.serve("--oidc-issuer", idp.URL, "--oidc-audience", oidctest.Audience)
	asked, answer := make(chan struct{}), make(chan struct{})
	long := r.connect(bearing(gateway.Endpoint, idp.Token("ann", nil)), oldEra, delayed(answering("ann"), asked, answer)).Start(r.ctx, "up__ask", upstreamArgs{"q"})
	receive(r, asked)

	var load sync.WaitGroup
	var stop atomic.Bool
	answered := make(chan struct{})
	defer load.Wait()
	defer stop.Store(true)
	for _, revision := range []string{oldEra, newEra, oldEra, newEra} {
		g := r.connect(bearing(gateway.Endpoint, idp.Token("bob", nil)), revision, client.Handlers{})
		load.Go(func() {
			for i := 0; !stop.Load() && !t.Failed(); i++ {
				r.want(g.say("echo", fmt.Sprint(i)), fmt.Sprint("ok ", i))
				r.want(show(g.GetPrompt(r.ctx, "up__greet", map[string]string{"who": "bob"})), "Greet bob")
				r.want(show(g.ReadResource(r.ctx, "note://today")), "text of")
				select {
				case answered <- struct{}{}:
				default:
				}
			}
		})
	}
	for n := 1; n <= 100 && !t.Failed(); n++ {
		write(n)
		r.want(r.reload(gateway), "patchbay: reloaded")
		receive(r, answered)
	}
	close(answer)
	r.want(told(long.Wait(r.ctx)), "ok accept:ann/q")
	r.want(r.connect(bearing(gateway.Endpoint, idp.Token("bob", nil)), newEra, client.Handlers{}).say("env", ""), "N=20")
}

func TestServeNamesItselfInItsChallenge(t *testing.T) {
	t.Parallel()
	r, idp := newRig(t, newEra), oidctest.New(t)
	resource := func(flags ...string) (gateway *webGateway, metadata string) {
		gateway = r.serve(append(flags, "--oidc-issuer", idp.URL, "--oidc-audience", "https://mcp.example/mcp")...)
		return gateway, r.fetch(http.MethodGet, strings.TrimSuffix(gateway.URL, "/mcp")+"/.well-known/oauth-protected-resource/mcp", "")
	}
	gateway, metadata := resource()
	r.want(metadata, `"resource":"`+gateway.URL+`"`)
	_, metadata = resource("--http", "localhost:0")
	r.want(metadata, `"resource":"http://localhost:`)
	_, metadata = resource("--allow-host", "mcp.example")
	r.want(metadata, `"resource":"https://mcp.example/mcp"`)
	_, metadata = resource("--public-url", "https://tools.example/mcp")
	r.want(metadata, `"resource":"https://tools.example/mcp"`)
}

// certify writes a new certificate for loopback, and returns a client that trusts only it.
func (r *rig) certify(certFile, keyFile string) *http.Client {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	r.must(err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	r.must(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	r.must(err)
	encoded, trusted := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), x509.NewCertPool()
	r.rewrite(certFile, string(encoded))
	r.rewrite(keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	trusted.AppendCertsFromPEM(encoded)
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, ForceAttemptHTTP2: true}}
	r.Cleanup(web.CloseIdleConnections)
	return web
}

func TestServeTLS(t *testing.T) {
	t.Parallel()
	r := newRig(t, newEra)
	cert, key := r.file("cert.pem", ""), r.file("key.pem", "")
	first := r.certify(cert, key)
	gateway := r.serve("--tls-cert", cert, "--tls-key", key)
	r.want(gateway.URL, "https://")
	gateway.HTTPClient = first
	r.want(r.connect(gateway.Endpoint, oldEra, answering("ann")).say("ask", "q"), "ok accept:ann/q")

	gateway.HTTPClient = r.certify(cert, key)
	r.want(r.reload(gateway), "patchbay: reloaded")
	r.rewrite(key, "half written")
	r.want(r.reload(gateway), "nothing has changed", "--tls-key")
	r.want(r.connect(gateway.Endpoint, newEra, client.Handlers{}).say("echo", "hi"), "ok hi")
}

func TestServeOffersSearchAndCode(t *testing.T) {
	t.Parallel()
	r := newRig(t, newEra, `"policy":{"approve":["up:note"]}`)
	g := r.connect(r.stdio("--tools", "search"), newEra, client.Handlers{})
	r.want(told(g.Call(r.ctx, "call_tool", map[string]string{"name": "up__echo", "arguments": `{"text":"hi"}`})), "ok hi")

	asked := make(chan struct{})
	g = r.connect(r.stdio("--tools", "code", "--approval-forms"), oldEra, delayed(answering("ann"), asked, asked))
	r.want(told(g.Call(r.ctx, "run_code", map[string]string{"code": `return (await tools.up__echo({text: "hi"})).toUpperCase()`})), "ok ", "HI")
	r.want(told(g.Call(r.ctx, "run_code", map[string]string{"code": `await tools.up__note({})`})), "tool_error")
	receive(r, asked)
	r.wantNot(strings.Join(g.Stderr(), "\n"), "level=")
}
