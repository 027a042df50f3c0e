// Package oidctest is a small OpenID provider on loopback, for tests. It also does
// as the authorization server of an MCP server. test/interop has a real one.
package oidctest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
)

// Audience is that of the access tokens.
const Audience = "gateway"

// PersonHeader names who is at a browser. Whoever it names consents to everything.
const PersonHeader = "Person"

// A Provider lasts as long as its test.
type Provider struct {
	URL string
	// Down makes it answer 503, and KeyFetches counts the requests for its keys.
	Down       atomic.Bool
	KeyFetches atomic.Int64

	tb    testing.TB
	key   atomic.Pointer[key]
	codes sync.Map // a grant for each code
}

type key struct {
	id     string
	signer crypto.Signer
	method jwt.SigningMethod
	public map[string]string
}

type grant struct {
	person string
	asked  url.Values
}

// Claims are laid over those of a valid token. A nil value removes one.
type Claims = jwt.MapClaims

// New starts a Provider, with an ECDSA key.
func New(tb testing.TB) *Provider {
	p := &Provider{tb: tb}
	p.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", p.metadata)
	mux.HandleFunc("GET /keys", p.keys)
	mux.HandleFunc("GET /authorize", p.authorize)
	mux.HandleFunc("POST /token", p.token)
	mux.HandleFunc("POST /register", func(w http.ResponseWriter, _ *http.Request) { reply(w, Claims{"client_id": rand.Text()}) })
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.Down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
	tb.Cleanup(web.Close)
	p.URL = "http://" + web.Listener.Addr().String()
	web.Start()
	return p
}

func (p *Provider) must(err error) {
	if err != nil {
		p.tb.Error(err)
	}
}

var encode = base64.RawURLEncoding.EncodeToString

// Rotate replaces the key with a new ECDSA key.
func (p *Provider) Rotate() {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	p.must(err)
	point, err := private.PublicKey.Bytes()
	p.must(err)
	p.key.Store(&key{rand.Text(), private, jwt.SigningMethodES256, map[string]string{
		"kty": "EC", "crv": "P-256", "x": encode(point[1:33]), "y": encode(point[33:]),
	}})
}

// RotateToRSA replaces the key with one of the kind that most providers use.
func (p *Provider) RotateToRSA() {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	p.must(err)
	p.key.Store(&key{rand.Text(), private, jwt.SigningMethodRS256, map[string]string{"kty": "RSA", "e": "AQAB", "n": encode(private.N.Bytes())}})
}

// Token returns an access token for a user.
func (p *Provider) Token(user string, more Claims) string {
	claims := Claims{"iss": p.URL, "aud": Audience, "sub": user, "exp": time.Now().Add(time.Hour).Unix(), "jti": rand.Text()}
	maps.Copy(claims, more)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	k := p.key.Load()
	token := jwt.NewWithClaims(k.method, claims)
	token.Header["kid"] = k.id
	signed, err := token.SignedString(k.signer)
	p.must(err)
	return signed
}

// Subject returns whom a token names, if the present key has signed it.
func (p *Provider) Subject(token string) (string, error) {
	parsed, err := jwt.Parse(token, func(*jwt.Token) (any, error) { return p.key.Load().signer.Public(), nil })
	if err != nil {
		return "", err
	}
	return parsed.Claims.GetSubject()
}

func reply(w http.ResponseWriter, body Claims) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // whoever asked has gone
}

func (p *Provider) metadata(w http.ResponseWriter, _ *http.Request) {
	reply(w, Claims{
		"issuer": p.URL, "jwks_uri": p.URL + "/keys", "authorization_endpoint": p.URL + "/authorize",
		"token_endpoint": p.URL + "/token", "registration_endpoint": p.URL + "/register",
		"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
	})
}

func (p *Provider) keys(w http.ResponseWriter, _ *http.Request) {
	p.KeyFetches.Add(1)
	k := p.key.Load()
	public := maps.Clone(k.public)
	public["kid"] = k.id
	reply(w, Claims{"keys": []map[string]string{public}})
}

func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	asked, code := r.URL.Query(), rand.Text()
	p.codes.Store(code, grant{r.Header.Get(PersonHeader), asked})
	http.Redirect(w, r, asked.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {asked.Get("state")}}.Encode(), http.StatusFound)
}

func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	stored, _ := p.codes.LoadAndDelete(r.FormValue("code"))
	g, ok := stored.(grant)
	if !ok || oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != g.asked.Get("code_challenge") {
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		return
	}
	reply(w, Claims{
		"token_type": "Bearer", "expires_in": 3600, "access_token": p.Token(g.person, nil),
		"id_token": p.Token(g.person, Claims{"aud": g.asked.Get("client_id"), "nonce": g.asked.Get("nonce")}),
	})
}
