package openai

import (
	"errors"
	"strings"
	"testing"
)

func TestPresetsSendTheirKeyFromTheEnvironment(t *testing.T) {
	for _, tt := range []struct {
		opts                       Options
		variable, uri, header, key string
	}{
		{Options{Preset: OpenAI}, "OPENAI_API_KEY", "/chat/completions", "Authorization", "Bearer k"},
		{Options{Preset: Anthropic}, "ANTHROPIC_API_KEY", "/chat/completions", "Authorization", "Bearer k"},
		{Options{Preset: Gemini}, "GOOGLE_API_KEY", "/chat/completions", "Authorization", "Bearer k"},
		{Options{Preset: OpenRouter}, "OPENROUTER_API_KEY", "/chat/completions", "Authorization", "Bearer k"},
		{Options{Preset: Azure, BaseURL: "/openai/v1/"}, "AZURE_OPENAI_API_KEY", "/openai/v1/chat/completions", "Api-Key", "k"},
		{Options{Preset: Azure, Model: "gpt-5"}, "AZURE_OPENAI_API_KEY", "/openai/v1/responses", "Api-Key", "k"},
		{Options{Preset: Azure, Model: "gpt-3.5", APIVersion: "v"}, "AZURE_OPENAI_API_KEY", "/openai/deployments/gpt-3.5/chat/completions?api-version=v", "Api-Key", "k"},
		{Options{Preset: Ollama}, "OPENAI_API_KEY", "/v1/chat/completions", "Authorization", ""},
		{Options{BaseURL: "/v1/chat/completions?a=b"}, "ANTHROPIC_API_KEY", "/v1/chat/completions?a=b", "Authorization", ""},
	} {
		t.Run(string(tt.opts.Preset), func(t *testing.T) {
			t.Setenv(tt.variable, "k\n")
			e := serve(t, hello)
			generate(t, e.provider(t, tt.opts), ask())
			if r := e.last(); r.uri != tt.uri || r.header.Get(tt.header) != tt.key {
				t.Errorf("asked %s with %v", r.uri, r.header)
			}
		})
	}
}

func TestFromEnv(t *testing.T) {
	const local = "http://localhost:8080/v1"
	for _, tt := range []struct{ env, model, baseURL, want string }{
		{"", "ollama:claude/x", local, "ollama:claude/x at localhost:8080"},
		{"OPENAI_BASE_URL=" + local, "gpt-5", "", "gpt-5 at localhost:8080"},
		{"OPENAI_API_KEY=k", "", "", "gpt-6-luna at api.openai.com"},
		{"GEMINI_API_KEY=k", "", "", "gemini-flash-latest at generativelanguage.googleapis.com"},
		{"OPENAI_API_KEY=k ANTHROPIC_API_KEY=k", "claude-x", "", "claude-x at api.anthropic.com"},
		{"OPENAI_API_KEY=k OPENROUTER_API_KEY=k", "google/gemma:free", "", "google/gemma:free at openrouter.ai"},
		{"AZURE_OPENAI_ENDPOINT=https://a.example AZURE_OPENAI_API_KEY=k", "o3", "", "o3 at a.example"},
		{"OPENAI_API_KEY=k", "gpt-oss:20b", "", "gpt-oss:20b at localhost:11434"},
		{"OLLAMA_HOST=box", "ollama:qwen3:8b", "", "qwen3:8b at box:11434"},
		{"OPENAI_API_KEY=k", "claude-x", "", "set ANTHROPIC_API_KEY"},
		{"", "m", "localhost:8080", "not of the form"},
		{"", "azure:m", "", "set AZURE_OPENAI_ENDPOINT"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			for setting := range strings.FieldsSeq(tt.env) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			p, err := FromEnv(Options{Model: tt.model, BaseURL: tt.baseURL})
			if err != nil && !strings.Contains(err.Error(), tt.want) || err == nil && p.String() != tt.want {
				t.Errorf("got %v, %v", p, err)
			}
		})
	}
	for _, model := range []string{"", "mystery", "ollama:"} {
		if _, err := FromEnv(Options{Model: model}); !errors.Is(err, ErrNoModel) {
			t.Errorf("%q: got %v", model, err)
		}
	}
}

func TestAKnownAddressGetsItsOwnKey(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "openai")
	t.Setenv("ANTHROPIC_API_KEY", "anthropic")
	if p, err := FromEnv(Options{Model: "m", BaseURL: "https://api.anthropic.com/v1"}); err != nil || p.opts.APIKey != "anthropic" {
		t.Errorf("got %v, %v", p, err)
	}
}
