package gateway_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/gateway"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/oidctest"
	"github.com/patchbay/patchbay/session"
)

type claims = oidctest.Claims

func TestOnlyTheProvidersTokensGetIn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.config(newEra), gateway.Options{})
	good := r.idp.Token("ada", nil)
	r.equal(s.hello(good).status, 200)
	r.equal(s.hello(r.idp.Token("ada", claims{"aud": []string{"other", oidctest.Audience}})).status, 200)

	parts, others := strings.Split(good, "."), strings.Split(r.idp.Token("bob", nil), ".")
	symmetric, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims{"iss": r.idp.URL, "aud": oidctest.Audience, "sub": "ada", "exp": 1 << 33}).SignedString([]byte("key"))
	r.must(err)
	for name, token := range map[string]string{
		"expired":          r.idp.Token("ada", claims{"exp": time.Now().Unix() - 5}),
		"without an end":   r.idp.Token("ada", claims{"exp": nil}),
		"not yet valid":    r.idp.Token("ada", claims{"nbf": time.Now().Add(time.Hour).Unix()}),
		"another audience": r.idp.Token("ada", claims{"aud": "other"}),
		"another issuer":   r.idp.Token("ada", claims{"iss": "https://other.example"}),
		"nobody's":         r.idp.Token("", nil),
		"bound to a key":   r.idp.Token("ada", claims{"cnf": args{"jkt": "x"}}),
		"another key":      oidctest.New(t).Token("ada", claims{"iss": r.idp.URL}),
		"altered":          parts[0] + "." + others[1] + "." + parts[2],
		"unsigned":         base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".",
		"symmetric":        symmetric,
		"no JWT":           "sesame",
	} {
		r.want(name+": "+s.hello(token).String(), `401 Bearer realm="mcp", error="invalid_token", resource_metadata=`)
	}
}

func TestTheChallengeLeadsToTheProvider(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.config(newEra), gateway.Options{OIDC: &gateway.OIDC{Scopes: []string{"mcp"}}})
	metadata := s.origin + "/.well-known/oauth-protected-resource/mcp"
	r.want(s.hello("").String(), fmt.Sprintf(`401 Bearer realm="mcp", resource_metadata=%q, scope="mcp"`, metadata))
	r.want(r.fetch(r.web, http.MethodGet, metadata, "").body, `"resource":"`+s.url+`"`, `"authorization_servers":["`+r.idp.URL+`"]`, `"scopes_supported":["mcp"]`)
	r.want(s.hello(r.idp.Token("ada", claims{"scope": "mail"})).String(), "403 ", `error="insufficient_scope"`, `scope="mcp"`)
	r.equal(s.hello(r.idp.Token("ada", claims{"scope": "mail mcp"})).status, 200)
	r.equal(s.hello(r.idp.Token("ada", claims{"scp": []string{"mcp"}})).status, 200)
	r.want(r.fetch(r.web, http.MethodGet, s.origin+"/healthz", "").String(), "200 ", `"ok"`)
	r.equal(r.fetch(r.web, http.MethodGet, s.origin+"/other", "").status, 404)
}

func TestKeysRotate(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.config(newEra), gateway.Options{})
	old := r.idp.Token("ada", nil)
	session := s.hello(old)

	r.idp.RotateToRSA()
	fresh := r.idp.Token("ada", nil)
	r.idp.Down.Store(true)
	r.equal(s.hello(old).status, 200)
	r.equal(s.hello(fresh).status, 503) // so that the client keeps its token
	r.idp.Down.Store(false)
	r.eventually(func() bool { return s.inSession(fresh, session, "ping", args{}).status == 200 })
	r.eventually(func() bool { return s.hello(old).status == 401 })

	before, start := r.idp.KeyFetches.Load(), time.Now()
	for range 200 {
		r.equal(s.hello(old).status, 401)
	}
	if n := r.idp.KeyFetches.Load() - before; n > 17+int64(time.Since(start).Seconds()) {
		t.Errorf("200 tokens with an unknown key caused %d requests to the provider", n)
	}
	r.equal(s.hello(fresh).status, 200)
}

func TestAProviderThatIsDownAtFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.config(newEra), gateway.Options{})
	r.idp.Down.Store(true)
	r.want(fmt.Sprint(s.Start(r.ctx)), "discovering", "503")
	r.equal(s.hello(r.idp.Token("ada", nil)).status, 503)
	r.idp.Down.Store(false)
	r.equal(s.hello(r.idp.Token("ada", nil)).status, 200)
}

func TestAProgramsOwnIdentity(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.config(newEra), gateway.Options{Identify: byToken})
	for token, status := range map[string]int{"ada": 200, "+group": 401, "stranger": 401, "crash": 503, "outage": 503} {
		got := s.hello(token)
		r.equal(got.status, status)
		r.wantNot(got.body, "sesame")
	}
	r.want(r.log.String(), "panicked")
	r.log.text.Reset()
}

func TestEachUserHasTheirOwnServersUnlessShared(t *testing.T) {
	eachEra(t, func(r *rig, revision string) {
		config := r.config(revision)
		config.Servers = append(config.Servers, host.Server{Name: "common", InProcess: r.up.Server, Shared: true})
		s := r.serve(config, gateway.Options{Tokens: []string{"sesame"}})
		ada, again, bob := s.as("ada", revision), s.as("ada", newEra), s.as("bob", revision)
		operator := s.connect("sesame", revision, elicitation.Handler{})
		own := ada.call("up__connection", nil)
		r.want(own, "ok ")
		r.equal(again.call("up__connection", nil), own)
		r.wantNot(bob.call("up__connection", nil)+operator.call("up__connection", nil), own, "error")
		r.equal(bob.call("common__connection", nil), ada.call("common__connection", nil))
		r.want(r.audit.String(), `"user":"ada","tool":"up:connection"`, `"user":"bob","tool":"common:connection"`, `"user":"","tool":"up:connection"`)
		r.want(r.fetch(r.web, http.MethodGet, s.origin+"/healthz", "").body, `"up":1,"down":0`)
	})
}

func TestWhatAUserBeginsIsTheirsAlone(t *testing.T) {
	eachEra(t, func(r *rig, upstream string) {
		// Ada's second token fits another rule, and so counts as another user's would.
		s := r.serve(narrowed(r.config(upstream), host.UserPolicy{Groups: []string{"guests"}}, host.UserPolicy{}), gateway.Options{Identify: byToken})
		asked := r.result(s.request("ada", "tools/call", withForms, args{"name": "up__ask"}))
		session := s.hello("ada")
		oldTask := r.result(s.inSession("ada", session, "tools/call", args{"name": "up__job", "task": args{}})).Task.TaskID
		newTask := r.result(s.request("ada", "tools/call", withTasks, args{"name": "up__job"})).TaskID
		answer := func(token string) string {
			params := args{"name": "up__ask", "inputResponses": asked.answers(args{"name": token})}
			if upstream == oldEra {
				params["requestState"] = asked.RequestState
			}
			return s.request(token, "tools/call", withForms, params).body
		}
		for _, other := range []string{"bob", "ada+guests"} {
			r.equal(s.inSession(other, session, "ping", args{}).status, 404)
			own := s.hello(other)
			r.want(s.inSession(other, own, "tasks/get", args{"taskId": oldTask}).body, "no task")
			r.wantNot(s.inSession(other, own, "tasks/list", args{}).body, oldTask)
			r.want(s.request(other, "tasks/cancel", withTasks, args{"taskId": newTask}).body, "no task")
			if upstream == oldEra { // the call is parked
				r.want(answer(other), `"error"`)
			}
		}
		r.equal(r.result(s.inSession("ada", session, "tasks/get", args{"taskId": oldTask})).Status, "working")
		r.equal(r.result(s.request("ada", "tasks/get", withTasks, args{"taskId": newTask})).Status, "working")
		r.want(answer("ada"), `"text":"ada"`)
	})
}

func TestRulesNarrowThePolicy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	path := filepath.Join(t.TempDir(), "mcp.json")
	r.must(os.WriteFile(path, []byte(`{"mcpServers": {}, "userPolicies": [
		{"groups": ["finance", "board"]},
		{"scopes": ["read", "talk"], "policy": {"allow": ["up:echo", "up:ask"]}}, // as people write it
	]}`), 0o600))
	loaded, err := host.LoadConfig(path, nil)
	r.must(err)
	config := narrowed(r.config(newEra), loaded.UserPolicies...)
	config.Policy = session.Policy{Deny: []string{"up:ask"}}
	s := r.serve(config, gateway.Options{OIDC: &gateway.OIDC{UserClaim: "email", GroupsClaim: "roles"}})

	wide := s.connect(r.idp.Token("1", claims{"email": "ada@example.com", "roles": "board"}), newEra, elicitation.Handler{})
	narrow := s.connect(r.idp.Token("1", claims{"email": "ada@example.com", "roles": []string{"sales"}, "scope": "talk read"}), newEra, elicitation.Handler{})
	r.want(wide.call("up__pay", args{"amount": 1}), "ok paid")
	r.want(narrow.call("up__pay", args{"amount": 2}), "tool_error", "allow list")
	r.want(narrow.tools(), "up__echo")
	r.wantNot(narrow.tools(), "up__pay", "up__ask")
	r.wantNot(wide.tools(), "up__ask")
	r.want(s.hello(r.idp.Token("2", claims{"email": "bob@example.com", "scope": "read"})).String(), "403 ", "insufficient_scope", `scope="read talk"`)
	for _, unnamed := range []claims{{}, {"email": 7}, {"email": "ada@example.com", "email_verified": false}, {"email": "ada@example.com", "email_verified": "false"}} {
		unnamed["roles"] = "board"
		r.want(s.hello(r.idp.Token("3", unnamed)).String(), "401 ", "invalid_token")
	}
	r.want(r.audit.String(), `"user":"ada@example.com"`)
}

func TestRulesThatAreWrong(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for text, want := range map[string]string{
		`[{"group": ["a"]}]`:            `did you mean "groups"`,
		`[{"groups": []}]`:              "at least one",
		`[{"policy": {"alow": ["a"]}}]`: `did you mean "allow"`,
		`[{"allow": ["a"]}]`:            "unknown key",
	} {
		path := filepath.Join(t.TempDir(), "mcp.json")
		r.must(os.WriteFile(path, []byte(`{"mcpServers": {}, "userPolicies": `+text+`}`), 0o600))
		_, err := host.LoadConfig(path, nil)
		r.want(fmt.Sprint(err), want)
	}
}

func TestOptionsThatAreWrong(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	h, err := host.New(host.Options{})
	r.must(err)
	defer h.Close()
	const url = "https://mcp.example/mcp"
	for want, opts := range map[string]gateway.Options{
		"own URL":       {OIDC: &gateway.OIDC{Issuer: "https://id.example", Audience: "a"}},
		"audience":      {URL: url, OIDC: &gateway.OIDC{Issuer: "https://id.example"}},
		"HTTPS":         {URL: url, OIDC: &gateway.OIDC{Issuer: "http://id.example", Audience: "a"}},
		"a scope":       {URL: url, OIDC: &gateway.OIDC{Issuer: "https://id.example", Audience: "a", Scopes: []string{`"`}}},
		"of the form":   {URL: "mcp.example"},
		"offer tools":   {Tools: "some"},
		"negative":      {Limits: gateway.Limits{Users: -1}},
		"single server": {Unprefixed: true},
		"is empty":      {Tokens: []string{""}},
		"at least 32":   {StateKey: []byte("short")},
	} {
		_, err := gateway.New(h, opts)
		r.want(fmt.Sprint(err), want)
	}
	r.must(h.Apply(t.Context(), narrowed(host.Options{}, thrifty...)))
	_, err = gateway.New(h, gateway.Options{})
	r.want(fmt.Sprint(err), "who a client")
}
