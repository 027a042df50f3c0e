package openai

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
)

// ErrNoModel reports that neither the options nor the environment name a model
// that can be used.
var ErrNoModel = errors.New("openai: no model is set")

// FromEnv is like [New], but picks the preset when opts has none. The first
// rule that applies decides:
//
//  1. With opts.BaseURL it speaks Chat Completions there, passes the model as
//     it is and needs no key. A hosted service's address gives its preset.
//  2. A model of the form "preset:name", such as "ollama:qwen3:8b", names its preset.
//  3. OPENAI_BASE_URL counts as a base URL.
//  4. A model's name tells its service: "gpt-…" and "o3" (OpenAI, else Azure),
//     "claude-…", "gemini-…", "vendor/model" (OpenRouter), "model:tag" (Ollama).
//  5. Any other name goes to Azure or Ollama, if its address is set.
//  6. The first of OpenAI, Anthropic, Gemini and OpenRouter that has a key is
//     used, with its default model if opts has none.
//
// If none applies, the error is [ErrNoModel].
func FromEnv(opts Options) (*Provider, error) {
	if opts.Preset != Compatible {
		return New(opts)
	}
	if prefix, model, ok := strings.Cut(opts.Model, ":"); ok && prefix != "" && opts.BaseURL == "" {
		if _, known := Preset(prefix).lookup(); known {
			opts.Preset, opts.Model = Preset(prefix), model
			return New(opts)
		}
	}
	if opts.BaseURL = cmp.Or(opts.BaseURL, os.Getenv("OPENAI_BASE_URL")); opts.BaseURL != "" {
		// OpenAI itself serves some models with tools only through Responses.
		if opts.Preset = presetAt(opts.BaseURL); opts.Preset != OpenAI && opts.Preset != Azure {
			opts.API = cmp.Or(opts.API, ChatCompletions)
		}
		return New(opts)
	}
	if opts.Preset = presetFor(opts.Model); opts.Preset != Compatible {
		return New(opts)
	}
	if opts.Model != "" {
		return nil, fmt.Errorf("%w: no API key or base URL says where %q is served", ErrNoModel, opts.Model)
	}
	return nil, fmt.Errorf("%w: set OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, or give a base URL", ErrNoModel)
}

func presetAt(baseURL string) Preset {
	if u, err := url.Parse(baseURL); err == nil {
		for _, p := range presets() {
			if p.host != "" && strings.HasSuffix("."+u.Hostname(), "."+p.host) {
				return p.name
			}
		}
	}
	return Compatible
}

var openAIModel = regexp.MustCompile(`^(ft:|gpt-\d|chatgpt-|o\d)`)

func presetFor(model string) Preset {
	azure := os.Getenv("AZURE_OPENAI_ENDPOINT") != ""
	switch {
	case openAIModel.MatchString(model):
		if azure && os.Getenv("OPENAI_API_KEY") == "" {
			return Azure
		}
		return OpenAI
	case strings.HasPrefix(model, "claude"):
		return Anthropic
	case strings.HasPrefix(model, "gemini"):
		return Gemini
	case strings.Contains(model, "/"):
		return OpenRouter
	case strings.Contains(model, ":"):
		return Ollama
	case model != "" && azure:
		return Azure
	case model != "" && os.Getenv("OLLAMA_HOST") != "":
		return Ollama
	}
	for _, p := range presets() {
		if p.model != "" && p.key() != "" {
			return p.name
		}
	}
	return Compatible
}
