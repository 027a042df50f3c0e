package server

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/httpserver"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
)

// HTTPOptions configure [Server.Handler].
type HTTPOptions struct {
	// AllowedHosts are the names, with or without a port, under which the server
	// may be reached; "*" is any. Loopback names and the host of [Auth.Resource]
	// always may. While the list is empty, a listener that is not on loopback also
	// takes IP addresses, and with Auth any name.
	AllowedHosts []string
	// AllowedOrigins are the origins, such as "https://app.example", whose pages
	// may call the server, with CORS; "*" is any. The server's own origin always
	// may, and so may a loopback origin under a loopback name.
	AllowedOrigins []string

	// Auth, if set, requires a bearer token on every request.
	Auth *Auth

	Limits HTTPLimits
}

// HTTPLimits bound what HTTP clients can cost. A zero field takes its default. A body
// over [Limits.MessageBytes] gets status 413.
type HTTPLimits struct {
	// Requests bounds the requests under way. Further ones get 503 with Retry-After.
	// The default is 1,024.
	Requests int
	// Streams bounds the long-lived streams in the same way. The default is 4,096.
	Streams int
	// Sessions bounds the protocol sessions. The one that has been idle longest makes
	// room. The default is 4,096.
	Sessions int
	// ReplayBytes bounds the events that a protocol session keeps for a client that
	// resumes a stream. The default is 1 MiB.
	ReplayBytes int
	// SessionIdle is how long an unused protocol session is kept. The default is 30
	// minutes.
	SessionIdle time.Duration
	// Transfer is a client's time to send a body, to take each MiB of a response, and
	// to reconnect to a full server. The default is 30 seconds.
	Transfer time.Duration
	// ResponseBytes bounds the large responses that clients have yet to take, in all.
	// When it is reached, a client that has taken no MiB for a second is cut off.
	// The default is twice [Limits.MessageBytes], and at least 128 MiB.
	ResponseBytes int
}

// ErrUnavailable is what [Auth.Verify] returns, or wraps, when it cannot tell
// whether a token is valid. The client gets 503, and keeps its token.
var ErrUnavailable = httpserver.ErrUnavailable

// Auth makes a server an OAuth protected resource.
type Auth struct {
	// Verify says whom a token names. It must check that the token was issued for
	// this server and has not expired. An error refuses the request with 401; its
	// text is not passed on.
	Verify func(ctx context.Context, token string) (*Principal, error)

	// Resource is the endpoint's public URL, and Issuers are the authorization
	// servers of its tokens. With Resource set, a refusal leads clients to them.
	Resource string
	Issuers  []string

	// Scopes are those that a token needs, or else the request gets 403.
	Scopes []string
}

// Principal is whom a token names.
type Principal struct {
	// Subject identifies the user. Sessions, tasks and sealed state belong to it.
	// If it is empty they belong to the token itself.
	Subject string
	Scopes  []string
	// Value is for the handlers, such as the token's other claims.
	Value any
}

func (o HTTPOptions) core() httpserver.Config {
	cfg := httpserver.Config{AllowedHosts: o.AllowedHosts, AllowedOrigins: o.AllowedOrigins, Limits: httpserver.Limits(o.Limits)}
	if a := o.Auth; a != nil {
		cfg.Auth = &httpserver.Auth{Resource: a.Resource, Issuers: a.Issuers, Scopes: a.Scopes}
		if a.Verify != nil {
			cfg.Auth.Verify = (*a).verify
		}
	}
	return cfg
}

func (a Auth) verify(r *http.Request, token string) (servercore.Principal, error) {
	if token == "" {
		return servercore.Principal{}, errors.New("there is no token")
	}
	p, err := a.Verify(r.Context(), token)
	switch {
	case err != nil:
		return servercore.Principal{}, err
	case p == nil:
		return servercore.Principal{}, errors.New("the token names nobody")
	case slices.ContainsFunc(a.Scopes, func(scope string) bool { return !slices.Contains(p.Scopes, scope) }):
		return servercore.Principal{}, httpserver.ErrScope
	case p.Subject == "":
		digest := sha256.Sum256([]byte(token))
		return servercore.Principal{ID: "token:" + hex.EncodeToString(digest[:]), Value: p}, nil
	}
	return servercore.Principal{ID: "subject:" + p.Subject, Value: p}, nil
}
