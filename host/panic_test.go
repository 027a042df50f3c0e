package host_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

// bomb is every interface that a user can supply. Each of its methods panics.
type bomb struct {
	store.Store
	slog.Handler
}

func (bomb) MarshalJSON() ([]byte, error) { panic("oops") }

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAPanicInWhatAUserSuppliesIsContained(t *testing.T) {
	url := serveHTTP(t, newServer("remote"))
	onlyPost := roundTripFunc(func(r *http.Request) (*http.Response, error) {
		if r.Method != http.MethodPost {
			panic("oops")
		}
		r = r.Clone(r.Context())
		r.Close = true
		return http.DefaultTransport.RoundTrip(r)
	})
	guarded := client.GuardedHTTPClient(&client.Guard{Resolve: func(context.Context, string) ([]netip.Addr, error) { panic("oops") }})
	fetch := func(context.Context) (host.Credentials, error) { panic("oops") }
	h := newHost(t, host.Options{
		Servers: []host.Server{
			{Name: "a", InProcess: newServer("a"), Supervision: session.Supervision{Lazy: true}},
			{Name: "remote", URL: url, Protocol: eras[1], HTTPClient: &http.Client{Transport: onlyPost}},
			{Name: "guarded", URL: "http://localhost/mcp", HTTPClient: guarded},
			{Name: "vault", URL: url},
		},
		Store: bomb{}, Logger: slog.New(bomb{}), Audit: session.Audit{Logger: slog.New(bomb{})},
		Handlers: client.Handlers{Roots: roots.Handler{
			List:  func(context.Context, mcp.Origin) ([]mcp.Root, error) { panic("oops") },
			Watch: func(func()) func() { panic("oops") },
		}},
	})
	s := connect(t, h, &host.SessionOptions{Credentials: map[string]host.Credentials{"vault": {Fetch: fetch}}})
	wantText(t, s.Call(t.Context(), "a:echo", text{Text: "x"}), "a says x")
	wantText(t, s.Call(t.Context(), "remote:echo", text{Text: "x"}), "remote says x")
	for what, err := range map[string]error{
		"the store": errors.Join(status(s, "a").Problems...),
		"the guard": status(s, "guarded").Err,
		"the vault": status(s, "vault").Err,
		"arguments": s.Batch(t.Context(), []session.Request{{Name: "a:echo", Args: bomb{}}}, nil)[0].Err,
	} {
		if err == nil || !strings.Contains(err.Error(), "panicked") {
			t.Errorf("%s: %v", what, err)
		}
	}
}
