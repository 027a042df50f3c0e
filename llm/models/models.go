package models

import (
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/anthropic"
	"github.com/patchbay/patchbay/llm/gemini"
	"github.com/patchbay/patchbay/llm/openai"
)

// ErrNoModel reports that neither the options nor the environment name a model
// that can be used. It is [openai.ErrNoModel].
var ErrNoModel = openai.ErrNoModel

// Options are those that all providers have.
type Options struct {
	Model   string // such as "gemini:gemini-flash-latest"; by default that of the first vendor whose key is set
	BaseURL string // by default from the vendor's environment variable, or else the vendor's own
	APIKey  string // by default from the vendor's environment variable

	// Effort is for requests that have none. By default it is left to the model.
	Effort llm.Effort

	// These two say how soon an [llm.Fallback] can move on.
	Attempts    int           // at one request, 4 by default; 1 turns retries off
	IdleTimeout time.Duration // of silence from the service; 5 minutes by default

	HTTPClient *http.Client
	Logger     *slog.Logger // nil is silent
}

// A Provider is a model that knows its name.
type Provider interface {
	llm.Provider
	// Model returns the model's name, without the vendor's.
	Model() string
	// String names the model and its service, and never the key.
	String() string
}

// FromEnv returns the provider for opts.Model. It makes no request.
//
// "anthropic:NAME" and "gemini:NAME" use those vendors' own APIs, and an empty
// NAME is the vendor's default model. Every other name, such as "openai:NAME" or
// "ollama:qwen3:8b", goes to [openai.FromEnv].
func FromEnv(opts Options) (Provider, error) {
	switch vendor, name, found := strings.Cut(opts.Model, ":"); {
	case found && vendor == "anthropic":
		return provider(anthropic.New(anthropic.Options{
			Model: name, BaseURL: opts.BaseURL, APIKey: opts.APIKey, Effort: opts.Effort,
			Attempts: opts.Attempts, IdleTimeout: opts.IdleTimeout, HTTPClient: opts.HTTPClient, Logger: opts.Logger,
		}))
	case found && vendor == "gemini":
		return provider(gemini.New(gemini.Options{
			Model: name, BaseURL: opts.BaseURL, APIKey: opts.APIKey, Effort: opts.Effort,
			Attempts: opts.Attempts, IdleTimeout: opts.IdleTimeout, HTTPClient: opts.HTTPClient, Logger: opts.Logger,
		}))
	}
	return provider(openai.FromEnv(openai.Options{
		Model: opts.Model, BaseURL: opts.BaseURL, APIKey: opts.APIKey, ReasoningEffort: string(opts.Effort),
		Attempts: opts.Attempts, IdleTimeout: opts.IdleTimeout, HTTPClient: opts.HTTPClient, Logger: opts.Logger,
	}))
}

// provider keeps a nil pointer from becoming a Provider that is not nil.
func provider(p Provider, err error) (Provider, error) {
	if err != nil {
		return nil, err
	}
	return p, nil
}
