package auth_test

import (
	"crypto"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/store"
)

// A binder makes a world's two servers demand DPoP. It checks proofs with another
// JOSE library than the one that signs them.
type binder struct {
	*world
	issuerNonce, resourceNonce string
	seen                       map[string]bool
	keyOf                      map[string]string // by access or refresh token
}

func demandProofs(w *world) *binder {
	b := &binder{world: w, issuerNonce: "i1", resourceNonce: "r1", seen: map[string]bool{}, keyOf: map[string]string{}}
	w.routes[w.issuer+"/token"], w.routes[w.resource] = b.issue, b.guard
	return b
}

// proof returns the thumbprint of the key of a sound proof, and its nonce.
func (b *binder) proof(r *http.Request, address, token string) (key, nonce string) {
	signed, err := jose.ParseSignedCompact(r.Header.Get("DPoP"), []jose.SignatureAlgorithm{jose.ES256})
	if err != nil {
		b.t.Errorf("no proof for %s: %v", address, err)
		return "", ""
	}
	var claims struct {
		JTI, HTM, HTU, ATH, Nonce string
		IAT                       int64
	}
	header, hash := signed.Signatures[0].Protected, ""
	payload, err := signed.Verify(header.JSONWebKey)
	if sum := sha256.Sum256([]byte(token)); token != "" {
		hash = base64.RawURLEncoding.EncodeToString(sum[:])
	}
	if err != nil || json.Unmarshal(payload, &claims) != nil || header.ExtraHeaders["typ"] != "dpop+jwt" || !header.JSONWebKey.IsPublic() ||
		b.seen[claims.JTI] || claims.HTM != r.Method || claims.HTU != address || claims.ATH != hash || claims.IAT != time.Now().Unix() {
		b.t.Errorf("a bad proof for %s: %s, %v", address, payload, err)
	}
	b.seen[claims.JTI] = true
	thumbprint, _ := header.JSONWebKey.Thumbprint(crypto.SHA256)
	return base64.RawURLEncoding.EncodeToString(thumbprint), claims.Nonce
}

func (b *binder) issue(rw http.ResponseWriter, r *http.Request) {
	key, nonce := b.proof(r, b.issuer+"/token", "")
	if rw.Header().Set("DPoP-Nonce", b.issuerNonce); nonce != b.issuerNonce {
		reply(rw, http.StatusBadRequest, object{"error": "use_dpop_nonce"})
		return
	}
	if old := r.FormValue("refresh_token"); old != "" && b.keyOf[old] != key {
		b.t.Error("a refresh came with another key")
	}
	if code := r.FormValue("code"); code != "" && b.codes[code].Get("dpop_jkt") != key {
		b.t.Error("the code was not bound to the key")
	}
	rec, doc := httptest.NewRecorder(), object{}
	b.token(rec, r)
	if json.Unmarshal(rec.Body.Bytes(), &doc) == nil && rec.Code == http.StatusOK {
		doc["token_type"], b.keyOf[doc["access_token"].(string)], b.keyOf[doc["refresh_token"].(string)] = "DPoP", key, key
	}
	reply(rw, rec.Code, doc)
}

func (b *binder) guard(rw http.ResponseWriter, r *http.Request) {
	refusal := `DPoP scope="read"`
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "DPoP "); ok {
		key, nonce := b.proof(r, b.resource, token)
		if rw.Header().Set("DPoP-Nonce", b.resourceNonce); nonce != b.resourceNonce {
			refusal = `DPoP error="use_dpop_nonce"`
		} else if key == b.keyOf[token] {
			r.Header.Set("Authorization", "Bearer "+token)
			b.serveMCP(rw, r)
			return
		}
	}
	rw.Header().Set("WWW-Authenticate", refusal)
	rw.WriteHeader(http.StatusUnauthorized)
}

func TestDPoPAcrossNoncesRefreshesAndReplicas(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		b := demandProofs(w)
		c := w.loggedIn()
		if err := call(t.Context(), c, w.resource+"?tenant=1"); err != nil {
			t.Error(err)
		}
		b.issuerNonce, b.resourceNonce = "i2", "r2"
		w.mustCall(c)
		w.wantCount("refresh_token", 0)

		time.Sleep(2 * time.Hour)
		w.mustCall(w.newClient(auth.Options{}))
		w.mustCall(c)
		w.wantCount("authorize", 1)
		w.wantCount("refresh_token", 1)
	})
}

func TestDPoPReplacesABearerLogin(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.loggedIn()
		demandProofs(w)
		w.wantError(w.call(w.newClient(auth.Options{})), "login required")
		w.mustCall(c)
		w.wantCount("authorize", 2)
	})
}

func TestDPoPWithoutAPerson(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		demandProofs(w)
		c := w.newClient(auth.Options{ClientCredentials: true, ClientID: "id", ClientSecret: "SECRET"})
		w.mustCall(c)
		time.Sleep(2 * time.Hour)
		w.mustCall(c)
		w.wantCount("client_credentials", 2)
	})
}

func TestDPoPOnRequestRefusesABearerToken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.loggedIn() // whose token it must not use
		w.wantError(w.call(w.newClient(auth.Options{Browser: w.browser, DPoP: true})), "did not bind")
	})
}

func TestEndlessNoncesEnd(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		b := demandProofs(w)
		c := w.loggedIn()
		w.routes[w.resource] = func(rw http.ResponseWriter, r *http.Request) {
			b.resourceNonce = w.next("nonce")
			b.guard(rw, r)
		}
		w.wantError(w.call(c), "HTTP 401")
		w.wantCount("authorize", 1)
	})
}

func TestARefusedProofCostsNoLogin(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		b := demandProofs(w)
		c := w.loggedIn()
		w.routes[w.resource] = func(rw http.ResponseWriter, _ *http.Request) {
			rw.Header().Set("DPoP-Nonce", b.resourceNonce)
			rw.Header().Set("WWW-Authenticate", `Bearer, DPoP error="invalid_dpop_proof"`)
			rw.WriteHeader(http.StatusUnauthorized)
		}
		w.routes[w.issuer+"/token"] = answer(http.StatusBadRequest, object{"error": "invalid_dpop_proof"})
		time.Sleep(2 * time.Hour)
		w.wantError(w.call(c), "clock")

		w.routes[w.issuer+"/token"], w.routes[w.resource] = b.issue, b.guard
		time.Sleep(time.Minute)
		w.mustCall(c)
		w.wantCount("refresh_token", 1)
		w.wantCount("authorize", 1)
	})
}

func TestWhatDPoPLacksIsNamed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.routes[w.issuer+"/token"] = answer(http.StatusBadRequest, object{"error": "invalid_dpop_proof"})
		w.wantError(w.call(w.newClient(auth.Options{Browser: w.browser})), `set "dpop"`)
		w.meta["dpop_signing_alg_values_supported"] = []string{"PS256"}
		w.wantError(w.call(w.newClient(auth.Options{Browser: w.browser, DPoP: true})), "PS256")
		w.wantCount("authorize", 1)
	})
}

func TestTheLengthOfANonceIsLimited(t *testing.T) {
	for size, works := range map[int]bool{1024: true, 100_000: false} {
		inWorld(t, func(t *testing.T, w *world) {
			demandProofs(w).resourceNonce = strings.Repeat("n", size)
			if err := w.call(w.newClient(auth.Options{Browser: w.browser})); (err == nil) != works {
				t.Errorf("with %d bytes: got %v", size, err)
			}
		})
	}
}

// The sample holds the records of a login with a bound token, in version 1.
func TestAStoredBoundLoginOpens(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var records map[string]json.RawMessage
		sample, err := os.ReadFile("testdata/dpop-login-v1.json")
		if err != nil || json.Unmarshal(sample, &records) != nil {
			t.Fatal("the sample cannot be read: ", err)
		}
		for key, value := range records {
			if _, err := w.store.Put(t.Context(), key, value, store.PutOptions{}); err != nil {
				t.Fatal(err)
			}
		}
		w.access["access-SECRET-3"], demandProofs(w).keyOf["access-SECRET-3"] = "read", "jHkgToucI4eV7AJf50s_55lsh5TMC7kvHo__Ph7_MjQ"
		w.mustCall(w.newClient(auth.Options{DPoP: true}))
	})
}
