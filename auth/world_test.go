package auth_test

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/store"
)

const (
	redirectURL  = "https://app.example/callback"
	resourcePath = "/.well-known/oauth-protected-resource"
	oauthPath    = "/.well-known/oauth-authorization-server"
)

type object = map[string]any

// A world is an MCP server and a strict authorization server. As a RoundTripper
// it stands for the whole network, so that tests can run on a fake clock.
// Every secret in it contains "SECRET".
type world struct {
	t                *testing.T
	store            store.Store
	resource, issuer string

	mu            sync.Mutex
	routes        map[string]http.HandlerFunc // by URL without query; they run under mu
	prm, meta     object
	need          string // the scope that the MCP server demands
	lifetime      int
	refusesOthers bool // it takes only the resource parameter below, where "" is none
	onlyResource  string
	requests      []string
	counts        map[string]int        // by grant type, "authorize" or "register"
	last          map[string]url.Values // likewise
	client        object                // the last registration
	codes         map[string]url.Values
	access        map[string]string // token to scope
	refresh       map[string]string
	assertion     string // the one JWT grant that it takes
	serial        int
}

func newWorld(t *testing.T, origin, issuer string) *world {
	w := &world{
		t: t, store: store.NewMemory(), resource: origin + "/mcp", lifetime: 3600, need: "read",
		counts: map[string]int{}, last: map[string]url.Values{},
	}
	w.routes = map[string]http.HandlerFunc{w.resource: w.serveMCP, origin + resourcePath + "/mcp": serveJSON(&w.prm)}
	w.moveIssuer(issuer)
	return w
}

// inWorld runs test on a fake clock.
func inWorld(t *testing.T, test func(t *testing.T, w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t, "https://mcp.example", "https://as.example")) })
}

// moveIssuer switches to a new authorization server, which knows no old token.
func (w *world) moveIssuer(issuer string) {
	w.issuer, w.codes, w.access, w.refresh = issuer, map[string]url.Values{}, map[string]string{}, map[string]string{}
	w.prm = object{"resource": w.resource, "authorization_servers": []string{issuer}}
	w.meta = object{
		"issuer": issuer, "authorization_endpoint": issuer + "/authorize", "token_endpoint": issuer + "/token",
		"registration_endpoint": issuer + "/register", "revocation_endpoint": issuer + "/revoke",
		"code_challenge_methods_supported": []string{"S256"},
	}
	maps.Copy(w.routes, map[string]http.HandlerFunc{
		issuer + oauthPath: serveJSON(&w.meta), issuer + "/authorize": w.authorize, issuer + "/token": w.token,
		issuer + "/register": w.register,
		issuer + "/revoke":   func(_ http.ResponseWriter, r *http.Request) { delete(w.refresh, r.FormValue("token")) },
	})
}

func serveJSON(doc *object) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) { reply(rw, http.StatusOK, *doc) }
}

func answer(status int, doc object) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) { reply(rw, status, doc) }
}

func reply(rw http.ResponseWriter, status int, doc object) {
	rw.Header().Set("Content-Type", "application/json")
	rw.WriteHeader(status)
	_ = json.NewEncoder(rw).Encode(doc)
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	u := cmp.Or(r.URL.Scheme, "http") + "://" + cmp.Or(r.URL.Host, r.Host) + r.URL.Path
	w.requests = append(w.requests, u)
	if strings.HasPrefix(r.Header.Get("Authorization"), "Bearer ") && u != w.resource {
		w.t.Errorf("a token went to %s", u)
	}
	if route := w.routes[u]; route != nil {
		route(rw, r)
	} else {
		http.NotFound(rw, r)
	}
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	rec := httptest.NewRecorder()
	in := r.Clone(r.Context())
	in.Body = cmp.Or[io.ReadCloser](r.Body, http.NoBody)
	defer in.Body.Close()
	w.ServeHTTP(rec, in)
	if r.Context().Err() != nil {
		return nil, context.Cause(r.Context())
	}
	resp := rec.Result()
	resp.Request, resp.ContentLength = r, int64(rec.Body.Len())
	return resp, nil
}

func (w *world) serveMCP(rw http.ResponseWriter, r *http.Request) {
	scope, ok := w.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	switch {
	case !ok:
		rw.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer scope=%q", w.need))
		rw.WriteHeader(http.StatusUnauthorized)
	case w.need != "" && !slices.Contains(strings.Fields(scope), w.need):
		rw.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, w.need))
		http.Error(rw, "not enough", http.StatusForbidden)
	default:
		_, _ = io.Copy(rw, r.Body)
	}
}

// indicator is the resource parameter that the authorization server expects.
func (w *world) indicator() any {
	if w.refusesOthers {
		return w.onlyResource
	}
	return w.prm["resource"]
}

func (w *world) next(kind string) string {
	w.serial++
	return fmt.Sprintf("%s-%d", kind, w.serial)
}

func (w *world) register(rw http.ResponseWriter, r *http.Request) {
	w.counts["register"]++
	w.client = nil
	if err := json.NewDecoder(r.Body).Decode(&w.client); err != nil {
		w.t.Error(err)
	}
	doc := object{"client_id": w.next("client"), "token_endpoint_auth_method": w.client["token_endpoint_auth_method"]}
	if doc["token_endpoint_auth_method"] != "none" {
		doc["client_secret"] = "dynamic-SECRET"
	}
	reply(rw, http.StatusCreated, doc)
}

func (w *world) authorize(rw http.ResponseWriter, r *http.Request) {
	q, code := r.URL.Query(), w.next("code-SECRET")
	w.counts["authorize"]++
	w.last["authorize"], w.codes[code] = q, q
	if q.Get("resource") != w.indicator() && w.refusesOthers {
		back := url.Values{"error": {"invalid_target"}, "state": q["state"]}
		http.Redirect(rw, r, q.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
		return
	}
	if q.Get("resource") != w.indicator() || q.Get("code_challenge_method") != "S256" || q.Get("response_type") != "code" {
		w.t.Errorf("a bad authorization request: %v", q)
	}
	back := url.Values{"code": {code}, "state": q["state"], "iss": {fmt.Sprint(w.meta["issuer"])}}
	http.Redirect(rw, r, q.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
}

func (w *world) token(rw http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm()
	form, kind := r.PostForm, r.PostForm.Get("grant_type")
	if id, secret, ok := r.BasicAuth(); ok {
		form.Set("basic", id+":"+secret)
	}
	w.counts[kind]++
	w.last[kind] = form
	scope, ok := form.Get("scope"), kind == "client_credentials"
	switch kind {
	case "authorization_code":
		q, sum := w.codes[form.Get("code")], sha256.Sum256([]byte(form.Get("code_verifier")))
		scope, ok = q.Get("scope"), q.Get("code_challenge") == base64.RawURLEncoding.EncodeToString(sum[:]) && q.Get("redirect_uri") == form.Get("redirect_uri")
		delete(w.codes, form.Get("code"))
	case jwtBearer:
		ok = form.Get("assertion") == w.assertion
	case "refresh_token":
		scope, ok = w.refresh[form.Get("refresh_token")]
		delete(w.refresh, form.Get("refresh_token"))
	}
	if !ok || form.Get("resource") != w.indicator() || form.Has("resource") != (w.indicator() != "") {
		reply(rw, http.StatusBadRequest, object{"error": "invalid_grant", "error_description": "no: " + form.Get("refresh_token") + form.Get("assertion")})
		return
	}
	access, refresh := w.next("access-SECRET"), w.next("refresh-SECRET")
	w.access[access], w.refresh[refresh] = scope, scope
	reply(rw, http.StatusOK, object{"access_token": access, "refresh_token": refresh, "token_type": "bearer", "expires_in": w.lifetime})
}

// visit is a person who agrees to everything. It returns the redirect's query.
func (w *world) visit(page string) url.Values {
	rec := httptest.NewRecorder()
	w.ServeHTTP(rec, httptest.NewRequest(http.MethodGet, page, nil))
	back, err := url.Parse(rec.Header().Get("Location"))
	if err != nil {
		w.t.Error(err)
		return nil
	}
	return back.Query()
}

func (w *world) browser(ctx context.Context, login *auth.Login) (url.Values, error) {
	page, err := login.URL(ctx, redirectURL)
	if err != nil {
		return nil, err
	}
	return w.visit(page), nil
}

func (w *world) newClient(opts auth.Options) *auth.Client {
	w.t.Helper()
	opts.Resource, opts.Store = cmp.Or(opts.Resource, w.resource), cmp.Or(opts.Store, w.store)
	opts.HTTPClient = cmp.Or(opts.HTTPClient, &http.Client{Transport: w})
	c, err := auth.New(opts)
	if err != nil {
		w.t.Fatal(err)
	}
	return c
}

// loggedIn returns a client with a browser that has made one call.
func (w *world) loggedIn() *auth.Client {
	w.t.Helper()
	c := w.newClient(auth.Options{Browser: w.browser})
	w.mustCall(c)
	return c
}

// call posts a body that cannot be rewound, and expects it back.
func call(ctx context.Context, c *auth.Client, resource string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, resource, io.MultiReader(strings.NewReader("hello")))
	if err != nil {
		return err
	}
	resp, err := c.HTTPClient().Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); err != nil || string(body) != "hello" {
		return fmt.Errorf("HTTP %d: %s", resp.StatusCode, body)
	}
	return nil
}

func (w *world) call(c *auth.Client) error { return call(w.t.Context(), c, w.resource) }

func (w *world) mustCall(c *auth.Client) {
	w.t.Helper()
	if err := w.call(c); err != nil {
		w.t.Error(err)
	}
}

// wantError checks that err says text, and gives away no secret.
func (w *world) wantError(err error, text string) {
	w.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "SECRET") {
		w.t.Errorf("got %v, want an error with %q and no secret", err, text)
	}
}

func (w *world) wantCount(kind string, n int) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.counts[kind] != n {
		w.t.Errorf("%d requests of the kind %s, want %d", w.counts[kind], kind, n)
	}
}

// stored returns all that is in the store.
func (w *world) stored() map[string]string {
	w.t.Helper()
	keys, err := w.store.Keys(w.t.Context(), "")
	if err != nil {
		w.t.Fatal(err)
	}
	all := map[string]string{}
	for _, key := range keys {
		item, _ := w.store.Get(w.t.Context(), key)
		all[key] = string(item.Value)
	}
	return all
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// through returns a client that calls before ahead of each request to path.
func (w *world) through(path string, before func(*http.Request)) *http.Client {
	return &http.Client{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
		if r.URL.Path == path {
			before(r)
		}
		return w.RoundTrip(r)
	})}
}
