package auth_test

import (
	"errors"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/patchbay/patchbay/auth"
)

// Each departure from the standards is refused with the name of a setting. With
// that setting the login works, and so does a refresh.
func TestExceptionsThatTheErrorNames(t *testing.T) {
	listAt := func(w *world, origin, path string, meta *object) {
		w.prm["authorization_servers"], w.routes[origin+oauthPath+path] = []string{origin + path}, serveJSON(meta)
	}
	for name, c := range map[string]struct {
		arrange func(*world)
		setting string
		opts    auth.Options
	}{
		"PKCE is not declared": {func(w *world) { delete(w.meta, "code_challenge_methods_supported") }, `"assumePkce"`, auth.Options{AssumePKCE: true}},
		"a tenant's metadata names the origin": {
			func(w *world) { listAt(w, w.issuer, "/tenant", &w.meta); delete(w.routes, w.issuer+oauthPath) }, `"issuer"`, auth.Options{Issuer: "https://as.example"},
		},
		"the issuer is a template": {
			func(w *world) { listAt(w, w.issuer, "/common", &w.meta); w.meta["issuer"] = w.issuer + "/{tenantid}" }, `"issuer"`, auth.Options{Issuer: "https://as.example/{tenantid}"},
		},
		"the issuer is elsewhere and publishes nothing": {
			func(w *world) { listAt(w, "https://front.example", "", &w.meta); delete(w.routes, w.issuer+oauthPath) }, `"issuer"`, auth.Options{Issuer: "https://as.example"},
		},
		"no resource is taken": {func(w *world) { w.refusesOthers = true }, `"resource"`, auth.Options{OmitResource: true}},
		"another resource is taken": {
			func(w *world) { w.refusesOthers, w.onlyResource = true, "api://shop" }, `"resource"`, auth.Options{ResourceIndicator: "api://shop"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(_ *testing.T, w *world) {
				c.arrange(w)
				w.wantError(w.call(w.newClient(auth.Options{Browser: w.browser})), "set "+c.setting)
				c.opts.Browser = w.browser
				client := w.newClient(c.opts)
				w.mustCall(client)
				time.Sleep(2 * time.Hour)
				w.mustCall(client)
				clear(w.access)
				w.mustCall(client)
				w.wantCount("authorization_code", 1)
				w.wantCount("refresh_token", 2)
			})
		})
	}
}

func TestAssumePKCEYieldsToADeclaredList(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.meta["code_challenge_methods_supported"] = []string{"plain"}
		w.wantError(w.call(w.newClient(auth.Options{Browser: w.browser, AssumePKCE: true})), "S256")
	})
}

func TestAStrangerCannotClaimTheConfiguredIssuer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		forged := maps.Clone(w.meta)
		forged["token_endpoint"] = "https://stranger.example/token"
		w.prm["authorization_servers"] = []string{"https://stranger.example"}
		w.routes["https://stranger.example"+oauthPath] = serveJSON(&forged)
		w.routes["https://stranger.example/token"] = func(http.ResponseWriter, *http.Request) { t.Error("the stranger got the secret") }
		opts := auth.Options{Browser: w.browser, Issuer: w.issuer, ClientID: "mine", ClientSecret: "my-SECRET"}
		w.mustCall(w.newClient(opts))

		opts.User, w.routes[w.issuer+oauthPath] = "another", answer(http.StatusServiceUnavailable, nil)
		w.wantError(w.call(w.newClient(opts)), "HTTP 503")
	})
}

func TestATokenEndpointThatRefusesTheResource(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.routes[w.issuer+"/token"] = answer(http.StatusBadRequest, object{"error": "invalid_request", "error_description": "The 'resource' parameter is not supported."})
		err := w.call(w.newClient(auth.Options{ClientCredentials: true, ClientID: "mine", ClientSecret: "my-SECRET"}))
		if w.wantError(err, `set "resource"`); !errors.As(err, new(*auth.Error)) {
			t.Errorf("%v is no *auth.Error", err)
		}
	})
}
