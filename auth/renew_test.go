package auth_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/store"
)

const resourceEnv, storeEnv = "AUTH_TEST_RESOURCE", "AUTH_TEST_STORE"

func TestMain(m *testing.M) {
	resource := os.Getenv(resourceEnv)
	if resource == "" {
		goleak.VerifyTestMain(m)
		return
	}
	s, err := store.OpenDir(os.Getenv(storeEnv))
	if err != nil {
		log.Fatal(err)
	}
	c, err := auth.New(auth.Options{Resource: resource, Store: s})
	if err == nil {
		err = call(context.Background(), c, resource)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func TestParallelRefusalsCauseOneRefresh(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		before := w.loggedIn().Fingerprint()
		slow := w.through("/token", func(*http.Request) { time.Sleep(time.Second) })
		clients := []*auth.Client{w.newClient(auth.Options{HTTPClient: slow}), w.newClient(auth.Options{HTTPClient: slow})}
		for round := 1; round <= 3; round++ {
			clear(w.access)
			var wg sync.WaitGroup
			for i := range 64 {
				wg.Go(func() { w.mustCall(clients[i%2]) })
			}
			wg.Wait()
			w.wantCount("refresh_token", round)
		}
		if clients[0].Fingerprint() != before {
			t.Error("a refresh changed the fingerprint")
		}
	})
}

func TestProcessesShareOneRefresh(t *testing.T) {
	const processes = 4
	server := httptest.NewUnstartedServer(nil)
	origin, dir := "http://"+server.Listener.Addr().String(), t.TempDir()
	w := newWorld(t, origin, origin)
	var err error
	if w.store, err = store.OpenDir(dir); err != nil {
		t.Fatal(err)
	}
	w.loggedIn()
	clear(w.access)
	// Nobody hears a refusal until all have presented the old token.
	var arrived atomic.Int32
	all := make(chan struct{})
	server.Config.Handler = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == processes {
			close(all)
		}
		select {
		case <-all:
			w.ServeHTTP(rw, r)
		case <-time.After(time.Minute):
		}
	})
	server.Start()
	defer server.Close()
	var wg sync.WaitGroup
	for range processes {
		wg.Go(func() {
			cmd := exec.CommandContext(t.Context(), os.Args[0])
			cmd.Env = append(os.Environ(), resourceEnv+"="+w.resource, storeEnv+"="+dir)
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
	wg.Wait()
	w.wantCount("refresh_token", 1)
}

func TestRefreshComesAheadOfExpiry(t *testing.T) {
	for _, lifetime := range []int{4, 3600} {
		inWorld(t, func(_ *testing.T, w *world) {
			w.lifetime = lifetime
			c := w.loggedIn()
			time.Sleep(time.Duration(lifetime) * time.Second / 2)
			w.mustCall(c)
			w.wantCount("refresh_token", 0)
			time.Sleep(time.Duration(lifetime)*time.Second/2 - time.Second/2)
			w.mustCall(c)
			w.wantCount("refresh_token", 1)
		})
	}
}

func TestACanceledCallDoesNotLoseTheRotatedToken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.loggedIn()
		clear(w.access)
		ctx, cancel := context.WithCancel(t.Context())
		c := w.newClient(auth.Options{HTTPClient: w.through("/token", func(*http.Request) { cancel(); time.Sleep(time.Second) })})
		w.wantError(call(ctx, c, w.resource), "canceled")
		time.Sleep(2 * time.Second)
		w.mustCall(w.newClient(auth.Options{}))
		w.wantCount("refresh_token", 1)
	})
}

func TestAnOutageKeepsTheLogin(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusTooManyRequests, http.StatusBadGateway} {
		inWorld(t, func(_ *testing.T, w *world) {
			c := w.loggedIn()
			w.routes[w.issuer+"/token"] = answer(status, object{"echo": "SECRET"})
			time.Sleep(time.Hour - 5*time.Second)
			w.mustCall(c) // the old token is still good
			clear(w.access)
			w.wantError(w.call(c), fmt.Sprint("HTTP ", status))
			w.routes[w.issuer+"/token"] = w.token
			w.mustCall(c)
			w.wantCount("authorize", 1)
		})
	}
}

func TestARevokedRefreshTokenIsTriedOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		withBrowser := w.loggedIn()
		clear(w.access)
		clear(w.refresh)
		var logged bytes.Buffer
		c := w.newClient(auth.Options{Logger: slog.New(slog.NewTextHandler(&logged, nil))})
		w.wantError(w.call(c), "login required")
		w.wantError(w.call(c), "login required")
		w.mustCall(withBrowser)
		w.wantCount("refresh_token", 1)
		if text := logged.String(); !strings.Contains(text, "invalid_grant") || strings.Contains(text, "SECRET") {
			t.Errorf("logged %s", text)
		}
	})
}

// flakyStore fails writes of tokens while it is down.
type flakyStore struct {
	store.Store
	down atomic.Bool
}

func (s *flakyStore) Put(ctx context.Context, key string, value []byte, opts store.PutOptions) (store.Revision, error) {
	if s.down.Load() && strings.HasPrefix(key, "auth/grant/") {
		return "", errors.New("the disk is full")
	}
	return s.Store.Put(ctx, key, value, opts)
}

func TestARotatedTokenSurvivesAFailingStore(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		flaky := &flakyStore{Store: w.store}
		w.store = flaky
		c := w.loggedIn()
		clear(w.access)
		flaky.down.Store(true)
		w.mustCall(c)
		flaky.down.Store(false)
		time.Sleep(time.Minute)
		w.mustCall(c)
		clear(w.access)
		w.mustCall(w.newClient(auth.Options{}))
		w.wantCount("refresh_token", 2)
	})
}

func TestLogout(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, other := w.loggedIn(), w.newClient(auth.Options{})
		w.mustCall(other)
		before := c.Fingerprint()
		for range 2 {
			if err := c.Logout(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		if left := fmt.Sprint(w.stored(), w.refresh); strings.Contains(left, "SECRET") || c.Fingerprint() == before || c.Fingerprint() == w.newClient(auth.Options{}).Fingerprint() {
			t.Errorf("an old fingerprint, or left over: %s", left)
		}
		time.Sleep(10 * time.Second)
		w.wantError(w.call(other), "login required")
		if w.mustCall(c); c.Fingerprint() == before {
			t.Error("a new login has the old fingerprint")
		}
	})
}

func TestLogoutWinsOverARefreshInFlight(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		delete(w.meta, "revocation_endpoint")
		first := w.loggedIn()
		clear(w.access)
		c := w.newClient(auth.Options{HTTPClient: w.through("/token", func(*http.Request) {
			if err := first.Logout(t.Context()); err != nil {
				t.Error(err)
			}
		})})
		w.wantError(w.call(c), "login required")
		if left := fmt.Sprint(w.stored()); strings.Contains(left, "SECRET") {
			t.Errorf("left over: %s", left)
		}
	})
}

func TestUnreadableCredentialsAreReportedAndKept(t *testing.T) {
	for value, want := range map[string]error{
		`{"version":1,"data":{"accessToken":SECRET`: store.ErrDamaged,
		`{"version":1,"data":{}}`:                   store.ErrDamaged,
		`{"version":2,"data":[]}`:                   store.ErrNewerFormat,
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.loggedIn()
			keys, _ := w.store.Keys(t.Context(), "auth/grant/")
			if _, err := w.store.Put(t.Context(), keys[0], []byte(value), store.PutOptions{}); err != nil {
				t.Fatal(err)
			}
			before, c := w.stored(), w.newClient(auth.Options{Browser: w.browser})
			for _, err := range []error{w.call(c), c.Login(t.Context()), c.Logout(t.Context())} {
				if w.wantError(err, keys[0]); !errors.Is(err, want) {
					t.Errorf("got %v, want %v", err, want)
				}
			}
			if !maps.Equal(w.stored(), before) {
				t.Error("the store changed")
			}
		})
	}
}

// The file has a record of each kind, under the key that this release derives.
func TestVersion1StaysReadable(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(testenv.Root(t), "testdata", "auth", "records-v1.json"))
	var file struct {
		State   string
		Records map[string]json.RawMessage
	}
	if err = errors.Join(err, json.Unmarshal(data, &file)); err != nil {
		t.Fatal(err)
	}
	inWorld(t, func(t *testing.T, w *world) {
		for key, value := range file.Records {
			if _, err := w.store.Put(t.Context(), key, value, store.PutOptions{}); err != nil {
				t.Fatal(err)
			}
		}
		c := w.newClient(auth.Options{RedirectURL: redirectURL})
		w.refresh["refresh-SECRET-4"] = "read"
		w.mustCall(c)
		page, err := c.BeginLogin(t.Context())
		if err != nil || !strings.Contains(page, "client_id=client-1") || !strings.Contains(page, "scope=read+write") {
			t.Errorf("the registration or the challenge was lost: %s, %v", page, err)
		}
		w.wantError(c.FinishLogin(t.Context(), map[string][]string{"state": {file.State}, "code": {"c"}}), "invalid_grant")
		w.moveIssuer("https://new.example")
		w.wantError(w.call(w.newClient(auth.Options{Browser: w.browser, ClientID: "mine"})), "belongs to")
	})
}
