package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/patchbay/patchbay/internal/backoff"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// retry sends req until it succeeds, or fails in a way that will not pass.
func (s *Service) retry(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	known := Quirks(s.quirks.Load())
	var flipped Quirks
	var refused *refusedRequest
	for attempt := 1; ; {
		c := &Call{Service: s, Request: req, Quirks: known ^ flipped, HTTP: newExchange(ctx, s, refused), Out: &Answer{onDelta: onDelta, stops: req.Stop}}
		resp, err := c.run()
		switch {
		case err == nil:
			if learnt := flipped &^ s.protocol.PerRequest; learnt != 0 {
				s.quirks.CompareAndSwap(uint32(known), uint32(known^learnt))
			}
			return resp, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case c.Out.Started:
			return nil, err
		}
		if flag := s.protocol.Mend(refusalIn(err), c.Quirks) &^ flipped; flag != 0 {
			s.Logger.DebugContext(ctx, "adapting a model request", "model", s.String(), "error", s.redact(err.Error()))
			flipped, refused = flipped|flag, &refusedRequest{c.HTTP.sent, err}
			continue
		}
		refused = nil
		wait, ok := transient(err)
		switch {
		case !ok:
			return nil, err
		case attempt >= s.Attempts:
			return nil, outOfAttempts(err, attempt)
		case wait > s.MaxRetryWait:
			return nil, fmt.Errorf("%w; %w", err, &mcp.LimitError{Limit: "the wait for a retry in milliseconds", Max: s.MaxRetryWait.Milliseconds()})
		case wait == 0:
			wait = backoff.Delay(500*time.Millisecond, min(32*time.Second, s.MaxRetryWait), attempt-1)
		}
		s.Logger.WarnContext(ctx, "retrying a model request", "model", s.String(), "attempt", attempt, "wait", wait, "error", s.redact(err.Error()))
		if !backoff.Sleep(ctx, wait, nil) {
			return nil, fmt.Errorf("%w, while waiting to retry after: %w", ctx.Err(), err)
		}
		attempt++
	}
}

// outOfAttempts adds the limit to err. With retries off the text leaves it out,
// since it would read as a second fault.
func outOfAttempts(err error, attempts int) error {
	limited := fmt.Errorf("%w; %w", err, &mcp.LimitError{Limit: "attempts at a model request", Max: int64(attempts)})
	if attempts == 1 {
		return &rewordedError{err.Error(), limited}
	}
	return limited
}

// transient reports whether err may soon pass, and how long the service asks to wait.
func transient(err error) (time.Duration, bool) {
	if e, ok := errors.AsType[*llm.Error](err); ok {
		return e.RetryAfter, e.Kind == llm.KindRateLimit || e.Kind == llm.KindOverloaded || e.Status == http.StatusConflict
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return 0, !dns.IsNotFound
	}
	if _, unreachable := errors.AsType[*net.OpError](err); unreachable || errors.Is(err, llm.ErrIncomplete) {
		return 0, true
	}
	// A service that has used up a timeout would only do so again.
	return 0, llm.KindOf(err) == llm.KindOverloaded && !errors.Is(err, context.DeadlineExceeded)
}
