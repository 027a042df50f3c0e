package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

// A signIn has the provider say who is at one browser, for one link.
//
// Its PKCE verifier and its nonce are derived from the browser's cookie. So nothing
// is stored for a stranger, and a code that was given to one browser is of no use
// in another.
type signIn struct {
	issuer                    *issuer
	redirect, browser, ticket string
}

func (s signIn) verifier() string { return digest("verifier", s.browser, s.ticket) }
func (s signIn) nonce() string    { return digest("nonce", s.browser, s.ticket) }

func (s signIn) config(ctx context.Context) (*oauth2.Config, error) {
	is := s.issuer
	p, err := is.provider(ctx)
	if err != nil {
		return nil, err
	}
	config := &oauth2.Config{
		ClientID: is.ClientID, ClientSecret: is.ClientSecret, Endpoint: p.endpoint, RedirectURL: s.redirect, Scopes: []string{oidc.ScopeOpenID},
	}
	if is.ClientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	for _, scope := range []string{"profile", "email"} {
		if is.UserClaim != "sub" && slices.Contains(p.scopes, scope) {
			config.Scopes = append(config.Scopes, scope) // an ID token has no other claim without them
		}
	}
	return config, nil
}

// page returns the provider's page for the browser to visit.
func (s signIn) page(ctx context.Context) (string, error) {
	config, err := s.config(ctx)
	if err != nil {
		return "", err
	}
	return config.AuthCodeURL(s.ticket, oauth2.S256ChallengeOption(s.verifier()), oidc.Nonce(s.nonce())), nil
}

// finish takes the query that the browser came back with, and returns its user's ID.
func (s signIn) finish(ctx context.Context, query url.Values) (string, error) {
	if query.Has("error") {
		return "", fmt.Errorf("the provider answered %.100q", query.Get("error"))
	}
	config, err := s.config(ctx)
	if err != nil {
		return "", err
	}
	token, err := config.Exchange(oidc.ClientContext(ctx, s.issuer.HTTPClient), query.Get("code"), oauth2.VerifierOption(s.verifier()))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return "", fmt.Errorf("the provider refused the code with HTTP %d %.100q", refusal.Response.StatusCode, refusal.ErrorCode) // its body may quote a secret
	} else if err != nil {
		return "", err
	}
	idToken, _ := token.Extra("id_token").(string)
	claims, err := s.issuer.claims(ctx, idToken, s.issuer.ClientID)
	if err != nil {
		return "", err
	}
	if codec.Unquote(claims["nonce"]) != s.nonce() {
		return "", errors.New("the ID token was made for another browser")
	}
	user, err := s.issuer.user(claims)
	return user.ID, err
}
