package auth

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	// maxAttempts is how often one request is sent, however its refusals differ.
	maxAttempts = 5
	// maxRenewals is above one because a token that many requests share can run
	// out again before the slowest of them has presented it.
	maxRenewals = 2
	// refusalWait is how long the body of a refusal may take to end.
	refusalWait = 500 * time.Millisecond
)

// transport adds credentials to requests, and answers challenges.
type transport struct {
	c    *Client
	next http.RoundTripper
}

// CloseIdleConnections lets the method of that name on http.Client reach next.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.next}).CloseIdleConnections()
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	c, ctx := t.c, req.Context()
	if req.Header.Get("Authorization") != "" || !c.owns(req) {
		return t.next.RoundTrip(req)
	}
	if c.opts.Token != "" {
		return t.next.RoundTrip(withHeader(req, "Authorization", "Bearer "+c.opts.Token))
	}
	req, err := replayable(req)
	if err != nil {
		return nil, err
	}
	r := recovery{c: c, attended: attended(req)}
	g := c.fresh(ctx)
	for attempt := 1; ; attempt++ {
		resp, err := t.present(req, g)
		if err != nil {
			return nil, err
		}
		ch := challengeOf(resp)
		if ch == nil || attempt == maxAttempts {
			return resp, nil
		}
		// The refusal is kept for when nothing can be done about it, but its
		// connection must not be held while a person logs in.
		resp.Body = buffered(resp)
		switch {
		case g.bound() && ch.proofError == needsNonce:
		case g.bound() && ch.proofError == badProof:
			// Another token would not help. A new nonce may, since some servers call an old one that.
			if r.reproved || resp.Header.Get("DPoP-Nonce") == "" {
				return nil, notRun{errProofRefused}
			}
			r.reproved = true
		default:
			if g, err = r.next(ctx, g, ch); err != nil {
				return nil, notRun{err}
			}
			if g == nil {
				return resp, nil
			}
		}
		if req.GetBody != nil {
			req = req.WithContext(ctx)
			if req.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// present sends req with the token of g, which may be nil.
func (t *transport) present(req *http.Request, g *grant) (*http.Response, error) {
	switch {
	case g.bound():
		return prover{next: t.next, key: g.ProofKey, token: g.AccessToken, nonce: &t.c.resourceNonce}.RoundTrip(req)
	case g != nil:
		req = withHeader(req, "Authorization", "Bearer "+g.AccessToken)
	}
	return t.next.RoundTrip(req)
}

// notRun is the failure of a request that the server has only ever refused.
type notRun struct{ err error }

func (e notRun) Error() string { return "auth: " + e.err.Error() }
func (e notRun) Unwrap() error { return e.err }

// NotRun tells the MCP transports that the request had no effect.
func (notRun) NotRun() bool { return true }

// owns reports whether req goes to the server's origin, and has never left it.
func (c *Client) owns(req *http.Request) bool {
	for {
		if (req.URL.Scheme != c.resource.Scheme || req.URL.Host != c.resource.Host) && origin(req.URL) != origin(c.resource) {
			return false
		}
		if req.Response == nil || req.Response.Request == nil {
			return true
		}
		req = req.Response.Request
	}
}

// attended tells the requests that someone waits for from a connection's
// housekeeping, which must not open a browser out of the blue.
func attended(req *http.Request) bool {
	if req.Method == http.MethodGet { // only HTTP+SSE opens with one
		return req.Header.Get("Mcp-Protocol-Version") == "" && req.Header.Get("Mcp-Session-Id") == ""
	}
	return req.Method != http.MethodDelete && req.Header.Get("Mcp-Method") != "subscriptions/listen"
}

func withHeader(req *http.Request, name, value string) *http.Request {
	out := req.WithContext(req.Context())
	if out.Header = req.Header.Clone(); out.Header == nil {
		out.Header = http.Header{}
	}
	out.Header.Set(name, value)
	return out
}

// replayable returns req with a body that can be sent again.
func replayable(req *http.Request) (*http.Request, error) {
	if req.Body == nil || req.Body == http.NoBody || req.GetBody != nil {
		return req, nil
	}
	defer req.Body.Close()
	data, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	out := req.WithContext(req.Context())
	out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	out.Body, _ = out.GetBody()
	return out, nil
}

// buffered closes resp's body and returns what of it came promptly.
func buffered(resp *http.Response) io.ReadCloser {
	body := resp.Body
	if body == nil { // as a careless RoundTripper may leave it
		return http.NoBody
	}
	defer body.Close()
	defer time.AfterFunc(refusalWait, func() { _ = body.Close() }).Stop()
	data, _ := io.ReadAll(io.LimitReader(body, maxDocument))
	resp.ContentLength = int64(len(data))
	resp.Header.Del("Content-Length")
	return io.NopCloser(bytes.NewReader(data))
}

// A recovery is what has been tried for one request.
type recovery struct {
	c        *Client
	attended bool
	renewals int
	loggedIn bool
	reproved bool
}

// next returns the grant to try after the server refused used with ch, or nil
// if the refusal stands.
func (r *recovery) next(ctx context.Context, used *grant, ch *challenge) (*grant, error) {
	c := r.c
	stored, err := c.load(ctx)
	if err != nil {
		return nil, err
	}
	if stored != nil && stored.AccessToken != used.token() && !stored.due() {
		return stored, nil
	}
	stepUp := ch.StepUp && stored != nil
	if stepUp {
		if len(ch.Scopes) == 0 {
			found, err := c.discover(ctx, ch, stored)
			if err != nil {
				return nil, err
			}
			ch.Scopes = c.scopesFor(found, ch, stored)
		}
		if containsAll(stored.Scopes, ch.Scopes) {
			return nil, nil // asked for already, and not granted
		}
	}
	// A refresh would bring another token of the kind that the server has refused.
	wrongKind := ch.NeedsProof && stored != nil && stored.ProofKey == nil
	switch {
	case c.opts.unattended() && r.renewals >= maxRenewals:
		return nil, nil
	case r.loggedIn && !stepUp:
		return nil, c.loginWasUseless()
	case c.opts.unattended() || c.renewable(stored) && r.renewals < maxRenewals && !stepUp && !wrongKind:
		r.renewals++
		if g, err := c.renew(ctx, used, ch); g != nil || err != nil || c.opts.unattended() {
			return g, err
		}
	}
	if c.opts.Browser != nil && r.attended {
		r.loggedIn = true
		return c.awaitLogin(ctx, stored, ch)
	}
	// The login that follows, in whichever process, must know what to ask for.
	if _, err := replace(ctx, c.opts.Store, c.key(kindChallenge), ch, challengeTTL); err != nil {
		c.warn(ctx, "cannot store the server's challenge", err)
	}
	if stepUp {
		return nil, fmt.Errorf("%w for the scopes %q", ErrLoginRequired, shorten(strings.Join(ch.Scopes, " ")))
	}
	return nil, ErrLoginRequired
}
