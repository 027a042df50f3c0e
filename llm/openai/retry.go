package openai

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// retry sends req until it succeeds, or fails in a way that will not pass.
func (p *Provider) retry(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	known := quirks(p.quirks.Load())
	var flipped quirks
	for attempt := 1; ; {
		out := &answer{onDelta: onDelta, stops: req.Stop}
		resp, err := p.attempt(ctx, req, known^flipped, out)
		switch {
		case err == nil:
			if learnt := flipped &^ perRequest; learnt != 0 {
				p.quirks.CompareAndSwap(uint32(known), uint32(known^learnt))
			}
			return resp, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case out.started:
			return nil, err
		}
		if flag := p.mend(err, known^flipped) &^ flipped; flag != 0 {
			p.opts.Logger.DebugContext(ctx, "adapting a model request", "model", p.String(), "error", p.redact(err.Error()))
			flipped |= flag
			continue
		}
		wait, ok := transient(err)
		switch {
		case !ok:
			return nil, err
		case attempt >= p.opts.Attempts:
			return nil, fmt.Errorf("%w; %w", err, &mcp.LimitError{Limit: "attempts at a model request", Max: int64(attempt)})
		case wait > p.opts.MaxRetryWait:
			return nil, fmt.Errorf("%w; %w", err, &mcp.LimitError{Limit: "the wait for a retry in milliseconds", Max: p.opts.MaxRetryWait.Milliseconds()})
		case wait == 0:
			wait = min(backoff(attempt), p.opts.MaxRetryWait)
		}
		p.opts.Logger.WarnContext(ctx, "retrying a model request", "model", p.String(), "attempt", attempt, "wait", wait, "error", p.redact(err.Error()))
		select {
		case <-time.After(wait):
			attempt++
		case <-ctx.Done():
			return nil, fmt.Errorf("%w, while waiting to retry after: %w", ctx.Err(), err)
		}
	}
}

func backoff(attempt int) time.Duration {
	d := 500 * time.Millisecond << min(attempt-1, 6)
	return d/2 + rand.N(d/2)
}

var transientCode = regexp.MustCompile(`^(429|5\d\d)$|server_error|overloaded|rate_limit`)

// transient reports whether err may pass, and how long the service asks to wait.
func transient(err error) (time.Duration, bool) {
	var (
		e   *llm.Error
		op  *net.OpError
		dns *net.DNSError
	)
	switch {
	case errors.As(err, &e):
		switch e.Status {
		case 0:
			return 0, transientCode.MatchString(e.Code)
		case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
			return e.RetryAfter, e.Code != "insufficient_quota"
		}
		return e.RetryAfter, e.Status >= 500 && e.Status != http.StatusNotImplemented
	case errors.As(err, &dns):
		return 0, !dns.IsNotFound
	}
	return 0, errors.Is(err, llm.ErrIncomplete) || errors.As(err, &op)
}

// retryAfter reads the standard header, and the finer one of OpenAI and Azure.
func retryAfter(h http.Header) time.Duration {
	text, unit := h.Get("Retry-After-Ms"), time.Millisecond
	if text == "" {
		text, unit = h.Get("Retry-After"), time.Second
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 {
		return time.Duration(min(n, 1e9) * float64(unit))
	}
	if date, err := http.ParseTime(text); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}
