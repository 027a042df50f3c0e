package llm

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

// How long [Fallback] passes over a provider that has failed.
const (
	shortestRest = 30 * time.Second
	longestRest  = 5 * time.Minute
)

// longWait is how long a provider must have kept a caller waiting for the caller's
// deadline to count as that provider's failure.
const longWait = 10 * time.Second

// Fallback returns a provider that asks each of providers in order, until one
// answers. It moves on after an outage, a rate limit or exhausted quota (see
// [ErrorKind.Temporary]). It does not move on after a bad request, nor once a
// piece of the answer has been passed to onDelta.
//
// A provider that has failed in one of those ways goes to the end of the order
// for 30 seconds, or for as long as its service asked, up to five minutes.
// Exhausted quota counts as five minutes. A provider that has delivered nothing
// for ten seconds or more when the request's deadline passes goes there too.
//
// A provider makes its own retries first, and waits out its own IdleTimeout, so
// give low values for both to all but the last.
// The error of a failed request wraps those of all the providers that were
// asked, the last one first, and its kind is that of the last.
func Fallback(providers ...Provider) Provider {
	f := make(fallback, len(providers))
	for i, p := range providers {
		f[i] = &candidate{provider: p}
	}
	return &f
}

type fallback []*candidate

type candidate struct {
	provider   Provider
	restsUntil atomic.Pointer[time.Time]
}

func (f *fallback) Generate(ctx context.Context, req *Request, onDelta func(Delta)) (*Response, error) {
	if len(*f) == 0 || slices.ContainsFunc(*f, func(c *candidate) bool { return c.provider == nil }) {
		return nil, errors.New("llm: Fallback needs at least one provider, and none may be nil")
	}
	delivered, deliver := false, onDelta
	if onDelta != nil {
		deliver = func(d Delta) {
			delivered = delivered || d != Delta{}
			onDelta(d)
		}
	}
	var failure error
	for _, c := range f.order() {
		asked := time.Now()
		resp, err := c.provider.Generate(ctx, req, deliver)
		if err == nil {
			c.restsUntil.Store(nil)
			return resp, nil
		}
		if failure == nil {
			failure = err
		} else {
			failure = &failures{last: err, earlier: failure}
		}
		if errors.Is(ctx.Err(), context.DeadlineExceeded) && !delivered && time.Since(asked) >= longWait {
			c.restsUntil.Store(new(time.Now().Add(shortestRest)))
		}
		if ctx.Err() != nil || !KindOf(err).Temporary() {
			break
		}
		c.restsUntil.Store(new(time.Now().Add(restAfter(err))))
		if delivered {
			break
		}
	}
	return nil, failure
}

// failures is the error of a request that several providers have failed.
type failures struct{ last, earlier error }

func (f *failures) Error() string   { return f.last.Error() + "; before that: " + f.earlier.Error() }
func (f *failures) Unwrap() []error { return []error{f.last, f.earlier} }

// order returns the candidates, with those that rest at the end.
func (f *fallback) order() []*candidate {
	var ready, resting []*candidate
	for _, c := range *f {
		if until := c.restsUntil.Load(); until != nil && time.Now().Before(*until) {
			resting = append(resting, c)
		} else {
			ready = append(ready, c)
		}
	}
	return append(ready, resting...)
}

func restAfter(err error) time.Duration {
	if KindOf(err) == KindQuota {
		return longestRest
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return min(max(e.RetryAfter, shortestRest), longestRest)
	}
	return shortestRest
}
