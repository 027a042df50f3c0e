package auth_test

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/patchbay/patchbay/auth"
)

func TestBadOptions(t *testing.T) {
	weak, _ := ecdsa.GenerateKey(elliptic.P224(), rand.Reader)
	for want, opts := range map[string]auth.Options{
		"Resource":           {Resource: "mcp.example/?key=SECRET"},
		"excludes":           {Token: "SECRET", ClientID: "id"},
		"no header":          {Token: "SECRET\n"},
		"needs ClientID":     {ClientSecret: "SECRET"},
		"ClientCredentials":  {ClientCredentials: true, ClientID: "id"},
		"exclude each other": {ClientID: "id", ClientSecret: "SECRET", PrivateKey: weak},
		"cannot sign":        {ClientID: "id", PrivateKey: weak},
		"with a path":        {ClientMetadataURL: "https://app.example/"},
		"dot segment":        {ClientMetadataURL: "https://app.example/a/../client.json"},
		"fragment":           {ClientMetadataURL: "https://app.example/client.json#"},
		"redirect URL":       {RedirectURL: "http://app.example/callback"},
		"negative":           {Timeout: -1},
	} {
		opts.Resource = cmp.Or(opts.Resource, "https://mcp.example")
		_, err := auth.New(opts)
		(&world{t: t}).wantError(err, want)
	}
}

func TestTokensStayWithTheOrigin(t *testing.T) {
	for _, opts := range []auth.Options{{Token: "static-SECRET"}, {}} {
		inWorld(t, func(t *testing.T, w *world) {
			w.access["static-SECRET"], opts.Browser = "read", w.browser
			c := w.newClient(opts)
			w.mustCall(c)
			// The world fails the test if any of these sees a token.
			for _, other := range []string{"https://other.example/mcp", "https://sub.mcp.example/mcp", "https://mcp.example:8443/mcp", "http://mcp.example/mcp"} {
				w.routes[other] = answer(http.StatusUnauthorized, nil)
				w.routes[w.resource] = http.RedirectHandler(other, http.StatusFound).ServeHTTP
				w.wantError(call(t.Context(), c, other), "HTTP 401")
				w.wantError(w.call(c), "HTTP 401")
			}
		})
	}
}

func TestRefusalsThatAreNotOursPassThrough(t *testing.T) {
	for _, tc := range []struct {
		status           int
		challenge, token string
	}{{401, `Basic realm="x"`, ""}, {403, "", ""}, {403, `Bearer error="invalid_request"`, ""}, {401, "Bearer", "wrong"}} {
		inWorld(t, func(t *testing.T, w *world) {
			w.routes[w.resource] = func(rw http.ResponseWriter, _ *http.Request) {
				rw.Header().Set("WWW-Authenticate", tc.challenge)
				http.Error(rw, "why", tc.status)
			}
			w.wantError(w.call(w.newClient(auth.Options{Browser: w.browser, Token: tc.token})), fmt.Sprintf("HTTP %d: why", tc.status))
			if len(w.requests) != 1 {
				t.Errorf("made %q", w.requests)
			}
		})
	}
}

func TestOnlyAttendedRequestsOpenTheBrowser(t *testing.T) {
	for _, tc := range []struct {
		method, header, value string
		logins                int
	}{
		{http.MethodGet, "Accept", "text/event-stream", 1},
		{http.MethodGet, "Mcp-Session-Id", "s", 0},
		{http.MethodDelete, "Mcp-Session-Id", "s", 0},
		{http.MethodPost, "Mcp-Method", "subscriptions/listen", 0},
		{http.MethodPost, "Authorization", "Bearer own", 0},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			req, _ := http.NewRequestWithContext(t.Context(), tc.method, w.resource, nil)
			req.Header.Set(tc.header, tc.value)
			if resp, err := w.newClient(auth.Options{Browser: w.browser}).HTTPClient().Do(req); err == nil {
				resp.Body.Close()
			}
			if w.wantCount("authorize", tc.logins); len(req.Header) != 1 {
				t.Errorf("the caller's request changed: %v", req.Header)
			}
		})
	}
}

func TestATokenRequestIsNotRedirectedAway(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		opts := auth.Options{ClientCredentials: true, ClientID: "mine", ClientSecret: "my-SECRET"}
		w.routes[w.issuer+"/token"] = http.RedirectHandler("https://other.example/token", http.StatusTemporaryRedirect).ServeHTTP
		w.wantError(w.call(w.newClient(opts)), `refusing a redirect to "https://other.example/token"`)
		if slices.Contains(w.requests, "https://other.example/token") {
			t.Error("the redirect was followed")
		}
		w.routes[w.issuer+"/token"], w.routes[w.issuer+"/t"] = http.RedirectHandler("/t", http.StatusPermanentRedirect).ServeHTTP, w.token
		w.mustCall(w.newClient(opts))
	})
}

func TestClientIdentityAndAuthentication(t *testing.T) {
	const document = "https://app.example/client.json"
	for name, tc := range map[string]struct {
		opts auth.Options
		meta object
		want string // client_id, client_secret and the Basic pair
	}{
		"dynamic, public":        {auth.Options{}, nil, "client-1||"},
		"dynamic, basic":         {auth.Options{}, object{"token_endpoint_auth_methods_supported": []string{"client_secret_basic"}}, "||client-1:dynamic-SECRET"},
		"dynamic, post":          {auth.Options{}, object{"token_endpoint_auth_methods_supported": []string{"client_secret_post"}}, "client-1|dynamic-SECRET|"},
		"a document":             {auth.Options{ClientMetadataURL: document}, object{"client_id_metadata_document_supported": true}, document + "||"},
		"an unwanted document":   {auth.Options{ClientMetadataURL: document}, nil, "client-1||"},
		"configured comes first": {auth.Options{ClientMetadataURL: document, ClientID: "mine"}, object{"client_id_metadata_document_supported": true}, "mine||"},
		"configured, basic":      {auth.Options{ClientID: "mine", ClientSecret: "my-SECRET:"}, nil, "||mine:my-SECRET%3A"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				for member, value := range tc.meta {
					w.meta[member] = value
				}
				tc.opts.Browser = w.browser
				w.mustCall(w.newClient(tc.opts))
				clear(w.access)
				w.mustCall(w.newClient(tc.opts))
				for _, kind := range []string{"authorization_code", "refresh_token"} {
					if f := w.last[kind]; f.Get("client_id")+"|"+f.Get("client_secret")+"|"+f.Get("basic") != tc.want {
						t.Errorf("%s sent %v", kind, f)
					}
				}
				if strings.Contains(fmt.Sprint(w.stored()), "my-SECRET") {
					t.Error("the configured secret was stored")
				}
			})
		})
	}
}

func TestAServerThatListsNoMethodMayWantBasic(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.routes[w.issuer+"/register"] = func(rw http.ResponseWriter, r *http.Request) {
			var ask object
			if _ = json.NewDecoder(r.Body).Decode(&ask); ask["token_endpoint_auth_method"] != "client_secret_basic" {
				reply(rw, http.StatusBadRequest, object{"error": "invalid_client_metadata"})
				return
			}
			reply(rw, http.StatusCreated, object{"client_id": "id", "client_secret": "SECRET"})
		}
		w.loggedIn()
		if got := w.last["authorization_code"].Get("basic"); got != "id:SECRET" {
			t.Errorf("authenticated as %q", got)
		}
	})
}

func TestAForgottenClientRegistersAgain(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		c := w.loggedIn()
		clear(w.access)
		w.routes[w.issuer+"/token"] = func(rw http.ResponseWriter, r *http.Request) {
			if r.FormValue("client_id") == "client-1" {
				reply(rw, http.StatusUnauthorized, object{"error": "invalid_client"})
			} else {
				w.token(rw, r)
			}
		}
		w.mustCall(c)
		w.wantCount("register", 2)
	})
}

func TestClientCredentials(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		delete(w.meta, "authorization_endpoint")
		delete(w.meta, "code_challenge_methods_supported")
		c := w.newClient(auth.Options{ClientCredentials: true, ClientID: "mine", ClientSecret: "my-SECRET"})
		if err := c.Login(t.Context()); err != nil {
			t.Fatal(err)
		}
		for i, event := range []func(){func() {}, func() { clear(w.access) }, func() { time.Sleep(time.Hour) }, func() { w.need = "write" }} {
			event()
			w.mustCall(c)
			w.wantCount("client_credentials", i+1)
		}
		if got := w.last["client_credentials"].Get("scope"); got != "read write" {
			t.Errorf("asked for %q", got)
		}

		clear(w.access)
		w.routes[w.issuer+"/token"] = answer(http.StatusUnauthorized, object{"error": "invalid_client", "error_description": "my-SECRET is wrong"})
		err := w.call(c)
		if refusal, ok := errors.AsType[*auth.Error](err); !ok || refusal.Code != "invalid_client" || errors.Is(err, auth.ErrLoginRequired) {
			t.Errorf("got %v", err)
		}
		w.wantError(err, "is wrong")
		w.routes[w.issuer+"/token"] = answer(http.StatusOK, object{"access_token": "SECRET\r\nX: y"})
		w.wantError(w.call(c), "no header can carry")
	})
}

func TestSignedAssertions(t *testing.T) {
	rsaKey, _ := rsa.GenerateKey(rand.Reader, 2048)
	ecKey, _ := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	_, edKey, _ := ed25519.GenerateKey(nil)
	for alg, key := range map[string]crypto.Signer{"PS256": rsaKey, "ES384": ecKey, "EdDSA": edKey} {
		inWorld(t, func(t *testing.T, w *world) {
			der, _ := x509.MarshalPKCS8PrivateKey(key)
			parsed, err := auth.ParsePrivateKey(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
			if err != nil {
				t.Fatal(err)
			}
			w.meta["token_endpoint_auth_signing_alg_values_supported"] = []string{alg}
			w.mustCall(w.newClient(auth.Options{ClientCredentials: true, ClientID: "mine", PrivateKey: parsed, KeyID: "k1"}))
			token, err := jwt.Parse(w.last["client_credentials"].Get("client_assertion"), func(*jwt.Token) (any, error) { return key.Public(), nil },
				jwt.WithValidMethods([]string{alg}), jwt.WithIssuer("mine"), jwt.WithSubject("mine"), jwt.WithAudience(w.issuer), jwt.WithExpirationRequired())
			if err != nil || token.Header["kid"] != "k1" {
				t.Errorf("%s: %v, %v", alg, token, err)
			}
		})
	}
	if _, err := auth.ParsePrivateKey([]byte("no key")); err == nil {
		t.Error("text passed for a key")
	}
}

func TestARefusalThatNeverEndsDoesNotHoldUpTheLogin(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		endless := roundTripFunc(func(r *http.Request) (*http.Response, error) {
			resp, err := w.RoundTrip(r)
			if err == nil && resp.StatusCode == http.StatusUnauthorized {
				resp.Body, _ = io.Pipe()
			}
			return resp, err
		})
		w.mustCall(w.newClient(auth.Options{Browser: w.browser, HTTPClient: &http.Client{Transport: endless}}))
	})
}
