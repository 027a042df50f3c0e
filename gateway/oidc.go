package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/patchbay/patchbay/internal/loopback"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/httpserver"
	"github.com/patchbay/patchbay/mcp"
)

// OIDC makes the gateway an OAuth resource server. Its clients bring access tokens
// that are JWTs, signed by an OpenID provider. Issuer and Audience are required.
type OIDC struct {
	// Issuer is the provider's URL, exactly as its tokens have it in "iss". It
	// needs HTTPS, except on loopback.
	Issuer string
	// Audience must be in a token's "aud".
	Audience string
	// Scopes are those that every token needs, and that clients are told to ask
	// for. The default is none.
	Scopes []string
	// UserClaim and GroupsClaim name the claims for [User.ID] and [User.Groups].
	// The defaults are "sub" and "groups". Scopes are read from "scope" or "scp".
	// With the UserClaim "email", a token whose "email_verified" is false is refused.
	UserClaim, GroupsClaim string

	// ClientID is the gateway's own registration at the provider. With it, the
	// gateway has a browser that follows a login link sign in, to see that it is the
	// user's. Its redirect URI is [Options.URL] + "/login/signed-in", and its ID
	// tokens must have the same UserClaim as access tokens do. The default is Audience.
	ClientID string
	// ClientSecret authenticates ClientID. The default is a public client.
	ClientSecret string

	// HTTPClient carries the requests to the provider. The default is
	// [http.DefaultClient].
	HTTPClient *http.Client
}

const (
	providerTimeout = 10 * time.Second
	// keysLife is the longest that a key is trusted after the provider has withdrawn it.
	keysLife = time.Hour
)

// signatures leaves out those with a shared secret, and "none".
var signatures = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
}

// An issuer is the gateway's side of an OpenID provider.
type issuer struct {
	OIDC
	log       *slog.Logger
	discovery *http.Client

	known       atomic.Pointer[provider]
	discovering singleflight.Group
}

// A provider is what discovery has found.
type provider struct {
	endpoint oauth2.Endpoint
	scopes   []string
	keys     *oidc.RemoteKeySet
	expiry   time.Time
}

func newIssuer(opts OIDC, log *slog.Logger) (*issuer, error) {
	u, err := url.Parse(opts.Issuer)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || !loopback.IsHost(u.Hostname())):
		return nil, fmt.Errorf("the OIDC issuer must be an HTTPS URL, or one on loopback, and %q is not", opts.Issuer)
	case opts.Audience == "":
		return nil, errors.New("OIDC needs an audience, or tokens for any other service would get in")
	}
	opts.UserClaim, opts.GroupsClaim = cmp.Or(opts.UserClaim, "sub"), cmp.Or(opts.GroupsClaim, "groups")
	opts.ClientID = cmp.Or(opts.ClientID, opts.Audience)
	client := *cmp.Or(opts.HTTPClient, http.DefaultClient)
	client.Timeout = cmp.Or(client.Timeout, providerTimeout)
	opts.HTTPClient = &client
	return &issuer{OIDC: opts, log: log, discovery: rationed(client, log)}, nil
}

// provider discovers the provider, and again once its keys are too old.
func (is *issuer) provider(ctx context.Context) (*provider, error) {
	if p := is.known.Load(); p != nil && time.Now().Before(p.expiry) {
		return p, nil
	}
	p, err, _ := is.discovering.Do("", func() (any, error) {
		found, err := oidc.NewProvider(oidc.ClientContext(context.WithoutCancel(ctx), is.discovery), is.Issuer)
		var metadata struct {
			Keys   string   `json:"jwks_uri"`
			Scopes []string `json:"scopes_supported"`
		}
		if err == nil {
			err = found.Claims(&metadata)
		}
		if err == nil && metadata.Keys == "" {
			err = errors.New("it names no jwks_uri")
		}
		if err != nil {
			return nil, fmt.Errorf("discovering the OIDC issuer %s: %w", is.Issuer, err)
		}
		keys := oidc.NewRemoteKeySet(oidc.ClientContext(context.Background(), rationed(*is.HTTPClient, is.log)), metadata.Keys)
		p := &provider{endpoint: found.Endpoint(), scopes: metadata.Scopes, keys: keys, expiry: time.Now().Add(keysLife)}
		is.known.Store(p)
		return p, nil
	})
	if err != nil {
		return nil, err
	}
	return p.(*provider), nil
}

// A keyCheck is the keys for one token. go-oidc reports its failures only as text,
// so it notes whether the keys could not be had.
type keyCheck struct {
	keys        oidc.KeySet
	unreachable bool
}

func (k *keyCheck) VerifySignature(ctx context.Context, jwt string) ([]byte, error) {
	payload, err := k.keys.VerifySignature(ctx, jwt)
	_, failed := errors.AsType[*url.Error](err)
	k.unreachable = failed && !errors.Is(err, errRationed)
	return payload, err
}

// claims checks the signature, issuer, audience and expiry of a token.
func (is *issuer) claims(ctx context.Context, token, audience string) (mcp.Fields, error) {
	p, err := is.provider(ctx)
	if err != nil {
		return nil, errors.Join(httpserver.ErrUnavailable, err)
	}
	check := &keyCheck{keys: p.keys}
	verified, err := oidc.NewVerifier(is.Issuer, check, &oidc.Config{ClientID: audience, SupportedSigningAlgs: signatures}).Verify(ctx, token)
	if check.unreachable {
		return nil, httpserver.ErrUnavailable
	} else if err != nil {
		return nil, err
	}
	var claims mcp.Fields
	return claims, verified.Claims(&claims)
}

// identify returns the user whom a request's access token names.
func (is *issuer) identify(r *http.Request) (User, error) {
	token := httpserver.Bearer(r)
	if token == "" {
		return User{}, errStranger
	}
	claims, err := is.claims(r.Context(), token, is.Audience)
	if err == nil && claims["cnf"] != nil {
		err = errors.New("it is bound to a key, and so is no bearer token")
	}
	var user User
	if err == nil {
		user, err = is.user(claims)
	}
	if err != nil {
		is.log.Debug("refused a token", "error", err)
		return User{}, err
	}
	if !hasAll(user.Scopes, is.Scopes) {
		return User{}, httpserver.ErrScope
	}
	return user, nil
}

// user returns whom the claims of a valid token name.
func (is *issuer) user(claims mcp.Fields) (User, error) {
	id := codec.Unquote(claims[is.UserClaim])
	if id == "" {
		return User{}, fmt.Errorf("it has no text in the claim %q, which names the user", is.UserClaim)
	}
	// Some providers let people enter any address, and say so only here.
	if is.UserClaim == "email" && strings.Trim(string(claims["email_verified"]), `"`) == "false" {
		return User{}, errors.New("the provider has not verified its email address")
	}
	scopes := append(texts(claims["scope"]), texts(claims["scp"])...)
	return User{ID: id, Groups: texts(claims[is.GroupsClaim]), Scopes: strings.Fields(strings.Join(scopes, " "))}, nil
}

// texts reads a claim that providers write as one string or as a list of them.
func texts(claim json.RawMessage) (all []string) {
	if codec.IsString(claim) {
		return []string{codec.Unquote(claim)}
	}
	for element := range codec.Elements(claim) {
		if codec.IsString(element) {
			all = append(all, codec.Unquote(element))
		}
	}
	return all
}
