package auth_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/internal/mcpcore/person"
)

func TestWithoutABrowserALoginIsRequired(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.newClient(auth.Options{})
		err := w.call(c)
		var marked interface{ NotRun() bool }
		if !errors.Is(err, auth.ErrLoginRequired) || !errors.As(err, &marked) || !marked.NotRun() {
			t.Errorf("got %v", err)
		}
		if err := c.Login(t.Context()); !errors.Is(err, auth.ErrLoginRequired) {
			t.Errorf("got %v", err)
		}
		// As when a command logs in beside a running program.
		if err := w.newClient(auth.Options{Browser: w.browser}).Login(t.Context()); err != nil {
			t.Fatal(err)
		}
		w.mustCall(c)
		if err := w.call(w.newClient(auth.Options{User: "another"})); !errors.Is(err, auth.ErrLoginRequired) {
			t.Errorf("another user got %v", err)
		}
	})
}

func TestParallelCallsShareOneLoginAndStopTheirClocks(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		agree := make(chan struct{})
		c := w.newClient(auth.Options{Browser: func(ctx context.Context, login *auth.Login) (url.Values, error) {
			<-agree
			return w.browser(ctx, login)
		}})
		var stopped atomic.Int32
		ctx := person.WithHook(t.Context(), func() func() {
			stopped.Add(1)
			return func() { stopped.Add(-1) }
		})
		var wg sync.WaitGroup
		first, cancel := context.WithCancel(ctx)
		wg.Go(func() { w.wantError(call(first, c, w.resource), "canceled") })
		synctest.Wait()
		for range 20 {
			wg.Go(func() {
				if err := call(ctx, c, w.resource); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		cancel() // the call that began the login leaves, and the rest go on
		synctest.Wait()
		during := stopped.Load()
		close(agree)
		wg.Wait()
		if during != 20 || stopped.Load() != 0 {
			t.Errorf("%d clocks stood during the login, and %d after it", during, stopped.Load())
		}
		w.wantCount("authorize", 1)
	})
}

func TestALoginThatNobodyFinishesEnds(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.newClient(auth.Options{Browser: func(ctx context.Context, login *auth.Login) (url.Values, error) {
			_, err := login.URL(ctx, redirectURL)
			<-ctx.Done()
			return nil, errors.Join(err, ctx.Err())
		}})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := call(ctx, c, w.resource); !errors.Is(err, context.DeadlineExceeded) || len(w.stored()) != 0 {
			t.Errorf("got %v, and the store has %q", err, w.stored())
		}
		w.wantError(w.call(c), "auth.Options.LoginTimeout")
	})
}

func TestAuthorizationResponses(t *testing.T) {
	for name, tc := range map[string]struct {
		promised bool
		change   func(url.Values)
		want     string // empty for success
	}{
		"iss promised and right":  {true, func(url.Values) {}, ""},
		"iss unpromised, absent":  {false, func(q url.Values) { q.Del("iss") }, ""},
		"iss promised but absent": {true, func(q url.Values) { q.Del("iss") }, "names the issuer"},
		"iss unpromised, wrong":   {false, func(q url.Values) { q.Set("iss", "https://other.example") }, "names the issuer"},
		"iss with a slash":        {true, func(q url.Values) { q.Set("iss", q.Get("iss")+"/") }, "names the issuer"},
		"iss twice":               {true, func(q url.Values) { q.Add("iss", "x") }, "repeats"},
		"error from a stranger":   {true, func(q url.Values) { q.Set("iss", "x"); q.Set("error", "SECRET") }, "names the issuer"},
		"error":                   {true, func(q url.Values) { q.Set("error", "access_denied") }, "access_denied"},
		"wrong state":             {true, func(q url.Values) { q.Set("state", "x") }, "no login"},
		"no state":                {true, func(q url.Values) { q.Del("state") }, "no login"},
		"no code":                 {true, func(q url.Values) { q.Del("code") }, "no authorization code"},
		"a panic":                 {true, func(url.Values) { panic("oops") }, "panic: oops"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.meta["authorization_response_iss_parameter_supported"] = tc.promised
				c := w.newClient(auth.Options{Browser: func(ctx context.Context, login *auth.Login) (url.Values, error) {
					q, err := w.browser(ctx, login)
					tc.change(q)
					return q, err
				}})
				if tc.want == "" {
					w.mustCall(c)
					return
				}
				for range 2 {
					err := w.call(c)
					if w.wantError(err, tc.want); !errors.Is(err, auth.ErrLoginRequired) {
						t.Errorf("got %v", err)
					}
				}
				w.wantCount("authorization_code", 0)
				w.wantCount("authorize", 1) // a retry opens no second window
				time.Sleep(2 * time.Minute)
				w.wantError(w.call(c), tc.want)
				w.wantCount("authorize", 2)
			})
		})
	}
}

func TestScopeSelection(t *testing.T) {
	for name, tc := range map[string]struct {
		challenged             string
		listed, offered, given []string
		want                   string
	}{
		"the challenge wins":       {challenged: "read", listed: []string{"all"}, want: "read"},
		"else all that is listed":  {listed: []string{"a", "b"}, want: "a b"},
		"else none":                {offered: []string{"offline_access"}},
		"configured over listed":   {listed: []string{"all"}, given: []string{"a"}, want: "a"},
		"configured and challenge": {challenged: "read", given: []string{"a"}, want: "a read"},
		"offline where offered":    {challenged: "read", offered: []string{"offline_access"}, want: "offline_access read"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.need, w.prm["scopes_supported"], w.meta["scopes_supported"] = tc.challenged, tc.listed, tc.offered
				w.mustCall(w.newClient(auth.Options{Browser: w.browser, Scopes: tc.given}))
				if q := w.last["authorize"]; q.Get("scope") != tc.want || q.Has("scope") != (tc.want != "") {
					t.Errorf("asked for %q", q["scope"])
				}
			})
		})
	}
}

func TestStepUpKeepsScopesAndAsksOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.loggedIn()
		w.need = "write"
		w.mustCall(c)
		if got := w.last["authorize"].Get("scope"); got != "read write" {
			t.Errorf("asked for %q", got)
		}
		for token := range w.access {
			w.access[token] = "read"
		}
		w.wantError(w.call(c), "HTTP 403: not enough")
		w.wantCount("authorize", 2)
		w.wantCount("refresh_token", 0)
	})
}

func TestAServerThatIsNeverSatisfied(t *testing.T) {
	t.Run("with any token", func(t *testing.T) {
		inWorld(t, func(_ *testing.T, w *world) {
			w.routes[w.resource] = answer(http.StatusUnauthorized, nil)
			c := w.newClient(auth.Options{Browser: w.browser})
			for range 3 {
				w.wantError(w.call(c), "refuses the token of a fresh login")
			}
			w.wantCount("authorize", 1)
		})
	})
	t.Run("with any scope", func(t *testing.T) {
		inWorld(t, func(_ *testing.T, w *world) {
			w.routes[w.resource] = func(rw http.ResponseWriter, r *http.Request) {
				w.need = w.next("scope")
				w.serveMCP(rw, r)
			}
			w.wantError(w.call(w.newClient(auth.Options{Browser: w.browser})), "HTTP 403")
			w.wantCount("authorize", 4)
		})
	})
}

func TestWebLoginAcrossReplicas(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		replica := func(user string) *auth.Client { return w.newClient(auth.Options{User: user, RedirectURL: redirectURL}) }
		begin := func(user string) url.Values {
			page, err := replica(user).BeginLogin(ctx)
			if err != nil {
				t.Fatal(err)
			}
			return w.visit(page)
		}
		c, query := replica("a"), begin("a")
		w.wantError(replica("b").FinishLogin(ctx, query), "no login of this user")
		var wins atomic.Int32
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				if replica("a").FinishLogin(ctx, query) == nil {
					wins.Add(1)
				}
			})
		}
		if wg.Wait(); wins.Load() != 1 {
			t.Errorf("the login finished %d times", wins.Load())
		}
		w.wantCount("authorization_code", 1)
		w.mustCall(c)

		late := begin("b")
		w.wantCount("register", 1)
		if w.client["application_type"] != "web" || fmt.Sprint(w.client["grant_types"]) != "[authorization_code refresh_token]" {
			t.Errorf("registered %v", w.client)
		}
		time.Sleep(11 * time.Minute)
		w.wantError(replica("b").FinishLogin(ctx, late), "too old")

		w.need = "write" // which only the refused request's replica hears
		w.wantError(w.call(c), `login required for the scopes "write"`)
		w.need = "read"
		if err := replica("a").FinishLogin(ctx, begin("a")); err != nil {
			t.Fatal(err)
		}
		w.need = "write"
		w.mustCall(c)
	})
}

func TestLoginToAnOpenServerSaysSo(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.routes = map[string]http.HandlerFunc{w.resource: answer(http.StatusOK, nil)}
		w.wantError(w.newClient(auth.Options{Browser: w.browser}).Login(t.Context()), "asks for no login")
	})
}

func TestLoopback(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	origin := "http://" + server.Listener.Addr().String()
	w := newWorld(t, origin, origin)
	w.meta["authorization_endpoint"] = origin + "/authorize?hint=a b\u009b#fragment"
	server.Config.Handler = w
	server.Start()
	defer server.Close()
	get := func(page string) (int, string, error) {
		resp, err := server.Client().Get(page)
		if err != nil {
			return 0, "", err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		return resp.StatusCode, string(body), err
	}

	for _, redirect := range []string{"", "http://localhost:0/mine"} {
		c := w.newClient(auth.Options{User: redirect, RedirectURL: redirect, HTTPClient: server.Client(), Browser: auth.Loopback(func(ctx context.Context, page string) error {
			u, err := url.Parse(page)
			if err != nil || strings.ContainsFunc(page, func(r rune) bool { return r <= ' ' || r > '~' }) {
				return fmt.Errorf("shown %q", page)
			}
			if status, _, err := get(u.Query().Get("redirect_uri") + "?state=stray&code=x"); status != http.StatusBadRequest {
				t.Errorf("a stray request got %d, %v", status, err)
			}
			if status, body, err := get(page); status != http.StatusOK || err != nil || strings.Contains(body, "SECRET") {
				t.Errorf("the browser got %d, %q, %v", status, body, err)
			}
			<-ctx.Done() // as a dialog that stays open would
			return ctx.Err()
		})})
		w.mustCall(c)
		back := w.last["authorize"].Get("redirect_uri")
		if w.client["application_type"] != "native" || strings.HasSuffix(back, "/mine") != (redirect != "") {
			t.Errorf("registered %v, and came back to %s", w.client, back)
		}
	}

	failing := auth.Loopback(func(context.Context, string) error { return errors.New("no display") })
	for redirect, want := range map[string]string{"": "no display", redirectURL: "cannot listen", origin + "/taken": "listening for the redirect"} {
		w.wantError(w.newClient(auth.Options{RedirectURL: redirect, Browser: failing}).Login(t.Context()), want)
	}
}
