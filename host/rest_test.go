package host_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/session"
)

const restConfig = `{"mcpServers": {"api": {
	"auth": {"token": "host"},
	"rest": {
		"url": "%s/v1", "authHeader": "X-Api-Key", "responseBytes": "1KiB",
		"tools": [
			{"name": "get", "method": "GET", "path": "/users/{id}", "mutates": false,
			 "inputSchema": {"properties": {"id": {"type": "string"}, /* a comment */}}},
			{"name": "search", "method": "POST", "path": "/search", "mutates": false},
			{"name": "remove", "method": "DELETE", "path": "/all", "mutates": true},
			{"name": "unsaid", "method": "GET", "path": "/reset"},
		],
	},
}}}`

// restOptions loads a config for a local API that says what it was asked.
func restOptions(t *testing.T) (load func() host.Options) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Method, " ", r.RequestURI, " as ", r.Header.Get("X-Api-Key"))
	}))
	t.Cleanup(api.Close)
	path := writeConfig(t, t.TempDir(), "mcp.json", fmt.Sprintf(restConfig, api.URL))
	return func() host.Options { return mustLoadConfig(t, path, configEnv()) }
}

func TestRESTUnderReadOnlyPolicy(t *testing.T) {
	for _, shared := range []bool{false, true} {
		opts := restOptions(t)()
		opts.Policy.ReadOnly, opts.Servers[0].Shared = true, shared
		s := connect(t, newHost(t, opts), nil)
		wantNames(t, s, "api:get", "api:search")
		wantText(t, s.Call(t.Context(), "api:get", `{"id":"a b"}`), "GET /v1/users/a%20b as host")
		wantFailure(t, s.Call(t.Context(), "api:remove", nil), client.ToolError, client.ErrRefused)
		wantFailure(t, s.Call(t.Context(), "api:unsaid", nil), client.ToolError, client.ErrRefused)
	}
}

func TestRESTWithEachUsersCredentials(t *testing.T) {
	byToken, byHeader := restOptions(t)(), restOptions(t)()
	byHeader.Servers[0].Auth, byHeader.Servers[0].Header = host.Auth{}, http.Header{"x-api-key": {"host"}}
	for _, opts := range []host.Options{byToken, byHeader} {
		h := newHost(t, opts)
		for user, c := range map[string]host.Credentials{"host": {}, "one": {Token: "one"}, "two": {Header: http.Header{"x-api-key": {"two"}}}} {
			s := connect(t, h, &host.SessionOptions{User: user, Credentials: map[string]host.Credentials{"api": c}})
			wantText(t, s.Call(t.Context(), "api:search", nil), "POST /v1/search as "+user)
		}
	}
}

func TestRESTBehindTheEgressGuard(t *testing.T) {
	opts := restOptions(t)()
	opts.Guard = &client.Guard{}
	r := connect(t, newHost(t, opts), nil).Call(t.Context(), "api:remove", nil)
	if r.Outcome != client.ProtocolError || r.MayHaveRun || !strings.Contains(r.Text(), client.ErrForbiddenAddress.Error()) {
		t.Errorf("got %+v", r)
	}
	opts.Guard = &client.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
	wantText(t, connect(t, newHost(t, opts), nil).Call(t.Context(), "api:remove", nil), "DELETE /v1/all as host")
}

func TestRESTApplyComparesDefinitions(t *testing.T) {
	load := restOptions(t)
	h := newHost(t, load())
	s := connect(t, h, nil)
	before := must(s.Client(t.Context(), "api"))
	check(h.Apply(t.Context(), load()))
	wantEqual(t, "the connection after the same config", must(s.Client(t.Context(), "api")), before)

	changed := load()
	changed.Servers[0].REST.Tools[1].Path = "/find"
	check(h.Apply(t.Context(), changed))
	wantText(t, s.Call(t.Context(), "api:search", nil), "POST /v1/find as host")
}

func TestRESTIgnoresARememberedCatalogue(t *testing.T) {
	opts := restOptions(t)()
	opts.Supervision.Lazy, opts.StoreDir = true, t.TempDir()
	first := newHost(t, opts)
	connect(t, first, nil)
	check(first.Close())
	opts.Servers[0].REST.Tools = opts.Servers[0].REST.Tools[:1]
	wantNames(t, connect(t, newHost(t, opts), nil), "api:get")
}

func TestRESTConfigMistakes(t *testing.T) {
	for _, c := range []struct {
		old, new, want string
		refusesFile    bool
	}{
		{`"mutates": true`, `"mutate": true`, `did you mean "mutates"`, true},
		{`"auth"`, `"url": "https://api.test", "auth"`, `belongs inside it`, true},
		{`{id}`, `{who}`, `tool "get": "who" is not among`, false},
		{`"token": "host"`, `"clientId": "me"`, `not OAuth`, false},
		{`/v1`, `/${NOT_SET}`, `NOT_SET is not set`, false},
	} {
		text := strings.Replace(fmt.Sprintf(restConfig, "https://api.test"), c.old, c.new, 1)
		opts, err := host.LoadConfig(writeConfig(t, t.TempDir(), "mcp.json", text), configEnv())
		wantEqual(t, "whether "+c.new+" refuses the file", err != nil, c.refusesFile)
		if err == nil {
			s := connect(t, newHost(t, opts), nil)
			wantState(t, s, "api", session.Failed)
			err = status(s, "api").Err
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.new, err, c.want)
		}
	}
}
