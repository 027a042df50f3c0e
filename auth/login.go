package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/patchbay/patchbay/store"
)

const (
	offlineScope = "offline_access"
	challengeTTL = 24 * time.Hour
)

var errUnknownState = errors.New("the response belongs to no login of this user at this server: it is forged, used or too old")

// A pending login is a grant that still lacks its tokens.
type pending struct {
	Grant       grant  `json:"grant"`
	RedirectURL string `json:"redirectUrl"`
	Verifier    string `json:"verifier"`
}

// BeginLogin returns the URL to send the user's browser to. The login asks for
// what the server last demanded, and ends at [Options.RedirectURL], whose
// handler calls [Client.FinishLogin].
func (c *Client) BeginLogin(ctx context.Context) (string, error) {
	if c.opts.RedirectURL == "" || c.opts.Token != "" || c.opts.unattended() {
		return "", errors.New("auth: BeginLogin needs a RedirectURL, and none of Token, ClientCredentials, WorkloadToken and Enterprise")
	}
	var page string
	login, err := c.prepare(ctx, nil)
	if err == nil {
		page, err = login.URL(ctx, c.opts.RedirectURL)
	}
	if err != nil {
		return "", fmt.Errorf("auth: %w", err)
	}
	return page, nil
}

// FinishLogin takes the query of the request that came to the redirect URL,
// and stores the tokens. Any Client with the same Options and Store can finish
// a login, once.
//
// Take [Options.User] from your own session cookie, never from that request's
// URL: that is what stops one person from finishing another's login.
func (c *Client) FinishLogin(ctx context.Context, query url.Values) error {
	if _, err := c.finish(ctx, query); err != nil {
		return fmt.Errorf("auth: %w", err)
	}
	return nil
}

// prepare does all of a login that does not depend on the redirect URL. ch is
// nil if no request is waiting for it.
func (c *Client) prepare(ctx context.Context, ch *challenge) (*Login, error) {
	prev, err := c.load(ctx)
	if err != nil {
		return nil, err
	}
	found, ch, err := c.discoverFor(ctx, ch, prev)
	if err != nil {
		return nil, err
	}
	if found.server.AuthorizeURL == "" {
		return nil, fmt.Errorf("the authorization server %q has no authorization endpoint", shorten(found.server.Issuer))
	}
	if methods := found.server.ChallengeMethods; !slices.Contains(methods, "S256") && (len(methods) > 0 || !c.opts.AssumePKCE) {
		err := fmt.Errorf("the authorization server %q does not declare support for PKCE with S256", shorten(found.server.Issuer))
		if len(methods) == 0 {
			err = fmt.Errorf("%w: if you know that it has it, %s", err, setting("assumePkce", "to true", "AssumePKCE"))
		}
		return nil, err
	}
	scopes := c.scopesFor(found, ch, prev)
	// On its own, offline_access would displace the server's default scopes.
	if len(scopes) > 0 && slices.Contains(found.server.Scopes, offlineScope) {
		scopes = union(scopes, []string{offlineScope})
	}
	proofKey, err := c.newProofKey(found, ch)
	if err != nil {
		return nil, err
	}
	return &Login{
		Resource: canonical(c.resource), User: c.opts.User, Issuer: found.server.Issuer, Scopes: slices.Clone(scopes), RedirectURL: c.opts.RedirectURL,
		c: c, guessed: found.guessed, grant: grant{ID: rand.Text(), Server: found.server, Resource: found.Resource, Scopes: scopes, ProofKey: proofKey},
	}, nil
}

// discoverFor is discover for a challenge that may have to be found first:
// the one that a refused request left in the store, or else a provoked one.
func (c *Client) discoverFor(ctx context.Context, ch *challenge, prev *grant) (_ *discovery, _ *challenge, err error) {
	if ch == nil {
		if ch, _, err = read[challenge](ctx, c.opts.Store, c.key(kindChallenge)); ch == nil && err == nil {
			ch, err = c.probe(ctx)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	challenged := ch != nil
	if !challenged {
		ch = &challenge{}
	}
	found, err := c.discover(ctx, ch, prev)
	if err == nil && found.guessed && !challenged {
		err = fmt.Errorf("%s asks for no login and publishes no OAuth metadata", canonical(c.resource))
	}
	return found, ch, err
}

// A Login is one trip through the browser, as a [Browser] gets it. The fields
// are for its information.
type Login struct {
	// Resource is the server's URL, without its query.
	Resource string
	// User is Options.User.
	User string
	// Issuer is the authorization server. Treat it as untrusted text.
	Issuer string
	// Scopes are what the person will be asked to grant. Treat them likewise.
	Scopes []string
	// RedirectURL is Options.RedirectURL, and may be empty.
	RedirectURL string

	c       *Client
	grant   grant
	state   string
	guessed bool
}

// URL returns the page where the person logs in, after which the authorization
// server sends the browser to redirectURL. It registers a client if need be.
func (l *Login) URL(ctx context.Context, redirectURL string) (string, error) {
	c := l.c
	err := c.opts.checkRedirectURL(redirectURL)
	if err == nil {
		l.grant.Client, err = c.identify(ctx, &l.grant.Server, redirectURL, l.grant.Scopes)
	}
	if err != nil && l.guessed {
		return "", fmt.Errorf("the server publishes no OAuth metadata, and may want a static token: %w", err)
	}
	if err != nil {
		return "", err
	}
	l.state = rand.Text()
	p := pending{Grant: l.grant, RedirectURL: redirectURL, Verifier: oauth2.GenerateVerifier()}
	if _, err := swap(ctx, c.opts.Store, c.key(kindPending, l.state), "", &p, c.opts.LoginTimeout); err != nil {
		return "", fmt.Errorf("storing the login: %w", err)
	}
	params := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(p.Verifier)}
	if resource := c.indicator(&p.Grant); resource != "" {
		params = append(params, oauth2.SetAuthURLParam("resource", resource))
	}
	if p.Grant.ProofKey != nil { // then a stolen code is of no use without the key either
		_, jwk, err := publicJWK(p.Grant.ProofKey)
		if err != nil {
			return "", err
		}
		params = append(params, oauth2.SetAuthURLParam("dpop_jkt", hash(jwk)))
	}
	// OpenID Connect ignores offline_access without this. A configured client
	// has its consent arranged, and some tenants forbid asking again.
	if c.opts.ClientID == "" && slices.Contains(p.Grant.Scopes, offlineScope) {
		params = append(params, oauth2.SetAuthURLParam("prompt", "consent"))
	}
	page, err := url.Parse(p.Grant.Server.AuthorizeURL)
	if err != nil {
		return "", err
	}
	// The result goes to terminals and command lines, so the server's part of it is escaped anew.
	page.RawQuery, page.Fragment, page.User = page.Query().Encode(), "", nil
	config := oauth2.Config{ClientID: p.Grant.Client.ID, RedirectURL: redirectURL, Scopes: p.Grant.Scopes, Endpoint: oauth2.Endpoint{AuthURL: page.String()}}
	return config.AuthCodeURL(l.state, params...), nil
}

// finish checks an authorization response and redeems its code.
func (c *Client) finish(ctx context.Context, query url.Values) (*grant, error) {
	for _, name := range []string{"state", "code", "iss", "error"} {
		if len(query[name]) > 1 {
			return nil, fmt.Errorf("the response repeats the parameter %q", name)
		}
	}
	key := c.key(kindPending, query.Get("state"))
	p, rev, err := read[pending](ctx, c.opts.Store, key)
	if p != nil {
		err = c.opts.Store.Delete(ctx, key, store.DeleteOptions{IfRevision: rev})
	}
	if err == nil && p == nil || errors.Is(err, store.ErrConflict) {
		err = errUnknownState
	}
	if err != nil {
		return nil, err
	}
	// RFC 9207: until the issuer checks out, not even an error is believed.
	if server := p.Grant.Server; (server.SendsIssuer || query.Has("iss")) && query.Get("iss") != server.Issuer {
		return nil, fmt.Errorf("the response names the issuer %q, but the login went to %q", shorten(query.Get("iss")), shorten(server.Issuer))
	}
	if query.Has("error") {
		return nil, c.explain(newError(0, query.Get("error"), query.Get("error_description")))
	}
	if query.Get("code") == "" {
		return nil, errors.New("the response has no authorization code")
	}
	g, err := c.requestToken(ctx, p.Grant, url.Values{
		"grant_type": {"authorization_code"}, "code": {query.Get("code")},
		"redirect_uri": {p.RedirectURL}, "code_verifier": {p.Verifier},
	})
	if err != nil {
		return nil, err
	}
	// The code is spent, so the tokens are stored even if the caller has left.
	ctx, cancel := within(context.WithoutCancel(ctx), c.opts.Timeout, "Timeout")
	defer cancel()
	discard(ctx, c.opts.Store, c.key(kindChallenge), func(ch *challenge) bool { return containsAll(g.Scopes, ch.Scopes) })
	return c.install(ctx, g)
}
