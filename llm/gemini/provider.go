package gemini

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/patchbay/patchbay/internal/toolschema"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

const vendorURL = "https://generativelanguage.googleapis.com"

// Options configure a [Provider].
type Options struct {
	Model string // by default "gemini-flash-latest"
	// BaseURL is the service's origin, to which /v1beta/models/… is added. By
	// default it is GOOGLE_GEMINI_BASE_URL, or else Google's own.
	BaseURL string
	APIKey  string // by default GEMINI_API_KEY, or else GOOGLE_API_KEY

	// Effort is for requests that have none. By default it is left to the model.
	Effort llm.Effort

	Header     http.Header // added to every request
	HTTPClient *http.Client
	Logger     *slog.Logger // gets retries and tools that were left out; nil is silent

	Attempts       int           // at one request, 4 by default; 1 turns retries off
	MaxRetryWait   time.Duration // a service that asks for more fails the request at once; 1 minute by default
	IdleTimeout    time.Duration // of silence from the service; 5 minutes by default
	MaxAnswerBytes int           // on the wire; 64 MiB by default
}

// A Provider is one model at one service. It is safe for concurrent use.
type Provider struct {
	service *wire.Service
	effort  llm.Effort
}

// New returns a Provider. It makes no request.
func New(opts Options) (*Provider, error) {
	address := cmp.Or(opts.BaseURL, os.Getenv("GOOGLE_GEMINI_BASE_URL"), vendorURL)
	base, err := wire.ParseBase(address, "/openai", "/models", "/v1beta")
	if err != nil {
		return nil, fmt.Errorf("gemini: the base URL is %w", err)
	}
	key := cmp.Or(opts.APIKey, os.Getenv("GEMINI_API_KEY"), os.Getenv("GOOGLE_API_KEY"))
	if wire.IsBlank(key) && address == vendorURL && opts.HTTPClient == nil && len(opts.Header) == 0 {
		return nil, errors.New("gemini: no API key: set GEMINI_API_KEY")
	}
	p, model := &Provider{effort: opts.Effort}, cmp.Or(strings.TrimPrefix(opts.Model, "models/"), "gemini-flash-latest")
	p.service, err = wire.New(wire.Config{
		Vendor: "gemini", Model: model, Base: base, APIKey: key,
		Tools:  wire.ToolRules{Dialect: toolschema.Gemini, SchemaMember: "parameters", OmitEmpty: true, MaxTools: 128},
		Header: opts.Header, HTTPClient: opts.HTTPClient, Logger: opts.Logger,
		Attempts: opts.Attempts, MaxRetryWait: opts.MaxRetryWait, IdleTimeout: opts.IdleTimeout, MaxAnswerBytes: opts.MaxAnswerBytes,
	}, wire.Protocol{Attempt: p.attempt, Mend: mend, Known: knownQuirks(model), PerRequest: perRequest})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Model returns the model's name.
func (p *Provider) Model() string { return p.service.Model }

// String names the model and its service, and never the key.
func (p *Provider) String() string { return p.service.String() }

// GoString keeps the key out of %#v.
func (p *Provider) GoString() string { return "gemini.Provider(" + p.String() + ")" }

// Generate implements [llm.Provider]. A failure that the service reports is an
// [*llm.Error], and a stream that is cut is [llm.ErrIncomplete]. Failures that
// may pass are retried, but only until the model's first token.
func (p *Provider) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	return p.service.Generate(ctx, req, onDelta)
}

// attempt sends a request once, and reads the answer.
func (p *Provider) attempt(c *wire.Call) error {
	body, err := (&request{Call: c, effort: cmp.Or(c.Request.Effort, p.effort)}).body()
	if err != nil {
		return err
	}
	header := http.Header{}
	if key := c.Service.APIKey; key != "" {
		header.Set("X-Goog-Api-Key", key)
	}
	address := c.Service.URL("/v1beta/models/" + url.PathEscape(c.Service.Model) + ":streamGenerateContent?alt=sse")
	if err := c.HTTP.Post(address, header, body); err != nil {
		return err
	}
	return read(c)
}
