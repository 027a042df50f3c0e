package auth_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/auth"
)

func TestEveryWellKnownFormOfAnIssuerWithAPath(t *testing.T) {
	forms := []string{
		"https://as.example" + oauthPath + "/tenant",
		"https://as.example/.well-known/openid-configuration/tenant",
		"https://as.example/tenant/.well-known/openid-configuration",
	}
	for i, form := range forms {
		inWorld(t, func(t *testing.T, w *world) {
			w.moveIssuer("https://as.example/tenant")
			w.meta["token_endpoint"], w.routes["https://tokens.example/t"] = "https://tokens.example/t", w.token
			delete(w.routes, w.issuer+"/token")
			w.routes[forms[0]] = answer(http.StatusOK, object{"message": "a catch-all route"})
			w.routes[form] = serveJSON(&w.meta)
			w.loggedIn()
			if got := w.requests[2 : 3+i]; !slices.Equal(got, forms[:i+1]) {
				t.Errorf("tried %q", got)
			}
		})
	}
}

func TestDiscoveryFindsItsWay(t *testing.T) {
	const origin = "https://mcp.example"
	for name, arrange := range map[string]func(*world){
		"metadata at the root, for the origin": func(w *world) {
			delete(w.routes, origin+resourcePath+"/mcp")
			w.routes[origin+resourcePath], w.prm["resource"] = serveJSON(&w.prm), origin
		},
		"metadata where the challenge says": func(w *world) {
			w.routes[origin+resourcePath+"/mcp"] = answer(http.StatusOK, object{"resource": "https://decoy.example"})
			w.routes["https://cdn.example/prm"] = serveJSON(&w.prm)
			w.need, w.routes[w.resource] = "", func(rw http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "" {
					w.serveMCP(rw, r)
					return
				}
				rw.Header()["Www-Authenticate"] = []string{`Basic realm="x"`, `Bearer resource_metadata="https://cdn.example/prm"`}
				rw.WriteHeader(http.StatusUnauthorized)
			}
		},
		"the first issuer is gone":      func(w *world) { w.prm["authorization_servers"] = []string{"https://gone.example", w.issuer} },
		"a slash after the bare issuer": func(w *world) { w.prm["authorization_servers"] = []string{w.issuer + "/"} },
		"2025-03-26 with metadata": func(w *world) {
			w.moveIssuer(origin)
			delete(w.routes, origin+resourcePath+"/mcp")
			delete(w.routes, origin+"/token")
			w.meta["token_endpoint"], w.routes[origin+"/t"] = origin+"/t", w.token
		},
		"2025-03-26 with default paths": func(w *world) {
			w.moveIssuer(origin)
			delete(w.routes, origin+resourcePath+"/mcp")
			delete(w.routes, origin+oauthPath)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(_ *testing.T, w *world) {
				arrange(w)
				w.loggedIn()
				w.wantCount("authorize", 1)
			})
		})
	}
}

func TestBadMetadataStopsBeforeTheBrowser(t *testing.T) {
	const prm = "https://mcp.example" + resourcePath + "/mcp"
	for want, arrange := range map[string]func(*world){
		`is for "https://other.example/mcp"`:     func(w *world) { w.prm["resource"] = "https://other.example/mcp" },
		`is for "https://mcp.example/mc"`:        func(w *world) { w.prm["resource"] = "https://mcp.example/mc" },
		"names no authorization server":          func(w *world) { delete(w.prm, "authorization_servers") },
		`for the issuer "https://other.example"`: func(w *world) { w.meta["issuer"] = "https://other.example" },
		"no query": func(w *world) {
			w.meta["issuer"], w.prm["authorization_servers"] = w.issuer+"?a", []string{w.issuer + "?a"}
		},
		"PKCE":                        func(w *world) { delete(w.meta, "code_challenge_methods_supported") },
		"S256":                        func(w *world) { w.meta["code_challenge_methods_supported"] = []string{"plain"} },
		"needs HTTPS":                 func(w *world) { w.meta["token_endpoint"] = "http://as.example/token" },
		`"http://localhost" has none`: func(w *world) { w.meta["token_endpoint"] = "http://localhost" },
		"not an absolute http":        func(w *world) { w.meta["authorization_endpoint"] = "javascript:void(0)" },
		"cannot unmarshal":            func(w *world) { w.meta["code_challenge_methods_supported"] = 7 },
		"configure its client ID":     func(w *world) { delete(w.meta, "registration_endpoint") },
		"HTTP 503":                    func(w *world) { w.routes[prm] = answer(http.StatusServiceUnavailable, nil) },
		"OAuth document size":         func(w *world) { w.prm["padding"] = strings.Repeat("x", 8<<20) },
		"OAuth redirects":             func(w *world) { w.routes[prm] = http.RedirectHandler(prm, http.StatusFound).ServeHTTP },
		"may want a static token":     func(w *world) { delete(w.routes, prm) },
		`"invalid_redirect_uri": "a\x1b[2J"`: func(w *world) {
			w.routes[w.issuer+"/register"] = answer(http.StatusBadRequest, object{"error": "invalid_redirect_uri", "error_description": "a\x1b[2J"})
		},
	} {
		t.Run(want, func(t *testing.T) {
			inWorld(t, func(_ *testing.T, w *world) {
				arrange(w)
				w.wantError(w.call(w.newClient(auth.Options{Browser: w.browser})), want)
				w.wantCount("authorize", 0)
			})
		})
	}
}

func TestMetadataJustUnderTheLimit(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.prm["padding"] = strings.Repeat("x", 1<<20-200)
		w.loggedIn()
	})
}

func TestSilentAuthorizationServerNamesTheTimeout(t *testing.T) {
	for _, path := range []string{oauthPath, "/register", "/token"} {
		inWorld(t, func(_ *testing.T, w *world) {
			silent := w.through(path, func(r *http.Request) { <-r.Context().Done() })
			w.wantError(w.call(w.newClient(auth.Options{Browser: w.browser, HTTPClient: silent})), "auth.Options.Timeout")
		})
	}
}

func TestPlainHTTPNeedsAllowHTTP(t *testing.T) {
	w := newWorld(t, "http://mcp.example", "http://as.example")
	w.wantError(w.call(w.newClient(auth.Options{Browser: w.browser})), "AllowHTTP")
	w.mustCall(w.newClient(auth.Options{Browser: w.browser, AllowHTTP: true}))
}

func TestTheResourcesQueryStaysPrivate(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		down := &http.Client{Transport: roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, errors.New("down") })}
		opts := auth.Options{Resource: "HTTPS://MCP.example:443/mcp?key=SECRET", Browser: w.browser, HTTPClient: down}
		w.wantError(w.newClient(opts).Login(t.Context()), "down")

		opts.HTTPClient = nil
		if err := call(t.Context(), w.newClient(opts), w.resource+"?key=SECRET"); err != nil {
			t.Fatal(err)
		}
		if sent := w.last["authorize"].Encode(); strings.Contains(sent, "SECRET") {
			t.Errorf("sent %s", sent)
		}
	})
}

func TestANewIssuerGetsNothingOfTheOld(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.loggedIn()
		old := w.last["authorize"].Get("client_id")
		w.moveIssuer("https://new.example")
		w.mustCall(c)
		w.wantCount("refresh_token", 0)
		if w.last["authorize"].Get("client_id") == old {
			t.Error("the client ID was reused")
		}
		for key, value := range w.stored() {
			if strings.Contains(key, "grant") && strings.Contains(value, "as.example") {
				t.Error("the old tokens are still stored")
			}
		}
	})
}

func TestAConfiguredClientStaysWithItsIssuer(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		opts := auth.Options{Browser: w.browser, ClientID: "mine", ClientSecret: "my-SECRET"}
		w.mustCall(w.newClient(opts))
		w.moveIssuer("https://new.example")
		opts.User = "another"
		w.wantError(w.call(w.newClient(opts)), `belongs to the authorization server "https://as.example"`)
		opts.Issuer = "https://as.example"
		w.wantError(w.call(w.newClient(opts)), "not the configured issuer")
		w.wantCount("authorization_code", 1)
		opts.Issuer = w.issuer
		w.mustCall(w.newClient(opts))
	})
}
