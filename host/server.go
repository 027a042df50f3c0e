package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"reflect"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/backoff"
	"github.com/patchbay/patchbay/rest"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/session"
)

// A Server defines one MCP server. It needs a Name, and exactly one of Command,
// URL, InProcess and REST.
type Server struct {
	// Name qualifies the server's tools. It is any text without a colon.
	Name string

	// Command is a program to run, which speaks on its standard streams.
	Command string
	Args    []string
	// Env is added to a safe base of variables, or with InheritEnv to all of the
	// host's, its API keys included.
	Env        map[string]string
	InheritEnv bool
	Dir        string

	// URL is the address of a server that speaks HTTP.
	URL string
	// Transport says which HTTP transport. The default detects it.
	Transport client.Transport
	// Header is sent with every request to the server.
	Header http.Header
	// Auth says how to get a token. The zero Auth does OAuth if the server asks.
	Auth Auth
	// HTTPClient replaces the Host's for this server.
	HTTPClient *http.Client

	// InProcess is a server in this program, such as a *server.Server.
	InProcess client.StreamServer

	// REST is an HTTP API whose operations are served as tools. Header,
	// Auth.Token and HTTPClient apply to its requests. It is always trusted: what
	// its tools say of themselves is your own word.
	REST *rest.API

	// Disabled leaves the server out of every Session.
	Disabled bool
	// Required makes [Host.Connect] fail if this server does.
	Required bool
	// Shared gives all Sessions one process or connection, under the Host's
	// credentials. Otherwise each Session has its own. See [session.Shared].
	Shared bool
	// Trusted makes the server's read-only and idempotent hints count.
	Trusted bool
	// Policy applies to this server's tools, on top of the Host's.
	Policy session.Policy
	// Handlers replaces a Session's handlers for this server, field by field.
	Handlers client.Handlers
	// Roots, unless it is nil, are the directories that this server is told of, if
	// its Handlers has no Roots.
	Roots []string

	// Protocol pins a revision. The default detects it.
	Protocol string
	// Limits bounds each connection. Its InFlight is the concurrency limit.
	Limits client.Limits
	// Rate bounds how fast each connection is sent tool calls.
	Rate session.Rate
	// Supervision says when the server is started, restarted and stopped.
	Supervision session.Supervision

	// Err, if set, is what is wrong with this definition. The server shows as
	// failed with it, and the others are not affected.
	Err error
}

// validate reports what is wrong with a definition that does not say so itself.
func (s *Server) validate() error {
	if err := (session.Server{Name: s.Name, Policy: s.Policy, Rate: s.Rate, Supervision: s.Supervision, Err: s.Err}).Validate(); err != nil || s.Err != nil {
		return err
	}
	ways := 0
	for _, set := range []bool{s.Command != "", s.URL != "", s.InProcess != nil, s.REST != nil} {
		if set {
			ways++
		}
	}
	if ways != 1 {
		return fmt.Errorf("server %q: it needs exactly one of a command, a URL, an in-process server and a REST API", s.Name)
	}
	if v := reflect.ValueOf(s.InProcess); v.Kind() == reflect.Pointer && v.IsNil() {
		return fmt.Errorf("server %q: its in-process server is a nil pointer", s.Name)
	}
	if s.REST != nil {
		return s.validateREST()
	}
	if s.URL != "" {
		// The URL is not quoted: it may hold a secret.
		if u, err := url.Parse(s.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return fmt.Errorf("server %q: its URL is not of the form http://host/… or https://host/…", s.Name)
		}
	}
	return nil
}

// enabled validates definitions and returns those that are not disabled, with
// the defaults of opts filled in.
func enabled(servers []Server, opts *Options) ([]Server, error) {
	var errs []error
	var out []Server
	seen := map[string]bool{}
	for _, s := range servers {
		if s.Disabled {
			continue
		}
		if seen[s.Name] {
			errs = append(errs, fmt.Errorf("server %q is defined twice", s.Name))
		}
		seen[s.Name] = true
		s.Limits, s.Supervision = fill(s.Limits, opts.Limits), fill(s.Supervision, opts.Supervision)
		if s.REST != nil {
			// Its tools are at hand, and a remembered catalogue could be out of date.
			s.Trusted, s.Supervision.Lazy = true, false
		}
		if set, err := roots.New(s.Roots...); err != nil {
			errs = append(errs, fmt.Errorf("server %q: %w", s.Name, err))
		} else if s.Roots != nil && s.Handlers.Roots.List == nil {
			s.Handlers.Roots = set.Handler()
		}
		errs = append(errs, s.validate())
		out = append(out, s)
	}
	return out, errors.Join(errs...)
}

// fill returns a struct with its zero fields taken from defaults. Reflection
// keeps it right as the structs of settings gain fields.
func fill[T any](own, defaults T) T {
	to, from := reflect.ValueOf(&own).Elem(), reflect.ValueOf(defaults)
	for i := range to.NumField() {
		if to.Field(i).IsZero() {
			to.Field(i).Set(from.Field(i))
		}
	}
	return own
}

// same reports whether two definitions differ in nothing but their handlers,
// which cannot be compared.
func same(a, b Server) bool {
	// Live objects count by identity: looking inside would race with their use.
	x, y := reflect.ValueOf(a.InProcess), reflect.ValueOf(b.InProcess)
	if x.IsValid() && !x.Comparable() || !x.Equal(y) || a.HTTPClient != b.HTTPClient || fmt.Sprint(a.Err) != fmt.Sprint(b.Err) {
		return false
	}
	b.InProcess, b.HTTPClient, b.Err, b.Handlers = nil, nil, nil, client.Handlers{}
	a.InProcess, a.HTTPClient, a.Err, a.Handlers = nil, nil, nil, client.Handlers{}
	return reflect.DeepEqual(a, b)
}

// canonical copies a header that may have been written as a literal, with its names
// in any case.
func canonical(header http.Header) http.Header {
	out := http.Header{}
	for name, values := range header {
		for _, value := range values {
			out.Add(name, value)
		}
	}
	return out
}

// define turns a definition into one user's connection to it.
func (h *Host) define(e *entry, user *SessionOptions) session.Server {
	s := e.withCredentials(user.Credentials[e.Name])
	secrets := newVault(user.Credentials[e.Name].Fetch, &s)
	def := session.Server{
		Name: s.Name, Required: s.Required, Trusted: s.Trusted, Policy: s.Policy, Handlers: s.Handlers,
		Protocol: s.Protocol, Limits: s.Limits, Rate: s.Rate, Supervision: s.Supervision, Err: s.Err,
		Endpoint: client.Endpoint{
			Command: s.Command, Args: s.Args, Env: s.Env, InheritEnv: s.InheritEnv, Dir: s.Dir,
			URL: s.URL, Transport: s.Transport, InProcess: s.InProcess,
		},
	}
	after := e.after
	def.Prepare = func(ctx context.Context, endpoint *client.Endpoint) error {
		if after != nil && !backoff.Sleep(ctx, math.MaxInt64, after) {
			return context.Cause(ctx)
		}
		return secrets.prepare(ctx, endpoint)
	}
	if s.REST != nil && s.Err == nil {
		s.HTTPClient = secrets.sign(cmp.Or(s.HTTPClient, h.opts.HTTPClient))
		def.Endpoint, def.Err = h.restEndpoint(s)
	}
	if s.URL == "" || s.Err != nil {
		return def
	}
	def.Endpoint.Header = canonical(s.Header)
	if secrets != nil && s.Auth.Token == "" { // they take the place of OAuth
		def.Endpoint.HTTPClient = secrets.sign(cmp.Or(s.HTTPClient, h.opts.HTTPClient))
		return def
	}
	browser := user.Browser
	if browser == nil {
		browser = h.opts.Browser
	}
	if browser != nil {
		// A retry by the clock would open a browser that nobody asked for.
		def.Supervision.Cooldown = cmp.Or(def.Supervision.Cooldown, -1)
	}
	credentials, err := h.newAuth(s, user.User, user.Credentials[s.Name], browser)
	if def.Err = err; err == nil {
		def.Endpoint.HTTPClient, def.Fingerprint = secrets.sign(credentials.HTTPClient()), credentials.Fingerprint
	}
	return def
}
