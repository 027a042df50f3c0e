package auth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The ways in which a client proves itself to the token endpoint.
const (
	methodNone  = "none"
	methodBasic = "client_secret_basic"
	methodPost  = "client_secret_post"
	methodJWT   = "private_key_jwt"
)

// registrationTTL bounds how long new logins reuse a dynamic registration.
// Servers forget clients, and say so only to the person in the browser.
const registrationTTL = 24 * time.Hour

// A registration is this program as one authorization server knows it.
type registration struct {
	ID string `json:"id"`
	// The rest is set for dynamic registrations only.
	Secret      string   `json:"secret,omitempty"`
	Method      string   `json:"method,omitempty"`
	RedirectURL string   `json:"redirectUrl,omitempty"`
	Scopes      []string `json:"scopes,omitempty"`
}

func (r *registration) dynamic() bool { return r.RedirectURL != "" }

func (c *Client) bindingKey() string {
	return sharedKey(kindBinding, canonical(c.resource), c.opts.ClientID)
}

// registrationKey leaves the port out, so that loopback logins on ever new
// ports replace each other's record.
func (c *Client) registrationKey(issuer, redirectURL string) string {
	if u, err := parseURL(redirectURL); err == nil && isLoopback(u) {
		redirectURL = u.Hostname() + u.Path
	}
	return sharedKey(kindRegistration, issuer, c.opts.ClientName, redirectURL)
}

// identify returns the client to be at server, registering one if it must.
func (c *Client) identify(ctx context.Context, server *serverMetadata, redirectURL string, scopes []string) (registration, error) {
	switch {
	case c.opts.ClientID != "":
		return registration{ID: c.opts.ClientID}, c.checkBinding(ctx, server.Issuer)
	case c.opts.ClientMetadataURL != "" && server.TakesMetadataURL:
		return registration{ID: c.opts.ClientMetadataURL}, nil
	case server.RegisterURL == "":
		return registration{}, fmt.Errorf("the authorization server %q does not let clients register themselves: register one there and configure its client ID", shorten(server.Issuer))
	}
	key := c.registrationKey(server.Issuer, redirectURL)
	known, _, err := read[registration](ctx, c.opts.Store, key)
	if err != nil {
		return registration{}, err
	}
	if known != nil && known.RedirectURL == redirectURL && containsAll(known.Scopes, scopes) {
		return *known, nil
	}
	r, ttl, err := c.register(ctx, server, redirectURL, scopes, firstSupported(server.AuthMethods, methodNone, methodBasic, methodPost))
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == "invalid_client_metadata" && len(server.AuthMethods) == 0 {
		// Most servers that list no method take a public client, but RFC 8414
		// promises only this one.
		r, ttl, err = c.register(ctx, server, redirectURL, scopes, methodBasic)
	}
	if err != nil {
		return r, fmt.Errorf("registering a client with the redirect URL %s: %w", redirectURL, err)
	}
	if ttl > 0 {
		_, err = replace(ctx, c.opts.Store, key, &r, ttl)
	}
	return r, err
}

// checkBinding keeps a configured client, and above all its secret, from an
// authorization server other than its own.
func (c *Client) checkBinding(ctx context.Context, issuer string) error {
	if c.opts.Issuer != "" {
		return nil // discovery accepts no other
	}
	bound, _, err := read[string](ctx, c.opts.Store, c.bindingKey())
	if bound != nil && !sameIssuer(*bound, issuer) {
		return fmt.Errorf("the client ID belongs to the authorization server %q, but the server now uses %q: configure that issuer if you trust it", shorten(*bound), shorten(issuer))
	}
	return err
}

// register follows RFC 7591, and also returns for how long the result can start
// new logins.
func (c *Client) register(ctx context.Context, server *serverMetadata, redirectURL string, scopes []string, method string) (registration, time.Duration, error) {
	ask := struct {
		Name          string   `json:"client_name"`
		Type          string   `json:"application_type"`
		RedirectURLs  []string `json:"redirect_uris"`
		Grants        []string `json:"grant_types"`
		ResponseTypes []string `json:"response_types"`
		Method        string   `json:"token_endpoint_auth_method"`
		Scope         string   `json:"scope,omitempty"`
	}{
		Name: c.opts.ClientName, Type: "web", RedirectURLs: []string{redirectURL}, Scope: strings.Join(scopes, " "),
		Grants: []string{"authorization_code"}, ResponseTypes: []string{"code"},
		Method: method,
	}
	if u, err := parseURL(redirectURL); err == nil && isLoopback(u) {
		ask.Type = "native"
	}
	if len(server.Grants) == 0 || slices.Contains(server.Grants, "refresh_token") {
		ask.Grants = append(ask.Grants, "refresh_token")
	}
	body, err := json.Marshal(ask)
	if err != nil {
		return registration{}, 0, err
	}
	status, body, err := c.fetch(ctx, http.MethodPost, server.RegisterURL, http.Header{"Content-Type": {"application/json"}}, bytes.NewReader(body))
	if err != nil {
		return registration{}, 0, err
	}
	var reply struct {
		ID          string  `json:"client_id"`
		Secret      string  `json:"client_secret"`
		Expires     float64 `json:"client_secret_expires_at"`
		Method      string  `json:"token_endpoint_auth_method"`
		Error       string  `json:"error"`
		Description string  `json:"error_description"`
	}
	_ = json.Unmarshal(body, &reply) // a member of the wrong type spoils only itself
	if status/100 != 2 || reply.Error != "" {
		return registration{}, 0, newError(status, reply.Error, reply.Description)
	}
	if reply.ID == "" {
		return registration{}, 0, errors.New("the reply has no client_id")
	}
	ttl := registrationTTL
	if left := reply.Expires - float64(time.Now().Unix()); reply.Expires > 0 && left < ttl.Seconds() {
		ttl = time.Duration(left)*time.Second - c.opts.LoginTimeout
	}
	return registration{ID: reply.ID, Secret: reply.Secret, Method: reply.Method, RedirectURL: redirectURL, Scopes: scopes}, ttl, nil
}

// forgetRegistration makes the next login register anew, because g's dynamic
// client seems to be unknown. Other users' grants keep their own copy of it.
func (c *Client) forgetRegistration(ctx context.Context, g *grant) {
	if !g.Client.dynamic() {
		return
	}
	key := c.registrationKey(g.Server.Issuer, g.Client.RedirectURL)
	discard(ctx, c.opts.Store, key, func(known *registration) bool { return known.ID == g.Client.ID })
}

// credentials returns how g's client authenticates, and its secret if that
// takes one.
func (c *Client) credentials(g *grant) (method, secret string) {
	secret = c.opts.ClientSecret
	if g.Client.dynamic() {
		secret = g.Client.Secret
	} else if c.opts.PrivateKey != nil {
		return methodJWT, ""
	}
	method = cmp.Or(g.Client.Method, firstSupported(g.Server.AuthMethods, methodBasic, methodPost, methodNone))
	if secret == "" || method == methodNone {
		return methodNone, ""
	}
	return method, secret
}

// firstSupported returns the first preference that is supported, or else the first.
func firstSupported(supported []string, preferences ...string) string {
	for _, p := range preferences {
		if slices.Contains(supported, p) {
			return p
		}
	}
	return preferences[0]
}
