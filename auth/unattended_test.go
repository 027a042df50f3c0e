package auth_test

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-cmp/cmp"

	"github.com/patchbay/patchbay/auth"
)

const jwtBearer = "urn:ietf:params:oauth:grant-type:jwt-bearer"

// workloadToken returns a source of tokens that differ each time, as rotated ones do.
func workloadToken(w *world, audience string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"aud": audience, "iat": time.Now().Unix()}).SignedString([]byte("k"))
		w.assertion = token
		return token + "\n", err // as read from a file
	}
}

func TestWorkloadIdentity(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.newClient(auth.Options{WorkloadToken: workloadToken(w, w.issuer), Browser: w.browser})
		w.mustCall(c)
		time.Sleep(2 * time.Hour)
		w.mustCall(c)
		w.wantCount(jwtBearer, 2)
		if form := w.last[jwtBearer]; form.Has("client_id") || form.Get("scope") != "read" {
			t.Errorf("the request was %v", form)
		}
		for key, value := range w.stored() {
			if strings.Contains(value, w.assertion) {
				t.Errorf("%s holds the workload's token", key)
			}
		}
		w.wantError(w.call(w.newClient(auth.Options{})), "login required") // the workload's login is not a user's
	})
}

func TestWorkloadTokenGoesOnlyWhereItIsMeant(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		opts := auth.Options{WorkloadToken: workloadToken(w, "api://elsewhere")}
		w.wantError(w.call(w.newClient(opts)), `set "issuer"`)
		w.wantCount(jwtBearer, 0)
		w.mustCall(w.newClient(auth.Options{User: "other", WorkloadToken: workloadToken(w, w.issuer+"/token")}))
		opts.Issuer = w.issuer
		w.mustCall(w.newClient(opts))
	})
}

func TestRefusedWorkloadTriesNothingElse(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		source := workloadToken(w, w.issuer)
		c := w.newClient(auth.Options{Browser: w.browser, WorkloadToken: func(ctx context.Context) (string, error) {
			token, err := source(ctx)
			w.assertion = "another"
			return token, err
		}})
		w.wantError(w.call(c), `"invalid_grant": "no: [redacted]"`)
		w.wantCount(jwtBearer, 1)
		w.wantCount("authorize", 0)
	})
}

func TestEnterpriseManagedAuthorization(t *testing.T) {
	const provider = "https://login.example"
	inWorld(t, func(t *testing.T, w *world) {
		var asked url.Values
		status, issued := http.StatusBadRequest, object{"error": "access_denied", "error_description": "not id-SECRET"}
		w.routes[provider+"/.well-known/openid-configuration"] = serveJSON(&object{"issuer": provider, "token_endpoint": provider + "/token"})
		w.routes[provider+"/token"] = func(rw http.ResponseWriter, r *http.Request) {
			_ = r.ParseForm()
			asked = r.PostForm
			id, secret, _ := r.BasicAuth()
			asked.Set("basic", id+":"+secret)
			reply(rw, status, issued)
		}
		company := &auth.Enterprise{
			Issuer: provider, ClientID: "chat", ClientSecret: "login-SECRET",
			IDToken: func(context.Context) (string, error) { return "id-SECRET", nil },
		}
		c := w.newClient(auth.Options{ClientID: "chat-at-crm", ClientSecret: "crm-SECRET", Enterprise: company})
		w.wantError(w.call(c), "the identity provider")
		status, issued = http.StatusOK, object{"access_token": "own-SECRET", "token_type": "Bearer"}
		w.wantError(w.call(c), "not an identity assertion grant")
		issued = object{"access_token": "own-SECRET", "token_type": "N_A", "issued_token_type": "urn:ietf:params:oauth:token-type:refresh_token"}
		w.wantError(w.call(c), "not an identity assertion grant")
		w.wantCount(jwtBearer, 0)

		w.assertion, issued = "grant-SECRET", object{"access_token": "grant-SECRET", "token_type": "N_A"}
		w.mustCall(c)
		if diff := cmp.Diff(url.Values{
			"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "basic": {"chat:login-SECRET"},
			"requested_token_type": {"urn:ietf:params:oauth:token-type:id-jag"}, "audience": {w.issuer}, "resource": {w.resource}, "scope": {"read"},
			"subject_token": {"id-SECRET"}, "subject_token_type": {"urn:ietf:params:oauth:token-type:id_token"},
		}, asked); diff != "" {
			t.Error(diff)
		}
		if form := w.last[jwtBearer]; form.Get("basic") != "chat-at-crm:crm-SECRET" || strings.Contains(form.Encode(), "id-SECRET") {
			t.Errorf("the authorization server got %v", form)
		}

		// The client need not be registered, and the company may grant less than is asked.
		const document = "https://app.example/client.json"
		issued = object{"access_token": w.assertion, "issued_token_type": "urn:ietf:params:oauth:token-type:id-jag", "scope": "read"}
		w.mustCall(w.newClient(auth.Options{ClientMetadataURL: document, Scopes: []string{"write"}, Enterprise: company}))
		if form := w.last[jwtBearer]; asked.Get("scope") != "read write" || form.Get("scope") != "read" || form.Get("client_id") != document {
			t.Errorf("the identity provider got %v, and the authorization server %v", asked, form)
		}
	})
}
