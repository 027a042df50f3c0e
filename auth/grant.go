package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/patchbay/patchbay/store"
)

// recheckInterval is how long a login or logout elsewhere may go unnoticed
// while the server accepts our requests.
const recheckInterval = 5 * time.Second

// A grant is tokens and all that it takes to renew them. Once shared it is
// never changed.
type grant struct {
	ID       string         `json:"id"` // survives refreshes
	Server   serverMetadata `json:"server"`
	Client   registration   `json:"client"`
	Resource string         `json:"resource"`
	Scopes   []string       `json:"scopes,omitempty"` // as asked for, whatever was granted

	ProofKey     []byte    `json:"proofKey,omitempty"`  // for DPoP: token requests are signed with it
	TokenType    string    `json:"tokenType,omitempty"` // empty for a bearer token
	AccessToken  string    `json:"accessToken,omitempty"`
	RefreshToken string    `json:"refreshToken,omitempty"`
	RenewAt      time.Time `json:"renewAt,omitzero"` // a little before the access token expires

	rev     store.Revision
	unsaved bool // the store failed, and still has the predecessor at rev
}

func (g *grant) token() string {
	if g == nil {
		return ""
	}
	return g.AccessToken
}

// bound reports whether the access token is good only with a DPoP proof.
func (g *grant) bound() bool { return g != nil && strings.EqualFold(g.TokenType, "DPoP") }

func (g *grant) due() bool { return !g.RenewAt.IsZero() && !time.Now().Before(g.RenewAt) }

// A snapshot is the grant, or the lack of one, as last seen.
type snapshot struct {
	grant *grant
	at    time.Time
	era   string // the grant's ID, or without one a mark of the last that there was
}

// then returns the snapshot of g that follows s, which may be nil.
func (s *snapshot) then(g *grant) *snapshot {
	next := &snapshot{grant: g, at: time.Now()}
	switch {
	case g != nil:
		next.era = g.ID
	case s != nil && s.grant != nil:
		next.era = "after " + s.era
	case s != nil:
		next.era = s.era
	}
	return next
}

func (c *Client) grantKey(issuer string) string { return c.key(kindGrant, issuer) }

func (c *Client) cached() *grant {
	if s := c.cache.Load(); s != nil {
		return s.grant
	}
	return nil
}

func (c *Client) remember(g *grant) { c.cache.Store(c.cache.Load().then(g)) }

// current returns the grant to send, mostly from memory. A failing store must
// not stop requests that may need no credentials; a refusal will report it.
func (c *Client) current(ctx context.Context) *grant {
	s := c.cache.Load()
	if s != nil && (time.Since(s.at) < recheckInterval || !c.cache.CompareAndSwap(s, s.then(s.grant))) {
		return s.grant
	}
	bounded, cancel := within(ctx, c.opts.Timeout, "Timeout")
	defer cancel()
	g, err := c.load(bounded)
	if err != nil && ctx.Err() == nil {
		c.warn(ctx, "cannot read the stored credentials", err)
		c.cache.CompareAndSwap(nil, &snapshot{at: time.Now()})
		return c.cached()
	}
	return g
}

// load returns the stored grant, or nil if there is none.
func (c *Client) load(ctx context.Context) (*grant, error) {
	before := c.cache.Load()
	if before != nil && before.grant != nil && before.grant.unsaved {
		if g, err := c.update(ctx, *before.grant); !errors.Is(err, store.ErrConflict) {
			return g, err
		}
	}
	var g *grant
	issuer, _, err := read[string](ctx, c.opts.Store, c.key(kindCurrent))
	if issuer != nil && (c.opts.Issuer == "" || sameIssuer(*issuer, c.opts.Issuer)) {
		var rev store.Revision
		if g, rev, err = read[grant](ctx, c.opts.Store, c.grantKey(*issuer)); g != nil {
			g.rev = rev
			if g.AccessToken == "" || g.Server.Issuer != *issuer {
				err = fmt.Errorf("%w: %s", store.ErrDamaged, c.grantKey(*issuer))
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("stored credentials: %w", err)
	}
	c.cache.CompareAndSwap(before, before.then(g))
	return g, nil
}

// update replaces the stored grant that g came from. Its only error is
// store.ErrConflict, after a login or logout elsewhere. If the store is down,
// g lives on in memory until it is back, since the old refresh token is spent.
func (c *Client) update(ctx context.Context, g grant) (*grant, error) {
	rev, err := swap(ctx, c.opts.Store, c.grantKey(g.Server.Issuer), g.rev, &g, 0)
	if errors.Is(err, store.ErrConflict) {
		return nil, err
	}
	if g.unsaved = err != nil; g.unsaved {
		c.warn(ctx, "cannot store the refreshed tokens yet", err)
	} else {
		g.rev = rev
	}
	c.remember(&g)
	return &g, nil
}

// install makes a new grant the one in use.
func (c *Client) install(ctx context.Context, g grant) (_ *grant, err error) {
	issuer := g.Server.Issuer
	former, _, err := read[string](ctx, c.opts.Store, c.key(kindCurrent))
	if err == nil {
		g.rev, err = replace(ctx, c.opts.Store, c.grantKey(issuer), &g, 0)
	}
	if err == nil {
		_, err = replace(ctx, c.opts.Store, c.key(kindCurrent), &issuer, 0)
	}
	if err == nil && c.opts.ClientID != "" {
		_, err = replace(ctx, c.opts.Store, c.bindingKey(), &issuer, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("storing the credentials: %w", err)
	}
	if former != nil && *former != issuer { // else no logout would ever find those tokens
		discard(ctx, c.opts.Store, c.grantKey(*former), func(*grant) bool { return true })
	}
	c.remember(&g)
	return &g, nil
}
