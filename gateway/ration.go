package gateway

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/patchbay/patchbay/internal/contain"
)

// The requests for a provider's keys or metadata: so many at once, and then one a second.
const (
	fetchBurst    = 16
	documentBytes = 1 << 20
)

var errRationed = errors.New("the provider was asked a moment ago")

// A ration bounds the requests for a provider's documents. A token with an unknown
// key causes one, and anybody can send such tokens.
type ration struct {
	next    http.RoundTripper
	log     *slog.Logger
	limiter *rate.Limiter
	failure atomic.Pointer[error] // of the latest request
}

func rationed(client http.Client, log *slog.Logger) *http.Client {
	r := &ration{next: client.Transport, log: log, limiter: rate.NewLimiter(1, fetchBurst)}
	if r.next == nil {
		r.next = http.DefaultTransport
	}
	client.Transport = r
	return &client
}

// RoundTrip repeats the latest failure, if any, to a request that is over the ration.
func (r *ration) RoundTrip(req *http.Request) (*http.Response, error) {
	if !r.limiter.Allow() {
		if failure := r.failure.Load(); failure != nil {
			return nil, *failure
		}
		return nil, errRationed
	}
	resp, err := r.send(req)
	if err == nil && resp.StatusCode >= http.StatusBadRequest {
		resp.Body.Close()
		err = fmt.Errorf("HTTP %d", resp.StatusCode)
	}
	if err != nil {
		r.log.Warn("the OIDC provider does not answer", "url", req.URL.Redacted(), "error", err)
		r.failure.Store(&err)
		return nil, err
	}
	r.failure.Store(nil)
	resp.Body = http.MaxBytesReader(nil, resp.Body, documentBytes)
	return resp, nil
}

// send may run on a goroutine of go-oidc's, where a panic would end the process.
func (r *ration) send(req *http.Request) (_ *http.Response, err error) {
	defer contain.Recover(&err)
	return r.next.RoundTrip(req)
}
