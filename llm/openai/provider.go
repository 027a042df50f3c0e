package openai

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// An API is one of OpenAI's two wire formats.
type API string

// The APIs.
const (
	ChatCompletions API = "chat"
	Responses       API = "responses"
)

// Options configure a [Provider].
type Options struct {
	Preset  Preset
	Model   string // sent as it is; on Azure, the deployment's name
	BaseURL string // such as "http://localhost:8080/v1"; by default the preset's
	APIKey  string // by default from the preset's environment variable

	// API is by default Responses for the reasoning models of OpenAI and Azure,
	// and Chat Completions for all else.
	API API
	// APIVersion selects one of Azure's dated APIs in place of its v1 API.
	APIVersion string
	// ReasoningEffort, such as "low", is passed on to the model, unless the
	// request has an Effort of its own.
	ReasoningEffort string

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
	opts    Options
	service *wire.Service
}

// New returns a Provider. It makes no request.
func New(opts Options) (*Provider, error) {
	preset, ok := opts.Preset.lookup()
	if !ok {
		return nil, fmt.Errorf("openai: unknown preset %q", opts.Preset)
	}
	if opts.API != "" && opts.API != ChatCompletions && opts.API != Responses {
		return nil, fmt.Errorf("openai: unknown API %q", opts.API)
	}
	base, err := preset.baseURL(opts.BaseURL)
	if err != nil {
		return nil, err
	}
	opts.APIKey = strings.TrimSpace(cmp.Or(opts.APIKey, preset.key()))
	if opts.APIKey == "" && preset.host != "" && opts.BaseURL == "" && opts.HTTPClient == nil && len(opts.Header) == 0 {
		return nil, fmt.Errorf("openai: no API key for %s: set %s", preset.label, preset.keyVars[0])
	}
	// A server that holds a single model needs no name for it.
	if opts.Model = cmp.Or(opts.Model, preset.model); opts.Model == "" && opts.Preset != Compatible {
		return nil, fmt.Errorf("%w: %s has no default", ErrNoModel, preset.label)
	}
	if opts.Preset == Azure {
		opts.APIVersion = cmp.Or(opts.APIVersion, os.Getenv("OPENAI_API_VERSION"))
	}
	if opts.API == Responses && !opts.hasResponses() {
		return nil, fmt.Errorf("openai: Azure has no Responses API in version %s: use 2025-03-01-preview or later", opts.APIVersion)
	}

	p := &Provider{opts: opts}
	p.service, err = wire.New(wire.Config{
		Vendor: "openai", Model: opts.Model, Base: base, APIKey: opts.APIKey,
		Tools: wire.ToolRules{
			Dialect: preset.dialectFor(opts.Model, base), SchemaMember: "parameters",
			MaxTools: preset.maxTools, MaxDescription: preset.maxDescription,
		},
		Header: opts.Header, HTTPClient: opts.HTTPClient, Logger: opts.Logger,
		Attempts: opts.Attempts, MaxRetryWait: opts.MaxRetryWait, IdleTimeout: opts.IdleTimeout, MaxAnswerBytes: opts.MaxAnswerBytes,
	}, wire.Protocol{Attempt: p.attempt, Mend: p.mend, Known: p.knownQuirks(), PerRequest: perRequest})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// hasResponses is false for those of Azure's dated APIs that came before Responses.
func (o *Options) hasResponses() bool {
	return o.Preset != Azure || !strings.HasPrefix(o.APIVersion, "20") || o.APIVersion >= "2025-03-01"
}

// Model returns the model's name.
func (p *Provider) Model() string { return p.opts.Model }

// String names the model and its service, and never the key.
func (p *Provider) String() string { return p.service.String() }

// GoString keeps the key out of %#v.
func (p *Provider) GoString() string { return "openai.Provider(" + p.String() + ")" }

// Generate implements [llm.Provider]. A failure that the service reports is an
// [*llm.Error], and a stream that is cut is [llm.ErrIncomplete]. Failures that
// may pass are retried, but only until the model's first token.
func (p *Provider) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	return p.service.Generate(ctx, req, onDelta)
}
