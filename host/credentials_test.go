package host_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/session"
)

// expiring is a vault whose token is good until expire is called.
type expiring struct {
	valid, fetches atomic.Int32
	err            atomic.Pointer[error]
}

func (e *expiring) expire()       { e.valid.Add(1) }
func (e *expiring) token() string { return fmt.Sprint("s3cret-", e.valid.Load()) }

func (e *expiring) user(server string) *host.SessionOptions {
	return &host.SessionOptions{Credentials: map[string]host.Credentials{server: {Fetch: func(context.Context) (host.Credentials, error) {
		if e.fetches.Add(1); e.err.Load() != nil {
			return host.Credentials{}, *e.err.Load()
		}
		return host.Credentials{Token: e.token(), Env: map[string]string{"TOKEN": e.token()}}, nil
	}}}}
}

// guard serves next to those who have the token.
func (e *expiring) guard(t *testing.T, next http.Handler) string {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+e.token() {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	return web.URL
}

func TestConcurrentCallsShareOneFetch(t *testing.T) {
	for _, era := range eras {
		var vault expiring
		srv := newServer("a")
		url := vault.guard(t, srv.Handler())
		s := connect(t, newHost(t, host.Options{Servers: []host.Server{{Name: "a", URL: url, Protocol: era, Auth: host.Auth{Token: "the-host's"}}}}), vault.user("a"))
		wantEqual(t, "fetches on connecting", vault.fetches.Load(), 1)
		vault.expire()
		for _, r := range s.Batch(t.Context(), slices.Repeat([]session.Request{{Name: "a:echo", Args: text{Text: "x"}}}, 20), nil) {
			wantText(t, r, "a says x")
		}
		wantEqual(t, "fetches", vault.fetches.Load(), 2)

		vault.expire()
		vault.err.Store(new(auth.ErrLoginRequired))
		r := s.Call(t.Context(), "a:echo", text{Text: "x"})
		if server, _ := call.NeedsLogin(r.Err); server != "a" || r.MayHaveRun {
			t.Fatalf("when the vault has nothing: %+v", r)
		}
		wantState(t, s, "a", session.NeedsLogin)
		vault.err.Store(nil)
		wantText(t, s.Call(t.Context(), "a:echo", text{Text: "x"}), "a says x")
		wantState(t, s, "a", session.Ready)
		wantEqual(t, "restarts", status(s, "a").Restarts, 0)
	}
}

func TestEachStartOfAProcessFetchesItsSecrets(t *testing.T) {
	var vault expiring
	s := connect(t, newHost(t, host.Options{Servers: []host.Server{child("a", "plain")}}), vault.user("a"))
	wantText(t, s.Call(t.Context(), "a:token", nil), "s3cret-0")
	vault.expire()
	check(s.Restart(t.Context(), "a"))
	wantText(t, s.Call(t.Context(), "a:token", nil), "s3cret-1")
}

func TestARESTAPIGetsFetchedSecretsAndCannotShowThem(t *testing.T) {
	var vault expiring
	url := vault.guard(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "as ", r.Header.Get("Authorization")) }))
	config := fmt.Sprintf(`{"mcpServers":{"api":{"rest":{"url":%q,"tools":[{"name":"post","method":"POST","path":"/"}]}}}}`, url)
	s := connect(t, newHost(t, mustLoadConfig(t, writeConfig(t, t.TempDir(), "mcp.json", config), configEnv())), vault.user("api"))
	vault.expire()
	wantText(t, s.Call(t.Context(), "api:post", nil), "as Bearer [redacted]")
}

func TestToolsAppearAfterALoginElsewhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var vault expiring
		vault.err.Store(new(auth.ErrLoginRequired))
		s := connect(t, newHost(t, host.Options{Servers: []host.Server{{Name: "a", InProcess: newServer("a")}}}), vault.user("a"))
		time.Sleep(time.Second)
		for range 10 {
			wantNames(t, s)
		}
		wantEqual(t, "attempts", vault.fetches.Load(), 2)
		vault.err.Store(nil)
		time.Sleep(time.Second)
		wantNames(t, s, "a:echo", "a:fail", "a:nap")
	})
}
