package auth

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/store"
)

const (
	defaultTimeout      = 30 * time.Second
	defaultLoginTimeout = 10 * time.Minute
)

// Options describes a user, a server and how this program identifies itself.
// Only Resource is required.
type Options struct {
	// Resource is the server's URL. Credentials go to its origin and nowhere else.
	Resource string
	// User keeps the credentials of several people apart in one Store.
	User string
	// Store keeps the credentials. The default is memory private to this Client.
	Store store.Store
	// HTTPClient carries the requests to the server and all OAuth traffic.
	// The default is [http.DefaultClient].
	HTTPClient *http.Client

	// Token is a static bearer token. With it no OAuth takes place.
	Token string

	// Browser takes a person through a login. Without it, a request that needs
	// one fails with ErrLoginRequired.
	Browser Browser
	// RedirectURL is where the authorization server sends the person back: an
	// HTTPS or loopback URL. BeginLogin needs it; Loopback can pick its own.
	RedirectURL string
	// Scopes are asked for besides those that the server demands, and in place
	// of those that it merely lists as supported.
	Scopes []string

	// ClientID names a client registered beforehand. Without it the Client uses
	// ClientMetadataURL where that is supported, and else registers itself.
	ClientID string
	// ClientSecret authenticates ClientID. It is never stored.
	ClientSecret string
	// PrivateKey authenticates ClientID or ClientMetadataURL with a signed JWT.
	// It is an RSA, ECDSA or Ed25519 key; see ParsePrivateKey. It is never stored.
	PrivateKey crypto.Signer
	// KeyID is the "kid" of that JWT, if the authorization server wants one.
	KeyID string
	// ClientMetadataURL is the HTTPS address of your client ID metadata document.
	ClientMetadataURL string
	// ClientName is shown to the person when the Client registers itself. The
	// default is "Patchbay".
	ClientName string
	// ClientCredentials makes the program act as itself, with no person and no
	// browser. It needs ClientID, and ClientSecret or PrivateKey.
	ClientCredentials bool
	// WorkloadToken makes the program act as itself, by a JWT that its platform gives
	// it, such as a Kubernetes service account's. It is asked each time an access token
	// is needed. Unless Issuer is set, the JWT goes only to an authorization server
	// whose issuer or token endpoint is its audience.
	WorkloadToken func(context.Context) (string, error)
	// Enterprise makes the program act as a user who has logged in at the company's
	// identity provider, with no browser. It needs ClientID or ClientMetadataURL.
	Enterprise *Enterprise
	// DPoP binds tokens to a key (RFC 9449), and refuses a token that is not bound.
	// By default that is done only for a server that takes no bearer tokens. A login
	// that was made without this option is not used with it.
	DPoP bool
	// Issuer is the only authorization server to deal with. Without it, ClientID
	// is bound to the first one that accepts it for this Resource.
	//
	// Some services list one address and call themselves by another in the
	// metadata there. That is refused, unless Issuer is the name in the metadata.
	Issuer string
	// AssumePKCE logs in with S256 at an authorization server whose metadata does
	// not mention PKCE. By default that is refused, since it might ignore the proof.
	AssumePKCE bool
	// ResourceIndicator is sent as the "resource" parameter of RFC 8707. The default
	// is the identifier in the server's metadata.
	ResourceIndicator string
	// OmitResource sends no such parameter, for an authorization server that refuses
	// it. Tokens are then not bound to this server, unless their scopes do that.
	OmitResource bool

	// AllowHTTP permits OAuth without TLS beyond loopback, for private networks.
	AllowHTTP bool
	// Timeout bounds each OAuth request. The default is 30 seconds.
	Timeout time.Duration
	// LoginTimeout bounds the time that a person has to log in. The default is
	// 10 minutes.
	LoginTimeout time.Duration
	// Logger gets the failures that no caller sees. It never gets a secret. The
	// default is silent.
	Logger *slog.Logger
}

// A Client holds one user's credentials for one server. It is safe for
// concurrent use and needs no closing. Clients that share a Store, in any
// process, share logins, and only one of them refreshes at a time.
type Client struct {
	opts     Options
	resource *url.URL // with scheme and host in lower case
	identity string   // a digest of who is talking to what, for store keys
	base     *http.Client
	oauth    *http.Client

	cache    atomic.Pointer[snapshot]
	renewals singleflight.Group

	resourceNonce, issuerNonce atomic.Pointer[string] // for DPoP proofs

	mu           sync.Mutex
	flight       *flight   // the login in progress
	failedLogin  error     // why the last login was of no use
	quietUntil   time.Time // no request opens the browser before then
	refreshAfter time.Time // no refresh ahead of a refusal before then
}

// New checks opts and returns a Client. It does no I/O.
func New(opts Options) (*Client, error) {
	resource, err := parseURL(opts.Resource)
	if err != nil {
		return nil, fmt.Errorf("auth: Resource: %w", err)
	}
	if err := opts.validate(); err != nil {
		return nil, fmt.Errorf("auth: %w", err)
	}
	if opts.Store == nil {
		opts.Store = store.NewMemory()
	}
	opts.Logger = contain.Logger(opts.Logger)
	if opts.Enterprise != nil {
		opts.Enterprise = new(*opts.Enterprise)
	}
	opts.Scopes = slices.Clone(opts.Scopes)
	opts.ClientName = cmp.Or(opts.ClientName, "Patchbay")
	opts.Timeout = cmp.Or(opts.Timeout, defaultTimeout)
	opts.LoginTimeout = cmp.Or(opts.LoginTimeout, defaultLoginTimeout)

	c := &Client{opts: opts, resource: resource, base: cmp.Or(opts.HTTPClient, http.DefaultClient)}
	c.identity = digest(opts.User, canonical(resource), resource.RawQuery, opts.ClientID, opts.way(), opts.Token)
	oauth := *c.base
	oauth.CheckRedirect = c.checkRedirect
	c.oauth = &oauth
	return c, nil
}

func (o *Options) validate() error {
	switch {
	case o.Token != "" && (o.ClientID != "" || o.ClientCredentials):
		return errors.New("a static Token excludes ClientID and ClientCredentials")
	case !headerSafe(o.Token):
		return errors.New("the Token has a space or a character that no header can carry")
	case o.ClientSecret != "" && o.PrivateKey != nil:
		return errors.New("ClientSecret and PrivateKey exclude each other")
	case o.ClientSecret != "" && o.ClientID == "":
		return errors.New("ClientSecret needs ClientID")
	case o.PrivateKey != nil && o.ClientID == "" && o.ClientMetadataURL == "":
		return errors.New("PrivateKey needs ClientID or ClientMetadataURL")
	case o.OmitResource && o.ResourceIndicator != "":
		return errors.New("OmitResource and ResourceIndicator exclude each other")
	case strings.ContainsAny(o.ResourceIndicator, "# \t\r\n"):
		return errors.New("ResourceIndicator must be a URI with no fragment")
	case o.Timeout < 0 || o.LoginTimeout < 0:
		return errors.New("a timeout is negative")
	}
	if err := o.validateUnattended(); err != nil {
		return err
	}
	if o.PrivateKey != nil {
		if _, err := signingMethod(o.PrivateKey, nil); err != nil {
			return err
		}
	}
	if o.ClientMetadataURL != "" {
		u, err := parseURL(o.ClientMetadataURL)
		if err != nil || u.Scheme != "https" || strings.Trim(u.Path, "/") == "" || u.User != nil ||
			strings.Contains(o.ClientMetadataURL, "#") || strings.Contains(u.Path+"/", "/./") || strings.Contains(u.Path+"/", "/../") {
			return errors.New("ClientMetadataURL must be an HTTPS URL with a path, and no user, fragment or dot segment")
		}
	}
	if o.RedirectURL != "" {
		return o.checkRedirectURL(o.RedirectURL)
	}
	return nil
}

// HTTPClient returns a client like [Options.HTTPClient] that adds the
// credentials to requests for the server's origin. Requests for other origins,
// and those that have an Authorization header, pass through untouched.
func (c *Client) HTTPClient() *http.Client {
	hc := *c.base
	hc.Transport = &transport{c: c, next: cmp.Or(hc.Transport, http.DefaultTransport)}
	return &hc
}

// Fingerprint identifies the credentials in use without revealing them, to keep
// cached results apart. It changes with a login or logout, not with a refresh,
// and never goes back to an earlier value. It does no I/O.
func (c *Client) Fingerprint() string {
	if s := c.cache.Load(); s != nil {
		return c.identity + s.era
	}
	return c.identity
}

// Logout forgets the user's tokens, and asks the authorization server to revoke
// them if it can. A failure to revoke is logged, not returned.
func (c *Client) Logout(ctx context.Context) error {
	g, err := c.load(ctx)
	if err != nil || g == nil {
		return err
	}
	for _, key := range []string{c.grantKey(g.Server.Issuer), c.key(kindCurrent), c.key(kindChallenge)} {
		if err := c.opts.Store.Delete(ctx, key, store.DeleteOptions{}); err != nil {
			return fmt.Errorf("auth: %w", err)
		}
	}
	c.remember(nil)
	if err := c.revoke(ctx, g); err != nil {
		c.warn(ctx, "the tokens are forgotten but not revoked", err)
	}
	return nil
}

func (c *Client) warn(ctx context.Context, msg string, err error) {
	c.opts.Logger.WarnContext(ctx, "auth: "+msg, "resource", canonical(c.resource), "error", err)
}
