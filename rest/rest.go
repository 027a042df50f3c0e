package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/patchbay/patchbay/server"
)

const defaultResponseBytes = 4 << 20

// An API describes an HTTP API and the tools that it offers.
type API struct {
	// URL is what each tool's path is appended to. Its query, if it has one, is
	// sent with every request.
	URL string
	// AuthHeader names the header that carries [Options.Token], as it is. The
	// default is Authorization, where the token follows "Bearer ".
	AuthHeader string
	// ResponseBytes bounds the body of a response, once it is decompressed. The
	// default is 4 MiB.
	ResponseBytes int
	// Instructions tell a model how to use the tools.
	Instructions string

	Tools []Tool
}

// A Tool is one operation of an API.
//
// Arguments that Path, Query and Body do not name go into a JSON object in the
// body of a POST, PUT or PATCH, and into the query of any other method.
type Tool struct {
	Name, Title, Description string

	// Method is GET, HEAD, OPTIONS, POST, PUT, PATCH or DELETE, in any case.
	Method string
	// Path is a template such as "/users/{id}/orders", and may end in a fixed
	// query. Each variable is a property of the input schema, and is required.
	Path string
	// Query names arguments that go into the query whatever the method.
	Query []string
	// Body names an argument that is the whole body. The rest go into the query.
	Body string

	// InputSchema is the JSON Schema of the arguments. One that it does not
	// declare is refused, unless it has "additionalProperties" or
	// "unevaluatedProperties" to say otherwise. Without it the tool takes none.
	InputSchema json.RawMessage

	// Mutating says whether a call may change anything. Nil counts as true
	// whatever the method, since some APIs act on a GET.
	Mutating *bool
}

// Options say how to reach an API. The zero value works.
type Options struct {
	// Token goes into [API.AuthHeader], unless Header has that already.
	Token string
	// Header is sent with every request.
	Header http.Header
	// HTTPClient carries the requests. Its cookie jar and its rule for redirects
	// are not used. The default is [http.DefaultClient].
	HTTPClient *http.Client
	// Logger is as in [server.Options].
	Logger *slog.Logger
}

// Validate reports all that is wrong with the description. It does no I/O.
func (a API) Validate() error {
	srv, err := New(a, nil)
	if err != nil {
		return err
	}
	return srv.Close()
}

// New returns a server with the tools of api. It does no I/O. opts may be nil.
//
// A status of 2xx is a result, and most others are a tool error. A request that
// got no usable reply is a protocol error, for which a Patchbay client reports
// MayHaveRun unless the request is known never to have left.
func New(api API, opts *Options) (*server.Server, error) {
	opts = cmp.Or(opts, &Options{})
	base, err := url.Parse(api.URL)
	switch { // the URL is not quoted: it may hold a secret
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("rest: the URL is not of the form http://host/… or https://host/…")
	case base.User != nil || base.Fragment != "":
		return nil, errors.New("rest: the URL cannot have a user or a fragment; give credentials as a token or a header")
	case api.ResponseBytes < 0:
		return nil, errors.New("rest: the limit on response bytes is negative")
	case len(api.Tools) == 0:
		return nil, errors.New("rest: no tool is declared")
	}
	header, err := requestHeader(api.AuthHeader, opts)
	if err != nil {
		return nil, fmt.Errorf("rest: %w", err)
	}
	up := &upstream{
		client: *cmp.Or(opts.HTTPClient, http.DefaultClient),
		header: header,
		limit:  int64(cmp.Or(api.ResponseBytes, defaultResponseBytes)),
		hideIn: func(h http.Header) *strings.Replacer { return newRedactor(h, api.AuthHeader, base.Query()) },
	}
	up.hide = up.hideIn(header)
	up.client.Jar = nil // it would carry one user's cookies to the next
	up.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	srv := server.New(server.Options{Name: "rest", Instructions: api.Instructions, Logger: opts.Logger})
	var errs []error
	seen := map[string]bool{}
	for _, tool := range api.Tools {
		op, err := newOperation(base, tool)
		switch {
		case seen[tool.Name]:
			err = fmt.Errorf("tool %q is declared twice", tool.Name)
		case err != nil:
			err = fmt.Errorf("tool %q: %w", tool.Name, err)
		default:
			err = srv.AddRawTool(op.tool, up.handler(op), nil)
		}
		seen[tool.Name] = true
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		srv.Close()
		return nil, fmt.Errorf("rest: %w", err)
	}
	return srv, nil
}
