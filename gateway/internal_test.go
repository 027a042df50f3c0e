package gateway

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/store"
)

func TestStoredLogins(t *testing.T) {
	sample, err := os.ReadFile("testdata/login-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	rs := records{store.NewMemory()}
	for data, want := range map[string]error{
		string(sample): nil, `{"version":2}`: store.ErrNewerFormat, `{"version":1}`: store.ErrDamaged, `{"version":1,"user":"a`: store.ErrDamaged,
	} {
		if _, err := rs.store.Put(t.Context(), "key", []byte(data), store.PutOptions{}); err != nil {
			t.Fatal(err)
		}
		r, err := rs.take(t.Context(), "key")
		if !errors.Is(err, want) || err == nil && (r.User != "ada" || r.Server != "bank" || r.Ticket != "T4K6" || r.Browser == "") {
			t.Errorf("%s: read %+v, %v", data, r, err)
		}
	}
}

// FuzzApprovalForm checks that a form shows the very arguments, in visible characters.
func FuzzApprovalForm(f *testing.F) {
	for _, seed := range []string{`{"a":1.50,"b":[9007199254740993,"\u202e\n"]}`, "{\"a\":\"\U000e0041\u200b\u00a0\"}", `{"a":1,"a":2}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, args []byte) {
		form, err := approvalForm(call.Proposal{Tool: "t", Arguments: args})
		if err != nil {
			return
		}
		var params mcp.ElicitParams
		err = json.Unmarshal(form.Params, &params)
		_, shown, _ := strings.Cut(params.Message, "\n\n")
		if err != nil || !call.SameArguments([]byte(shown), args) || strings.ContainsAny(shown, "\n\u202e\u200b\u00a0\U000e0041") {
			t.Errorf("%q is shown as %q (%v)", args, shown, err)
		}
	})
}

func TestAProvidersDocumentHasALimit(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.RawQuery)
		_, _ = w.Write(make([]byte, size)) // the client may stop reading
	}))
	defer web.Close()
	for size, fits := range map[int]bool{documentBytes: true, 16 * documentBytes: false} {
		resp, err := rationed(*web.Client(), slog.New(slog.DiscardHandler)).Get(web.URL + "?" + strconv.Itoa(size))
		if err != nil {
			t.Fatal(err)
		}
		_, err = io.Copy(io.Discard, resp.Body)
		if resp.Body.Close(); (err == nil) != fits {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestAPanicInTheProvidersTransportIsContained(t *testing.T) {
	type bomb struct{ http.RoundTripper }
	is, err := newIssuer(OIDC{Issuer: "http://localhost", Audience: "a", HTTPClient: &http.Client{Transport: bomb{}}}, slog.New(slog.DiscardHandler))
	if err == nil {
		_, err = is.provider(t.Context())
	}
	if err == nil || !strings.Contains(err.Error(), "panicked") {
		t.Errorf("got %v", err)
	}
}

func TestAStoredRound(t *testing.T) {
	sample, err := os.ReadFile("testdata/round-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	r, err := readRound(sample)
	if again, _ := json.Marshal(r); err != nil || !call.SameArguments(again, sample) {
		t.Errorf("read %s, %v", again, err)
	}
}

// FuzzClaims checks that no claims name the operator, or give a user an empty scope.
func FuzzClaims(f *testing.F) {
	f.Add([]byte(`{"sub":"ada","groups":["a",1],"scope":"a  b","scp":["c"]}`))
	f.Add([]byte(`{"sub":7,"groups":{"a":"b"},"scope":null}`))
	is := &issuer{OIDC: OIDC{UserClaim: "sub", GroupsClaim: "groups"}}
	f.Fuzz(func(t *testing.T, data []byte) {
		var claims mcp.Fields
		if json.Unmarshal(data, &claims) != nil {
			return
		}
		if user, err := is.user(claims); err == nil && (user.ID == "" || slices.Contains(user.Scopes, "")) {
			t.Errorf("%s names %q", data, user)
		}
	})
}
