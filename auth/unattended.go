package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"
)

const (
	jwtBearerGrant     = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	tokenExchangeGrant = "urn:ietf:params:oauth:grant-type:token-exchange"
)

// Enterprise describes enterprise-managed authorization: the company's identity
// provider, at which the user has logged in to your program, vouches for that user
// at the server's authorization server. The user sees no further login.
type Enterprise struct {
	// Issuer is the identity provider.
	Issuer string
	// ClientID and ClientSecret are your program's at the identity provider. Those
	// at the server's authorization server go into [Options].
	ClientID, ClientSecret string
	// IDToken returns the user's current OpenID Connect ID token. It is asked each
	// time an access token is needed, and the token goes to Issuer alone.
	IDToken func(context.Context) (string, error)
}

// unattended reports whether tokens are had without a person at a browser.
func (o *Options) unattended() bool {
	return o.ClientCredentials || o.WorkloadToken != nil || o.Enterprise != nil
}

// way names how tokens are had, for the store's keys. The first two names are those
// under which logins have always been stored.
func (o *Options) way() string {
	switch {
	case o.WorkloadToken != nil:
		return "workload"
	case o.Enterprise != nil:
		return "enterprise at " + o.Enterprise.Issuer
	}
	return fmt.Sprint(o.ClientCredentials)
}

func (o *Options) validateUnattended() error {
	ways := slices.DeleteFunc([]bool{o.Token != "", o.ClientCredentials, o.WorkloadToken != nil, o.Enterprise != nil}, func(set bool) bool { return !set })
	switch e := o.Enterprise; {
	case len(ways) > 1:
		return errors.New("a static Token, ClientCredentials, WorkloadToken and Enterprise exclude each other")
	case o.ClientCredentials && (o.ClientID == "" || o.ClientSecret == "" && o.PrivateKey == nil):
		return errors.New("ClientCredentials needs ClientID, and ClientSecret or PrivateKey")
	case e != nil && (o.ClientID == "" || e.Issuer == "" || e.ClientID == ""):
		return errors.New("enterprise-managed authorization needs a client ID at the authorization server, " +
			"and the identity provider's issuer and a client ID there")
	}
	return nil
}

// grantSelf gets tokens with no person's help. One of prev and found is set.
func (c *Client) grantSelf(ctx context.Context, prev *grant, found *discovery, ch *challenge) (_ *grant, err error) {
	g := grant{ID: rand.Text(), Client: registration{ID: c.opts.ClientID}}
	if prev != nil {
		g.ID, g.Server, g.Resource, g.Scopes, g.ProofKey = prev.ID, prev.Server, prev.Resource, prev.Scopes, prev.ProofKey
	}
	if found != nil {
		g.Server, g.Resource, g.Scopes = found.server, found.Resource, c.scopesFor(found, ch, prev)
		if g.ProofKey, err = c.newProofKey(found, ch); err != nil {
			return nil, err
		}
	}
	if err := c.checkBinding(ctx, g.Server.Issuer); err != nil {
		return nil, err
	}
	form, assertion := scopeForm(g.Scopes), ""
	switch {
	case c.opts.WorkloadToken != nil:
		assertion, err = c.workloadAssertion(ctx, &g.Server)
	case c.opts.Enterprise != nil:
		assertion, err = c.enterpriseAssertion(ctx, &g)
	}
	if err != nil {
		return nil, err
	}
	if assertion != "" {
		form.Set("grant_type", jwtBearerGrant)
		form.Set("assertion", assertion)
	}
	if g, err = c.requestToken(ctx, g, form); err != nil {
		return nil, err
	}
	return c.install(ctx, g)
}

func scopeForm(scopes []string) url.Values {
	if len(scopes) == 0 {
		return url.Values{}
	}
	return url.Values{"scope": {strings.Join(scopes, " ")}}
}

// workloadAssertion returns the platform's token, if it may go to server. An MCP
// server names its own authorization server, and could so collect a token that is
// good elsewhere.
func (c *Client) workloadAssertion(ctx context.Context, server *serverMetadata) (string, error) {
	token, err := c.opts.WorkloadToken(ctx)
	if err != nil {
		return "", fmt.Errorf("the workload's token: %w", err)
	}
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(token, &claims); err != nil {
		return "", errors.New("the workload's token is not a JWT") // the parser's error may quote it
	}
	meant := func(audience string) bool { return sameIssuer(audience, server.Issuer) }
	if c.opts.Issuer == "" && !slices.ContainsFunc(claims.Audience, meant) {
		return "", fmt.Errorf("the audience of the workload's token is not the authorization server %q: if it may have the token, %s",
			shorten(server.Issuer), setting("issuer", "to it", "Issuer"))
	}
	return token, nil
}

// enterpriseAssertion exchanges the user's ID token (RFC 8693) for a grant that is
// good only at g's authorization server, and only for its resource.
func (c *Client) enterpriseAssertion(ctx context.Context, g *grant) (_ string, err error) {
	e := c.opts.Enterprise
	defer func() {
		if err != nil {
			err = fmt.Errorf("the identity provider: %w", err)
		}
	}()
	if e.IDToken == nil { // a Client without one can still log out
		return "", errors.New("there is no ID token for this user")
	}
	idToken, err := e.IDToken(ctx)
	if err != nil {
		return "", fmt.Errorf("the user's ID token: %w", err)
	}
	provider, err := New(Options{
		Resource: c.opts.Resource, ResourceIndicator: c.opts.ResourceIndicator, HTTPClient: c.base, AllowHTTP: c.opts.AllowHTTP,
		Timeout: c.opts.Timeout, Issuer: e.Issuer, ClientID: e.ClientID, ClientSecret: e.ClientSecret,
	})
	if err != nil {
		return "", err
	}
	server, err := provider.fetchServer(ctx, e.Issuer, nil)
	if err != nil {
		return "", err
	}
	form := scopeForm(g.Scopes)
	form.Set("grant_type", tokenExchangeGrant)
	form.Set("requested_token_type", "urn:ietf:params:oauth:token-type:id-jag")
	form.Set("audience", g.Server.Issuer)
	form.Set("subject_token", idToken)
	form.Set("subject_token_type", "urn:ietf:params:oauth:token-type:id_token")
	issued, err := provider.requestToken(ctx, grant{Server: server, Client: registration{ID: e.ClientID}, Resource: g.Resource}, form)
	if err == nil && issued.TokenType != "N_A" {
		// It has ignored what was asked for, and its own access token is not for others.
		err = fmt.Errorf("it issued a token of the type %q, not an identity assertion grant", shorten(issued.TokenType))
	}
	return issued.AccessToken, err
}
