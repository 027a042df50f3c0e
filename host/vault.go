package host

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/backoff"
	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/person"
)

// A vault keeps the latest that one connection has had of [Credentials.Fetch]. A nil
// vault adds no credentials.
type vault struct {
	fetch      func(context.Context) (Credentials, error)
	origin     url.URL // the only one that gets them
	authHeader string  // of a REST API that takes its token as it is

	mu     sync.Mutex
	latest *fetching
}

// A fetching is one call of Fetch. Its other fields are set when done is closed.
type fetching struct {
	done        chan struct{}
	credentials Credentials
	err         error
	abandoned   bool // its caller gave up, so its error is no one else's
}

func newVault(fetch func(context.Context) (Credentials, error), s *Server) *vault {
	if fetch == nil {
		return nil
	}
	v, address := &vault{fetch: fetch}, s.URL
	if s.REST != nil {
		address, v.authHeader = s.REST.URL, s.REST.AuthHeader
	}
	if u, err := url.Parse(address); err == nil {
		v.origin = *u
	}
	return v
}

// newer returns credentials that were fetched after stale, which may be nil. Of the
// callers that need new ones, the first fetches and the others wait for it.
func (v *vault) newer(ctx context.Context, stale *fetching) (*fetching, error) {
	for {
		v.mu.Lock()
		f := v.latest
		mine := f == nil || f == stale || f.failed()
		if mine {
			f = &fetching{done: make(chan struct{})}
			v.latest = f
		}
		v.mu.Unlock()
		if err := v.await(ctx, f, mine); err != nil {
			return nil, err
		}
		if mine || !f.abandoned {
			return f, f.err
		}
	}
}

func (f *fetching) ended() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

func (f *fetching) failed() bool { return f.ended() && f.err != nil }

func (v *vault) await(ctx context.Context, f *fetching, mine bool) error {
	if f.ended() {
		return nil
	}
	defer person.Wait(ctx)() // the request holds no slot meanwhile
	if !mine {
		if !backoff.Sleep(ctx, math.MaxInt64, f.done) {
			return context.Cause(ctx)
		}
		return nil
	}
	defer close(f.done)
	var err error
	panicked := contain.Call(func() { f.credentials, err = v.fetch(ctx) })
	if err = cmp.Or(panicked, err); err != nil {
		f.err, f.abandoned = fmt.Errorf("fetching credentials: %w", err), ctx.Err() != nil
	}
	return nil
}

// prepare fetches credentials for a new connection.
func (v *vault) prepare(ctx context.Context, endpoint *client.Endpoint) error {
	if v == nil {
		return nil
	}
	v.mu.Lock()
	last := v.latest
	v.mu.Unlock()
	// The limit on the start must go on running, though a request's clock would stop.
	f, err := v.newer(person.WithHook(ctx, func() func() { return func() {} }), last)
	if err == nil {
		endpoint.Env = Server{Env: endpoint.Env}.withCredentials(Credentials{Env: f.credentials.Env}).Env
	}
	return err
}

// sign returns a client like base whose requests to the server carry the credentials.
func (v *vault) sign(base *http.Client) *http.Client {
	if v == nil {
		return base
	}
	signing := *base
	signing.Transport = signer{v, cmp.Or(base.Transport, http.DefaultTransport)}
	return &signing
}

type signer struct {
	*vault
	next http.RoundTripper
}

func (s signer) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != s.origin.Scheme || !strings.EqualFold(req.URL.Host, s.origin.Host) {
		return s.next.RoundTrip(req)
	}
	ctx := req.Context()
	used, err := s.newer(ctx, nil)
	if err != nil {
		return nil, notRun{err}
	}
	resp, err := s.next.RoundTrip(s.signed(req, used))
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	fresh, err := s.newer(ctx, used)
	if err == nil && req.ContentLength != 0 && req.GetBody == nil {
		return resp, nil // it cannot be sent again, but the next one will do better
	}
	if resp.Body != nil {
		_ = resp.Body.Close()
	}
	if err != nil {
		return nil, notRun{err}
	}
	again := s.signed(req, fresh)
	if req.GetBody != nil {
		if again.Body, err = req.GetBody(); err != nil {
			return nil, notRun{err}
		}
	}
	return s.next.RoundTrip(again)
}

func (s signer) signed(req *http.Request, f *fetching) *http.Request {
	req = req.Clone(req.Context())
	switch token := f.credentials.Token; {
	case token != "" && s.authHeader != "":
		req.Header.Del("Authorization") // or the user would act as the host
		req.Header.Set(s.authHeader, token)
	case token != "":
		req.Header.Set("Authorization", "Bearer "+token)
	}
	maps.Copy(req.Header, canonical(f.credentials.Header))
	return req
}

// notRun is the failure of a request that the server has at most refused.
type notRun struct{ err error }

func (e notRun) Error() string { return e.err.Error() }
func (e notRun) Unwrap() error { return e.err }

// NotRun tells the transports that the request had no effect.
func (notRun) NotRun() bool { return true }
