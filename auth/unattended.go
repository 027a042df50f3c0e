package auth

import (
	"cmp"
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
	identityGrantType  = "urn:ietf:params:oauth:token-type:id-jag"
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
	way := fmt.Sprint(o.ClientCredentials)
	switch {
	case o.WorkloadToken != nil:
		way = "workload"
	case o.Enterprise != nil:
		way = "enterprise at " + o.Enterprise.Issuer
	}
	if o.DPoP { // so that the bearer token of an earlier login is never presented
		return way + " with DPoP"
	}
	return way
}

func (o *Options) validateUnattended() error {
	ways := slices.DeleteFunc([]bool{o.Token != "", o.ClientCredentials, o.WorkloadToken != nil, o.Enterprise != nil}, func(set bool) bool { return !set })
	switch e := o.Enterprise; {
	case len(ways) > 1:
		return errors.New("a static Token, ClientCredentials, WorkloadToken and Enterprise exclude each other")
	case o.ClientCredentials && (o.ClientID == "" || o.ClientSecret == "" && o.PrivateKey == nil):
		return errors.New("ClientCredentials needs ClientID, and ClientSecret or PrivateKey")
	case e != nil && (o.ClientID == "" && o.ClientMetadataURL == "" || e.Issuer == "" || e.ClientID == ""):
		return errors.New("enterprise-managed authorization needs a client ID at the authorization server or a client metadata URL, " +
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
	if c.opts.Enterprise != nil && g.Client.ID == "" {
		g.Client.ID = c.opts.ClientMetadataURL
	}
	if err := c.checkBinding(ctx, g.Server.Issuer); err != nil {
		return nil, err
	}
	scopes, assertion := g.Scopes, ""
	switch {
	case c.opts.WorkloadToken != nil:
		assertion, err = c.workloadAssertion(ctx, &g.Server)
	case c.opts.Enterprise != nil:
		assertion, scopes, err = c.enterpriseAssertion(ctx, &g)
	}
	if err != nil {
		return nil, err
	}
	form := scopeForm(scopes)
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
	token = strings.TrimSpace(token)
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(token, &claims); err != nil {
		return "", errors.New("the workload's token is not a JWT") // the parser's error may quote it
	}
	meant := func(audience string) bool { return audience == server.TokenURL || sameIssuer(audience, server.Issuer) }
	if c.opts.Issuer == "" && !slices.ContainsFunc(claims.Audience, meant) {
		return "", fmt.Errorf("the audience of the workload's token is not the authorization server %q: if it may have the token, %s",
			shorten(server.Issuer), setting("issuer", "to it", "Issuer"))
	}
	return token, nil
}

// enterpriseAssertion exchanges the user's ID token (RFC 8693) for a grant that is
// good only at g's authorization server, and only for its resource. It also returns
// the grant's scopes, which the company's policy may have narrowed.
func (c *Client) enterpriseAssertion(ctx context.Context, g *grant) (_ string, scopes []string, err error) {
	e := c.opts.Enterprise
	defer func() {
		if err != nil {
			err = fmt.Errorf("the identity provider: %w", err)
		}
	}()
	if e.IDToken == nil { // a Client without one can still log out
		return "", nil, errors.New("there is no ID token for this user")
	}
	idToken, err := e.IDToken(ctx)
	if err != nil {
		return "", nil, fmt.Errorf("the user's ID token: %w", err)
	}
	if idToken = strings.TrimSpace(idToken); idToken == "" {
		return "", nil, errors.New("the user's ID token is empty")
	}
	provider, err := New(Options{
		Resource: c.opts.Resource, ResourceIndicator: c.opts.ResourceIndicator, HTTPClient: c.base, AllowHTTP: c.opts.AllowHTTP,
		Timeout: c.opts.Timeout, Issuer: e.Issuer, ClientID: e.ClientID, ClientSecret: e.ClientSecret,
	})
	if err != nil {
		return "", nil, err
	}
	server, err := provider.fetchServer(ctx, e.Issuer, nil)
	if err != nil {
		return "", nil, err
	}
	form := scopeForm(g.Scopes)
	form.Set("grant_type", tokenExchangeGrant)
	form.Set("requested_token_type", identityGrantType)
	form.Set("audience", g.Server.Issuer)
	form.Set("subject_token", idToken)
	form.Set("subject_token_type", "urn:ietf:params:oauth:token-type:id_token")
	issued, err := provider.postForm(ctx, grant{Server: server, Client: registration{ID: e.ClientID}, Resource: g.Resource}, form)
	if err != nil {
		return "", nil, err
	}
	kind, _ := issued.Extra("issued_token_type").(string)
	if kind != identityGrantType && (kind != "" || !strings.EqualFold(issued.TokenType, "N_A")) {
		// It has ignored what was asked for, and its own access token is not for others.
		return "", nil, fmt.Errorf("it issued a token of the type %q, not an identity assertion grant", shorten(cmp.Or(kind, issued.TokenType)))
	}
	if granted, _ := issued.Extra("scope").(string); granted != "" {
		return issued.AccessToken, strings.Fields(granted), nil
	}
	return issued.AccessToken, g.Scopes, nil
}
