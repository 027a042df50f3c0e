package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/httpserver"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/internal/quota"
)

// upkeepTimeout bounds a request that the gateway makes for itself.
const upkeepTimeout = 5 * time.Second

// A Gateway serves a Host's servers as one. It is safe for concurrent use, and
// must be closed.
type Gateway struct {
	*commons
	desks    *desks
	doorman  *doorman
	issuer   *issuer // nil without OIDC
	health   *health
	endpoint http.Handler
	path     string // of Options.URL, without a final slash

	reloading sync.Mutex
}

// commons is what all desks share. It never changes.
type commons struct {
	opts    Options
	host    *host.Host
	core    servercore.Config // without its handlers
	parked  *quota.Quota
	logins  *logins  // nil without users or a URL
	scripts *scripts // nil outside code mode
}

// New checks the options and returns a Gateway. It starts no server.
//
// The Gateway opens Sessions with handlers of its own, which put servers' questions
// to clients. A server's own handlers stay, and so do the Host's roots. Closing the
// Gateway leaves the Host open.
//
// A user is served only while their Session can open, so do not make a server
// [host.Server.Required] if each user has to log in to it.
func New(h *host.Host, opts Options) (*Gateway, error) {
	if err := opts.complete(); err != nil {
		return nil, err
	}
	if err := opts.suit(h.Options(), opts.Tokens); err != nil {
		return nil, err
	}
	g := &Gateway{commons: newCommons(h, opts), doorman: &doorman{identify: opts.Identify, log: opts.Logger}}
	front := servercore.New(g.core)
	err := front.Err()
	if err == nil && opts.Tools == CodeTools {
		g.scripts, err = newScripts(opts.Limits.Requests)
	}
	if err == nil && opts.OIDC != nil {
		g.issuer, err = newIssuer(*opts.OIDC, opts.Logger)
	}
	if err != nil {
		return nil, err
	}
	if g.issuer != nil && opts.Identify == nil {
		g.doorman.identify = g.issuer.identify
	}
	auth := g.auth()
	if err := auth.Validate(); err != nil {
		return nil, err
	}
	if g.desks, err = newDesks(g.commons); err != nil {
		return nil, err
	}
	g.doorman.admit = g.desks.admit
	g.doorman.setTokens(opts.Tokens)
	g.health = &health{desks: g.desks}
	g.route(front, auth)
	return g, nil
}

func newCommons(h *host.Host, opts Options) *commons {
	l, key := opts.Limits, opts.StateKey
	if key == nil {
		key = []byte(rand.Text() + rand.Text()) // one for all desks, since a user's may close between two rounds
	}
	return &commons{
		opts: opts, host: h,
		parked: quota.New("calls that wait for a client's answer", l.Parked, quota.Share(l.Parked)),
		core: servercore.Config{
			Info: opts.Info, StateKey: key, Logger: opts.Logger, Relay: true,
			Limits: servercore.Limits{MessageBytes: l.MessageBytes, InFlight: l.Requests, Input: l.Input, Tasks: l.Tasks},
		},
	}
}

// suit reports whether the options can be used with a config and tokens.
func (o *Options) suit(config host.Options, tokens []string) error {
	enabled := slices.DeleteFunc(slices.Clone(config.Servers), func(s host.Server) bool { return s.Disabled })
	switch {
	case o.Unprefixed && len(enabled) != 1:
		return fmt.Errorf("only a single server can go unprefixed, and there are %d", len(enabled))
	case slices.Contains(tokens, ""):
		return errors.New("a bearer token is empty")
	case len(config.UserPolicies) > 0 && !o.hasUsers():
		return errors.New("policies for users need a way to tell who a client is, such as OIDC")
	}
	return nil
}

// auth returns nil if every client gets in.
func (g *Gateway) auth() *httpserver.Auth {
	switch {
	case g.issuer != nil:
		return &httpserver.Auth{Verify: g.doorman.verify, Resource: g.opts.URL, Issuers: []string{g.issuer.Issuer}, Scopes: g.issuer.Scopes}
	case g.opts.hasUsers() || len(g.opts.Tokens) > 0:
		return &httpserver.Auth{Verify: g.doorman.verify}
	}
	return nil
}

// route sets up what ServeHTTP needs. Front serves nothing, but has the limits.
func (g *Gateway) route(front *servercore.Server, auth *httpserver.Auth) {
	o, hosts := &g.opts, g.opts.AllowedHosts
	if public, _ := url.Parse(o.URL); o.URL != "" { // it has been checked
		g.path = strings.TrimSuffix(public.Path, "/")
		if g.issuer == nil { // whose Resource is allowed anyway
			hosts = append(slices.Clip(hosts), public.Hostname())
		}
	}
	if o.URL != "" && o.hasUsers() {
		g.logins = &logins{
			base: strings.TrimSuffix(o.URL, "/") + "/login/", host: g.host, records: records{contain.Store(g.host.Store())}, issuer: g.issuer, log: o.Logger,
			user: g.doorman.user,
		}
	}
	g.endpoint = httpserver.New(front, httpserver.Config{
		AllowedHosts: hosts, AllowedOrigins: o.AllowedOrigins, Auth: auth, Route: g.desks.route,
		Limits: httpserver.Limits{
			Requests: o.Limits.Requests, Streams: o.Limits.Streams, Sessions: o.Limits.Sessions,
			SessionIdle: o.Limits.Idle, ResponseBytes: o.Limits.ResponseBytes,
		},
	})
}

// Start does what the first HTTP request would otherwise wait for: it discovers
// the OIDC provider, and connects the servers that belong to no one user. It fails
// if the provider or a required server does.
func (g *Gateway) Start(ctx context.Context) error {
	if g.issuer != nil {
		if _, err := g.issuer.provider(ctx); err != nil {
			return err
		}
	}
	_, err := g.health.session(ctx)
	return cmp.Or(err, ctx.Err())
}

// ServeHTTP serves these paths, and is best mounted at "/":
//
//	/mcp                                    the endpoint, for every revision
//	/mcp/login/…                            the pages behind login links
//	/.well-known/oauth-protected-resource…  with OIDC, the endpoint's metadata
//	/healthz                                a health check, which needs no token
//
// The path of [Options.URL] works in place of /mcp.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path
	page, isLogin := strings.CutPrefix(path, "/mcp/login/")
	if !isLogin && g.logins != nil {
		page, isLogin = strings.CutPrefix(path, g.path+"/login/")
	}
	switch {
	case path == "/mcp", g.opts.URL != "" && strings.TrimSuffix(path, "/") == g.path,
		r.Method != http.MethodPost && strings.HasPrefix(path, "/.well-known/oauth-protected-resource"):
		g.endpoint.ServeHTTP(w, r)
	case isLogin && g.logins != nil:
		g.logins.serve(w, r, page)
	case path == "/healthz":
		g.health.ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

// Reload gives the Host a new config, and replaces [Options.Tokens]. Call it in place
// of [host.Host.Apply], which would not bring the config's UserPolicies to the Gateway.
// The change holds at once, for open Sessions too, and new servers start in the
// background. An error says why nothing was changed.
//
// Set [host.Options.Drain] in config, or the calls under way at a server that is
// changed or removed are canceled. A Gateway that was made without tokens and users
// cannot be given tokens.
func (g *Gateway) Reload(config host.Options, tokens []string) error {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	err := errors.Join(g.opts.suit(config, tokens), newlyBroken(g.host.Options().Servers, config.Servers))
	if len(tokens) > 0 && g.auth() == nil {
		err = errors.Join(err, errors.New("a gateway that began without tokens cannot be given any"))
	}
	if err != nil {
		return err
	}
	// Apply waits for new servers only to report on them, and a revoked token must not wait.
	impatient, cancel := context.WithTimeout(context.Background(), 0)
	defer cancel()
	if err := g.host.Apply(impatient, config); err != nil && !errors.Is(err, host.ErrNotAllStarted) {
		return err
	}
	g.doorman.setTokens(tokens)
	g.desks.setRules(config.UserPolicies)
	g.health.renew()
	return nil
}

// newlyBroken reports the definitions that cannot work, such as for an unset
// variable, unless they could not before either. A Host would take them, and fail
// those servers alone.
func newlyBroken(before, after []host.Server) error {
	var errs []error
	for _, s := range after {
		known := slices.ContainsFunc(before, func(old host.Server) bool { return old.Name == s.Name && old.Err != nil })
		if s.Err != nil && !s.Disabled && !known {
			errs = append(errs, fmt.Errorf("server %q: %w", s.Name, s.Err))
		}
	}
	return errors.Join(errs...)
}

// Shutdown refuses new requests, ends the long-lived streams, and waits for the
// calls and tasks under way. When they are done or ctx ends, it closes the Gateway.
// Call it before [http.Server.Shutdown]: a call may need its client's answer to end.
func (g *Gateway) Shutdown(ctx context.Context) error {
	defer g.Close()
	return g.desks.drain(ctx)
}

// Close cancels what is under way, and returns when the Gateway's Sessions have
// closed. It may be called more than once, and its error is always nil.
func (g *Gateway) Close() error {
	g.desks.close()
	g.health.close()
	return nil
}
