package anthropic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/patchbay/patchbay/internal/toolschema"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

const vendorURL = "https://api.anthropic.com"

// Options configure a [Provider].
type Options struct {
	Model string // by default "claude-sonnet-5-5"
	// BaseURL is the service's origin, to which /v1/messages is added. By default
	// it is ANTHROPIC_BASE_URL, or else Anthropic's own.
	BaseURL string
	APIKey  string // by default ANTHROPIC_API_KEY

	// Effort is for requests that have none. By default it is left to the model.
	Effort llm.Effort
	// NoCache leaves out the marks for the prompt cache. Writing to the cache
	// costs extra, which does not pay for a prompt that is sent only once.
	NoCache bool

	Header     http.Header // added to every request, such as anthropic-beta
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
	noCache bool
}

// New returns a Provider. It makes no request.
func New(opts Options) (*Provider, error) {
	address := cmp.Or(opts.BaseURL, os.Getenv("ANTHROPIC_BASE_URL"), vendorURL)
	base, err := wire.ParseBase(address, "/v1/messages", "/v1")
	if err != nil {
		return nil, fmt.Errorf("anthropic: the base URL is %w", err)
	}
	key := cmp.Or(opts.APIKey, os.Getenv("ANTHROPIC_API_KEY"))
	if wire.IsBlank(key) && address == vendorURL && opts.HTTPClient == nil && len(opts.Header) == 0 {
		return nil, errors.New("anthropic: no API key: set ANTHROPIC_API_KEY")
	}
	p, model := &Provider{effort: opts.Effort, noCache: opts.NoCache}, cmp.Or(opts.Model, "claude-sonnet-5-5")
	p.service, err = wire.New(wire.Config{
		Vendor: "anthropic", Model: model, Base: base, APIKey: key,
		Tools:  wire.ToolRules{Dialect: toolschema.Anthropic, SchemaMember: "input_schema"},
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
func (p *Provider) GoString() string { return "anthropic.Provider(" + p.String() + ")" }

// Generate implements [llm.Provider]. A failure that the service reports is an
// [*llm.Error], and a stream that is cut is [llm.ErrIncomplete]. Failures that
// may pass are retried, but only until the model's first token.
//
// The API needs a limit on the answer, so a request without MaxTokens gets 32,000.
func (p *Provider) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	return p.service.Generate(ctx, req, onDelta)
}

// attempt sends a request once, and reads the answer.
func (p *Provider) attempt(c *wire.Call) error {
	body, err := (&request{Call: c, effort: cmp.Or(c.Request.Effort, p.effort), cache: !p.noCache}).body()
	if err != nil {
		return err
	}
	header := http.Header{"Anthropic-Version": {"2023-06-01"}}
	if key := c.Service.APIKey; key != "" {
		header.Set("X-Api-Key", key)
	}
	if err := c.HTTP.Post(c.Service.URL("/v1/messages"), header, body); err != nil {
		return err
	}
	return read(c)
}
