package openai

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/patchbay/patchbay/internal/toolschema"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// A Preset names a service: its address, the environment variable of its key,
// and its rules for tool schemas.
type Preset string

// The presets.
const (
	Compatible Preset = ""           // any base URL; OPENAI_BASE_URL, and OPENAI_API_KEY if it is set
	OpenAI     Preset = "openai"     // OPENAI_API_KEY
	Azure      Preset = "azure"      // AZURE_OPENAI_ENDPOINT and AZURE_OPENAI_API_KEY
	Anthropic  Preset = "anthropic"  // ANTHROPIC_API_KEY
	Gemini     Preset = "gemini"     // GEMINI_API_KEY or GOOGLE_API_KEY
	OpenRouter Preset = "openrouter" // OPENROUTER_API_KEY
	Ollama     Preset = "ollama"     // OLLAMA_HOST, by default this machine; no key
)

type preset struct {
	name           Preset
	label          string
	host           string // or the end of it, of a hosted service
	url, urlVar    string
	keyVars        []string
	model          string
	dialect        toolschema.Dialect
	maxTools       int
	maxDescription int
}

// presets lists the services in the order in which FromEnv looks for a key.
func presets() []preset {
	return []preset{
		{
			name: OpenAI, label: "OpenAI", host: "api.openai.com", url: "https://api.openai.com/v1",
			keyVars: []string{"OPENAI_API_KEY"}, model: "gpt-6-luna", dialect: toolschema.OpenAI, maxTools: 128,
		},
		{
			name: Anthropic, label: "Anthropic", host: "api.anthropic.com", url: "https://api.anthropic.com/v1",
			keyVars: []string{"ANTHROPIC_API_KEY"}, model: "claude-sonnet-5-5", dialect: toolschema.Anthropic,
		},
		{
			name: Gemini, label: "Gemini", host: "generativelanguage.googleapis.com", url: "https://generativelanguage.googleapis.com/v1beta/openai",
			keyVars: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, model: "gemini-flash-latest", dialect: toolschema.Gemini, maxTools: 128,
		},
		{
			name: OpenRouter, label: "OpenRouter", host: "openrouter.ai", url: "https://openrouter.ai/api/v1",
			keyVars: []string{"OPENROUTER_API_KEY"}, model: "openrouter/auto",
		},
		{
			name: Azure, label: "Azure", host: "openai.azure.com", urlVar: "AZURE_OPENAI_ENDPOINT",
			keyVars: []string{"AZURE_OPENAI_API_KEY"}, dialect: toolschema.OpenAI, maxTools: 128, maxDescription: 1024,
		},
		{name: Ollama, label: "Ollama", url: "http://localhost:11434/v1", urlVar: "OLLAMA_HOST", dialect: toolschema.Ollama},
		{name: Compatible, label: "a compatible service", urlVar: "OPENAI_BASE_URL", keyVars: []string{"OPENAI_API_KEY"}},
	}
}

func (name Preset) lookup() (preset, bool) {
	for _, p := range presets() {
		if p.name == name {
			return p, true
		}
	}
	return preset{}, false
}

func (p preset) key() string {
	for _, name := range p.keyVars {
		if key := os.Getenv(name); key != "" {
			return key
		}
	}
	return ""
}

// dialectFor looks through a service that relays to others, at the model behind it.
func (p preset) dialectFor(model string, base *url.URL) toolschema.Dialect {
	if p.name == Compatible && base.Port() == ollamaPort {
		return toolschema.Ollama
	}
	if p.name == OpenRouter || p.name == Compatible {
		switch model = strings.ToLower(model); {
		case strings.Contains(model, "gemini"):
			return toolschema.Gemini
		case strings.Contains(model, "claude"):
			return toolschema.Anthropic
		}
	}
	return p.dialect
}

// baseURL parses the address that was given, or else the preset's. Its errors
// do not quote the address, which may hold a secret.
func (p preset) baseURL(given string) (*url.URL, error) {
	text := strings.TrimSpace(cmp.Or(given, os.Getenv(p.urlVar), p.url))
	if text == "" {
		return nil, fmt.Errorf("openai: no address for %s: give a base URL or set %s", p.label, p.urlVar)
	}
	bareHost := p.name == Ollama && !strings.Contains(text, "://")
	if bareHost {
		text = "http://" + text
	}
	u, err := wire.ParseBase(text, "/chat/completions")
	if err != nil {
		return nil, fmt.Errorf("openai: the base URL for %s is %w", p.label, err)
	}
	if bareHost && u.Port() == "" {
		u.Host += ":" + ollamaPort
	}
	switch {
	case p.name == Azure:
		u.Path = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/openai/v1"), "/openai")
	case p.name == Ollama && u.Path == "":
		u.Path = "/v1"
	}
	return u, nil
}
