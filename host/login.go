package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/session"
)

// Auth says how to get a token for a server. The fields mean what they do in
// [auth.Options].
type Auth struct {
	Token string // static; with it there is no OAuth

	RedirectURL       string
	Scopes            []string
	Issuer            string
	ClientID          string
	ClientSecret      string
	ClientMetadataURL string
	ClientName        string // the default is the name in Options.Info
	ClientCredentials bool
	PrivateKeyFile    string // PEM
	KeyID             string
	AllowHTTP         bool
	AssumePKCE        bool
	ResourceIndicator string
	OmitResource      bool
	DPoP              bool

	// WorkloadTokenFile holds the JWT of [auth.Options.WorkloadToken]. It is read each
	// time, since platforms replace it.
	WorkloadTokenFile string

	// IdentityProvider turns on enterprise-managed authorization. It and the client
	// there are as in [auth.Enterprise]. The ID token is the user's
	// [Credentials.IDToken], or else is read from IDTokenFile each time.
	IdentityProvider, IdentityClientID, IdentityClientSecret string
	IDTokenFile                                              string
}

// tokenFile returns a function that reads a token from path, or nil without a path.
func tokenFile(path string) func(context.Context) (string, error) {
	if path == "" {
		return nil
	}
	return func(context.Context) (string, error) {
		data, err := os.ReadFile(path)
		if err == nil {
			data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
		}
		return strings.TrimSpace(string(data)), err
	}
}

func (h *Host) newAuth(s Server, user string, own Credentials, browser auth.Browser) (*auth.Client, error) {
	a := s.Auth
	opts := auth.Options{
		Resource: s.URL, User: user, Store: contain.Store(h.opts.Store), HTTPClient: cmp.Or(s.HTTPClient, h.opts.HTTPClient),
		Token: a.Token, Browser: browser, RedirectURL: a.RedirectURL, Scopes: a.Scopes, Issuer: a.Issuer,
		ClientID: a.ClientID, ClientSecret: a.ClientSecret, ClientMetadataURL: a.ClientMetadataURL,
		ClientName: cmp.Or(a.ClientName, h.opts.Info.Name), ClientCredentials: a.ClientCredentials,
		KeyID: a.KeyID, AllowHTTP: a.AllowHTTP, LoginTimeout: s.Limits.Person, Logger: h.opts.Logger,
		AssumePKCE: a.AssumePKCE, ResourceIndicator: a.ResourceIndicator, OmitResource: a.OmitResource,
		DPoP: a.DPoP, WorkloadToken: tokenFile(a.WorkloadTokenFile),
	}
	if a.IdentityProvider != "" || a.IDTokenFile != "" {
		opts.Enterprise = &auth.Enterprise{Issuer: a.IdentityProvider, ClientID: a.IdentityClientID, ClientSecret: a.IdentityClientSecret, IDToken: own.IDToken}
		if own.IDToken == nil {
			opts.Enterprise.IDToken = tokenFile(a.IDTokenFile)
		}
	}
	if a.PrivateKeyFile != "" {
		pem, err := os.ReadFile(a.PrivateKeyFile)
		if err == nil {
			opts.PrivateKey, err = auth.ParsePrivateKey(pem)
		}
		if err != nil {
			return nil, fmt.Errorf("private key %s: %w", a.PrivateKeyFile, err)
		}
	}
	return auth.New(opts)
}

// Login takes a user through the login at a server, and reconnects that server
// in the user's open Sessions. browser may be nil if the Host has one. A shared
// server is logged in to as the user "".
func (h *Host) Login(ctx context.Context, user, server string, browser auth.Browser) error {
	if browser == nil {
		browser = h.opts.Browser
	}
	return h.changeLogin(ctx, user, server, browser, func(c *auth.Client) error { return c.Login(ctx) })
}

// BeginLogin returns the URL to send a user's browser to, for a web application
// that serves the server's Auth.RedirectURL itself.
func (h *Host) BeginLogin(ctx context.Context, user, server string) (string, error) {
	return h.BeginLoginAt(ctx, user, server, "")
}

// BeginLoginAt is [Host.BeginLogin] for a redirect URL that is the application's
// to choose. Unless it is empty, it replaces the server's Auth.RedirectURL.
func (h *Host) BeginLoginAt(ctx context.Context, user, server, redirectURL string) (string, error) {
	c, err := h.authFor(user, server, redirectURL, nil)
	if err != nil {
		return "", err
	}
	return c.BeginLogin(ctx)
}

// FinishLogin takes the query of the request that came to the redirect URL, on
// any replica with the same Store, and then does as [Host.Login]. Take user from
// your own cookie, never from that request's URL.
func (h *Host) FinishLogin(ctx context.Context, user, server string, query url.Values) error {
	return h.changeLogin(ctx, user, server, nil, func(c *auth.Client) error { return c.FinishLogin(ctx, query) })
}

// Logout forgets a user's tokens for a server, and drops the connections that
// were made with them.
func (h *Host) Logout(ctx context.Context, user, server string) error {
	return h.changeLogin(ctx, user, server, nil, func(c *auth.Client) error { return c.Logout(ctx) })
}

func (h *Host) changeLogin(ctx context.Context, user, server string, browser auth.Browser, change func(*auth.Client) error) error {
	c, err := h.authFor(user, server, "", browser)
	if err != nil {
		return err
	}
	if err := change(c); err != nil {
		return fmt.Errorf("server %q: %w", server, err)
	}
	// The connections are made anew, not restarted, so that they keep nothing of the
	// last identity: tokens, cached results or subscriptions. How they fare is in
	// each Session's status.
	if e := h.config.Load().find(server); e != nil && e.Shared {
		return h.reshare(ctx, server)
	}
	var waits []wait
	for _, u := range h.openSessions() {
		if u.opts.User == user {
			wait, _ := u.sync(server)
			waits = append(waits, wait)
		}
	}
	for _, wait := range waits {
		_ = wait(ctx)
	}
	return nil
}

func (h *Host) authFor(user, server, redirectURL string, browser auth.Browser) (*auth.Client, error) {
	e := h.config.Load().find(server)
	if e == nil {
		for _, u := range h.openSessions() {
			if i := slices.IndexFunc(u.own, func(e *entry) bool { return e.Name == server }); i >= 0 && u.opts.User == user {
				e = u.own[i]
			}
		}
	}
	var err error
	switch {
	case h.ctx.Err() != nil:
		return nil, errClosed
	case e == nil:
		return nil, fmt.Errorf("%w %q", session.ErrUnknownServer, server)
	case e.Err != nil:
		err = e.Err
	case e.URL == "":
		err = errors.New("only a server with a URL has a login")
	case e.Shared && user != "":
		err = errors.New("it is shared, so its login is the host's and no one user's")
	}
	if err != nil {
		return nil, fmt.Errorf("server %q: %w", server, err)
	}
	s := e.Server
	s.Auth.RedirectURL = cmp.Or(redirectURL, s.Auth.RedirectURL)
	return h.newAuth(s, user, Credentials{}, browser)
}
