// Package openai is an [llm.Provider] for OpenAI and the services that speak
// its APIs: Azure, Anthropic, Gemini, OpenRouter, Ollama, llama.cpp, vLLM and
// others. It uses Chat Completions or Responses, always streaming.
//
// [New] takes a [Preset]; [FromEnv] picks one from a model's name, a base URL
// and the usual environment variables.
package openai

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/patchbay/patchbay/llm"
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
	// ReasoningEffort, such as "low", is passed on to the model.
	ReasoningEffort string

	Header     http.Header // added to every request
	HTTPClient *http.Client
	Logger     *slog.Logger // gets retries and tools that were left out; nil is silent

	// The limits. Zero means the default in docs/limits.md.
	Attempts       int           // at one request; 1 turns retries off
	MaxRetryWait   time.Duration // a longer Retry-After fails the request at once
	IdleTimeout    time.Duration // of silence from the service
	MaxAnswerBytes int           // on the wire
}

// A Provider is one model at one service. It is safe for concurrent use.
type Provider struct {
	opts   Options
	preset preset
	base   *url.URL
	tools  toolCache
	quirks atomic.Uint32 // what the service has turned out to need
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
	if opts.Attempts < 0 || opts.MaxRetryWait < 0 || opts.IdleTimeout < 0 || opts.MaxAnswerBytes < 0 {
		return nil, errors.New("openai: a limit is negative")
	}
	base, err := preset.baseURL(opts.BaseURL)
	if err != nil {
		return nil, err
	}
	opts.APIKey = strings.TrimSpace(cmp.Or(opts.APIKey, preset.key()))
	if opts.APIKey == "" && preset.host != "" && opts.BaseURL == "" && opts.HTTPClient == nil && len(opts.Header) == 0 {
		return nil, fmt.Errorf("openai: no API key for %s: set %s", preset.label, preset.keyVars[0])
	}
	if strings.ContainsFunc(opts.APIKey, unicode.IsControl) {
		return nil, errors.New("openai: the API key holds a control character")
	}
	// A server that holds a single model needs no name for it.
	if opts.Model = cmp.Or(opts.Model, preset.model); opts.Model == "" && opts.Preset != Compatible {
		return nil, fmt.Errorf("%w: %s has no default", ErrNoModel, preset.label)
	}
	if opts.Preset == Azure {
		opts.APIVersion = cmp.Or(opts.APIVersion, os.Getenv("OPENAI_API_VERSION"))
	}
	opts.Header = opts.Header.Clone()
	opts.HTTPClient = withinOrigin(opts.HTTPClient)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.Attempts = cmp.Or(opts.Attempts, 4)
	opts.MaxRetryWait = cmp.Or(opts.MaxRetryWait, time.Minute)
	opts.IdleTimeout = cmp.Or(opts.IdleTimeout, 5*time.Minute)
	opts.MaxAnswerBytes = cmp.Or(opts.MaxAnswerBytes, 64<<20)

	p := &Provider{opts: opts, preset: preset, base: base}
	p.tools.dialect, p.tools.maxDescription = preset.dialectFor(opts.Model), preset.maxDescription
	p.quirks.Store(uint32(p.knownQuirks()))
	return p, nil
}

// Model returns the model's name.
func (p *Provider) Model() string { return p.opts.Model }

// String names the model and its service, and never the key.
func (p *Provider) String() string {
	return cmp.Or(p.opts.Model, "the model") + " at " + p.base.Host
}

// GoString keeps the key out of %#v.
func (p *Provider) GoString() string { return "openai.Provider(" + p.String() + ")" }

// Generate implements [llm.Provider]. A failure that the service reports is an
// [*llm.Error], and a stream that is cut is [llm.ErrIncomplete]. Failures that
// may pass are retried, but only until the model's first token.
func (p *Provider) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	resp, err := p.retry(ctx, req, onDelta)
	if err != nil {
		return nil, p.redactError(fmt.Errorf("%s: %w", p, err))
	}
	return resp, nil
}

// attempt sends req once, and collects what comes back in out.
func (p *Provider) attempt(ctx context.Context, req *llm.Request, q quirks, out *answer) (*llm.Response, error) {
	api := ChatCompletions
	fitsChatOnly := hasAudio(req.Messages) || req.MaxTokens > 0 && req.MaxTokens < minOutputTokens && len(req.Tools) == 0
	if q.has(useResponses) && (p.opts.API == Responses || !fitsChatOnly) {
		api = Responses
	}
	c := &call{Provider: p, req: req, quirks: q, api: api, out: out}
	if err := c.prepare(); err != nil {
		return nil, err
	}
	x := newExchange(ctx, p)
	defer x.close()
	send := c.chat
	if api == Responses {
		send = c.responses
	}
	if err := send(x); err != nil && !errors.Is(err, errStopSequence) {
		return nil, x.explain(err)
	}
	return c.response(), nil
}

// client returns a go-openai client whose one request goes through x.
func (p *Provider) client(x *exchange) *goopenai.Client {
	config := goopenai.DefaultConfig(p.opts.APIKey)
	config.BaseURL = p.base.Scheme + "://" + p.base.Host + p.base.EscapedPath()
	switch {
	case p.opts.Preset != Azure:
		// Anthropic's endpoint takes a bearer token like any other, and the
		// library's configuration for it would send no key at all.
	case p.opts.APIVersion != "":
		config.APIType, config.APIVersion = goopenai.APITypeAzure, p.opts.APIVersion
		config.AzureModelMapperFunc = func(string) string { return url.PathEscape(p.opts.Model) }
	default:
		// This type sends Azure's key header and leaves the path alone.
		config.APIType = goopenai.APITypeCloudflareAzure
		config.BaseURL += "/openai/v1"
	}
	config.HTTPClient = x
	return goopenai.NewClientWithConfig(config)
}

// identity marks reasoning, which only the same model can read again.
func (p *Provider) identity(api API) string {
	service := sha256.Sum256([]byte(p.base.Host + p.base.Path))
	return fmt.Sprintf("%s/%s@%x", api, p.opts.Model, service[:6])
}
