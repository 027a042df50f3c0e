package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/mcp"
)

// Options configure a [Gateway]. With the zero value it lets every client in, as
// the operator, so serve that only on loopback or on stdio.
type Options struct {
	// URL is where clients reach the MCP endpoint, such as
	// "https://mcp.example.com/mcp". OIDC needs it, and so do login links. The
	// endpoint is served at its path, and always at "/mcp".
	URL string

	// OIDC, if set, takes the tokens of an OpenID provider. Each names a user.
	OIDC *OIDC
	// Identify, if set, says whose a request is, in place of the check of OIDC
	// tokens. It also gets the requests of a browser that follows a login link,
	// which it can tell by a cookie of yours. An error refuses the request with
	// 401, or with 503 if it matches [server.ErrUnavailable]. Its text goes nowhere.
	Identify func(*http.Request) (User, error)
	// Tokens are bearer tokens for HTTP clients that act as the operator: they share
	// one Session, under the Host's credentials and policy. [Gateway.Reload] replaces them.
	Tokens []string

	// Tools says how the tools are offered. The default is [AllTools].
	Tools ToolMode
	// Unprefixed serves the tools and prompts of the only upstream under their own
	// names. The default is their aliases, such as fs__read.
	Unprefixed bool
	// ApprovalForms puts a call that needs approval to the client's user, as a form
	// that shows its arguments. The gateway must then trust clients to ask a person.
	// By default the Host's Approver decides, and without one the call is refused.
	ApprovalForms bool

	// AllowedHosts and AllowedOrigins are as in [server.HTTPOptions].
	AllowedHosts, AllowedOrigins []string
	// StateKey is as in [server.Options]: replicas need the same one. The default
	// is a random key.
	StateKey []byte
	// Info is how the gateway introduces itself to clients. The default name is
	// "patchbay", and the default version is "0".
	Info mcp.Implementation

	Limits Limits
	// Logger gets what an operator should know, and clients should not. The default
	// is silent.
	Logger *slog.Logger
}

// A ToolMode is a way to offer tools to clients.
type ToolMode string

// The ways to offer tools. Each is under the policy of the user who asks.
const (
	// AllTools lists every tool.
	AllTools ToolMode = "all"
	// SearchTools lists search_tools, describe_tool and call_tool.
	SearchTools ToolMode = "search"
	// CodeTools lists run_code, which runs a script that calls the tools. The
	// program's main function must begin with codemode.Main().
	CodeTools ToolMode = "code"
)

// Limits bound what clients can cost. One [User] gets at most a quarter of
// Requests, Streams, Sessions and Parked.
type Limits struct {
	// Users bounds the open Sessions. The one that has been idle longest makes
	// room. The default is 2,048.
	Users int
	// Requests bounds those under way at once. The default is 1,024.
	Requests int
	// Streams bounds the long-lived HTTP streams. The default is 4,096.
	Streams int
	// Sessions bounds the protocol sessions of clients up to 2025-11-25. The one
	// that has been idle longest makes room. The default is 4,096.
	Sessions int
	// Parked bounds the calls that are kept in memory while their clients answer a
	// question. The default is 256.
	Parked int
	// Tasks bounds the tasks that are kept for one Session. The default is 256.
	Tasks int
	// MessageBytes bounds a message from or to a client. The default is 64 MiB.
	MessageBytes int
	// ResponseBytes is as in [server.HTTPLimits]. The default is twice
	// MessageBytes, and at least 128 MiB.
	ResponseBytes int

	// Idle is how long an unused protocol session is kept, and an unused user's
	// Session. The default is 30 minutes.
	Idle time.Duration
	// Input is the time for a client's answer. The default is 10 minutes.
	Input time.Duration
	// Start is the wait for slow upstreams, after which a Session is served without
	// them unless one is required. The default is 15 seconds.
	Start time.Duration
}

func (l Limits) withDefaults() (Limits, error) {
	if min(l.Users, l.Requests, l.Streams, l.Sessions, l.Parked, l.Tasks, l.MessageBytes, l.ResponseBytes) < 0 || min(l.Idle, l.Input, l.Start) < 0 {
		return l, errors.New("a limit is negative")
	}
	l.Users, l.Requests = cmp.Or(l.Users, 2048), cmp.Or(l.Requests, 1024)
	l.Parked, l.Tasks = cmp.Or(l.Parked, 256), cmp.Or(l.Tasks, 256)
	l.Idle, l.Input, l.Start = cmp.Or(l.Idle, 30*time.Minute), cmp.Or(l.Input, 10*time.Minute), cmp.Or(l.Start, 15*time.Second)
	return l, nil // the server core has the defaults of the rest
}

// complete checks the options, and fills in the defaults.
func (o *Options) complete() (err error) {
	o.Logger = contain.Logger(o.Logger)
	o.Info.Name, o.Info.Version = cmp.Or(o.Info.Name, "patchbay"), cmp.Or(o.Info.Version, "0")
	if o.Tools = cmp.Or(o.Tools, AllTools); o.Tools != AllTools && o.Tools != SearchTools && o.Tools != CodeTools {
		return fmt.Errorf("%q is no way to offer tools: there are all, search and code", o.Tools)
	}
	if o.URL == "" && o.OIDC != nil {
		return errors.New("OIDC needs the gateway's own URL, for clients to find the provider by")
	}
	if u, err := url.Parse(o.URL); o.URL != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" ||
		u.User != nil || u.RawQuery != "" || u.Fragment != "") {
		return errors.New("the gateway's URL is not of the form https://host/path")
	}
	o.Limits, err = o.Limits.withDefaults()
	return err
}

// hasUsers reports whether clients are told apart.
func (o *Options) hasUsers() bool { return o.OIDC != nil || o.Identify != nil }
