package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/patchbay/patchbay/store"
)

const (
	leasePoll    = 50 * time.Millisecond
	refreshPause = 10 * time.Second // after a failed refresh ahead of time
)

// renew gets a successor to used, which may be nil, with no person's help. It
// returns nil if that takes a login. ch is nil when used is merely about to expire.
//
// Callers with the same need share one attempt. It runs to its end, bounded by
// timeouts, even if they all leave: a refresh cut short could lose a token that
// the server has already rotated.
func (c *Client) renew(ctx context.Context, used *grant, ch *challenge) (*grant, error) {
	need := used.token()
	if ch != nil {
		need += " " + strings.Join(ch.Scopes, " ")
	}
	result := c.renewals.DoChan(need, func() (any, error) {
		ctx, cancel := within(detached(ctx), 5*c.opts.Timeout, "Timeout, five times")
		defer cancel()
		return contained(func() (*grant, error) { return c.renewAlone(ctx, used, ch) })
	})
	select {
	case r := <-result:
		g, _ := r.Val.(*grant)
		return g, r.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Client) renewAlone(ctx context.Context, used *grant, ch *challenge) (*grant, error) {
	var found *discovery
	if ch != nil {
		// The refusal may mean that the server has changed its authorization
		// server. If that cannot be found out, a refresh is still worth a try.
		var err error
		if found, err = c.discover(ctx, ch, used); err != nil {
			if c.opts.unattended() && used == nil {
				return nil, err
			}
			c.warn(ctx, "renewing without fresh metadata", err)
			found = nil
		}
	}
	release, err := c.lease(ctx)
	if err != nil {
		return nil, fmt.Errorf("waiting for the turn to refresh: %w", err)
	}
	defer release()
	g, err := c.load(ctx)
	switch {
	case err != nil:
		return nil, err
	case g != nil && found != nil && !sameIssuer(g.Server.Issuer, found.server.Issuer):
		g = nil
	case g != nil && g.AccessToken != used.token() && !g.due():
		return g, nil // someone else was quicker
	}
	if c.opts.unattended() && (g != nil || found != nil) {
		return c.grantSelf(ctx, g, found, ch)
	}
	if g == nil || g.RefreshToken == "" {
		return nil, nil
	}
	next := *g
	if found != nil && !found.guessed {
		next.Server.TokenURL = found.server.TokenURL
	}
	return c.refresh(ctx, next)
}

func (c *Client) refresh(ctx context.Context, g grant) (*grant, error) {
	next, err := c.requestToken(ctx, g, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}})
	if err != nil && !permanent(err) {
		return nil, err
	}
	refused := err != nil
	if refused {
		c.warn(ctx, "the refresh token is no longer valid", err)
		next.RefreshToken = ""
	}
	saved, err := c.update(ctx, next)
	if err != nil {
		return c.load(ctx) // a login or logout came between, and wins
	}
	if refused {
		return nil, nil
	}
	return saved, nil
}

// permanent reports whether err says that the refresh token will never work
// again. An outage, a proxy's error page or a wrong clock must not cost the user a login.
func permanent(err error) bool {
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Status >= 500 || e.Status == http.StatusTooManyRequests ||
		slices.Contains([]string{"temporarily_unavailable", "server_error", needsNonce, badProof}, e.Code) {
		return false
	}
	return e.Code != "" || e.Status == http.StatusBadRequest || e.Status == http.StatusUnauthorized
}

// scopesFor returns the scopes to ask for: the least that will do, and none
// fewer than prev had from the same issuer.
func (c *Client) scopesFor(found *discovery, ch *challenge, prev *grant) []string {
	scopes := union(c.opts.Scopes, ch.Scopes)
	if len(scopes) == 0 {
		scopes = union(found.Scopes)
	}
	if prev != nil && sameIssuer(prev.Server.Issuer, found.server.Issuer) {
		scopes = union(scopes, prev.Scopes)
	}
	return scopes
}

// lease waits for the sole right to renew this user's tokens, among all
// processes. Compare-and-swap alone would keep the store right, but let two of
// them spend one refresh token, for which a server may revoke the whole grant.
func (c *Client) lease(ctx context.Context) (release func(), err error) {
	key := c.key(kindLease)
	for {
		rev, err := swap(ctx, c.opts.Store, key, "", &struct{}{}, c.opts.Timeout*3/2)
		if err == nil {
			return func() {
				_ = c.opts.Store.Delete(ctx, key, store.DeleteOptions{IfRevision: rev}) // else it expires
			}, nil
		}
		if !errors.Is(err, store.ErrConflict) {
			return nil, err
		}
		select {
		case <-time.After(leasePoll):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// fresh returns the grant to send, renewed first if it is about to expire. If
// that fails the old one is sent: the server has the last word on it.
func (c *Client) fresh(ctx context.Context) *grant {
	g := c.current(ctx)
	if g == nil || !g.due() || !c.renewable(g) {
		return g
	}
	c.mu.Lock()
	paused := time.Now().Before(c.refreshAfter)
	c.mu.Unlock()
	if paused {
		return g
	}
	next, err := c.renew(ctx, g, nil)
	if err != nil && ctx.Err() == nil {
		c.warn(ctx, "cannot renew the token ahead of its expiry", err)
		c.mu.Lock()
		c.refreshAfter = time.Now().Add(refreshPause)
		c.mu.Unlock()
	}
	if next == nil {
		return c.cached()
	}
	return next
}

func (c *Client) renewable(g *grant) bool {
	return c.opts.unattended() || g != nil && g.RefreshToken != ""
}
