package models_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wiretest"
	"github.com/patchbay/patchbay/llm/models"
)

func setEnv(t *testing.T, settings string) {
	for name := range strings.FieldsSeq(`OPENAI_API_KEY OPENAI_BASE_URL ANTHROPIC_API_KEY ANTHROPIC_BASE_URL GEMINI_API_KEY GOOGLE_API_KEY
		GOOGLE_GEMINI_BASE_URL OPENROUTER_API_KEY AZURE_OPENAI_ENDPOINT OLLAMA_HOST`) {
		t.Setenv(name, "")
	}
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

func TestFromEnv(t *testing.T) {
	const stream = ":streamGenerateContent?alt=sse"
	for _, tt := range []struct{ env, model, baseURL, name, url, header string }{
		{"ANTHROPIC_API_KEY=k", "anthropic:", "", "claude-sonnet-5-5", "https://api.anthropic.com/v1/messages", "X-Api-Key"},
		{"ANTHROPIC_BASE_URL=http://a/b/ OPENAI_BASE_URL=http://c", "anthropic:x:y", "", "x:y", "http://a/b/v1/messages", ""},
		{"ANTHROPIC_BASE_URL=http://a", "anthropic:x", "http://b/v1", "x", "http://b/v1/messages", ""},
		{"GOOGLE_API_KEY=k", "gemini:", "", "gemini-flash-latest", "https://generativelanguage.googleapis.com/v1beta/models/gemini-flash-latest" + stream, "X-Goog-Api-Key"},
		{"GOOGLE_GEMINI_BASE_URL=http://a/v1beta", "gemini:x", "", "x", "http://a/v1beta/models/x" + stream, ""},
		{"OPENAI_API_KEY=k", "", "", "gpt-6-luna", "https://api.openai.com/v1/responses", "Authorization"},
		{"", "ollama:qwen3:8b", "", "qwen3:8b", "http://localhost:11434/v1/chat/completions", ""},
		{"", "gemini", "http://a/v1", "gemini", "http://a/v1/chat/completions", ""},
	} {
		setEnv(t, tt.env)
		s := wiretest.Serve(wiretest.Refuse(401, "no"))
		p, err := models.FromEnv(models.Options{Model: tt.model, BaseURL: tt.baseURL, HTTPClient: s.Client()})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := wiretest.Try(t, p, wiretest.Ask()); err == nil || p.Model() != tt.name || s.Last().URL != tt.url {
			t.Errorf("%s: %q asked %s", tt.model, p.Model(), s.Last().URL)
		}
		if tt.header != "" && !strings.HasSuffix(s.Last().Header.Get(tt.header), "k") {
			t.Errorf("%s: sent %v", tt.model, s.Last().Header)
		}
	}
}

func TestFromEnvSaysWhatIsMissing(t *testing.T) {
	setEnv(t, "")
	for opts, want := range map[models.Options]string{
		{Model: "anthropic:x"}: "set ANTHROPIC_API_KEY", {Model: "gemini:x"}: "set GEMINI_API_KEY",
		{Model: "gemini:x", BaseURL: "localhost:1"}: "not of the form", {Model: "anthropic:x", APIKey: "k", Attempts: -1}: "negative",
	} {
		if p, err := models.FromEnv(opts); p != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, %v", opts.Model, p, err)
		}
	}
	if _, err := models.FromEnv(models.Options{}); !errors.Is(err, models.ErrNoModel) {
		t.Errorf("got %v", err)
	}
}

func TestEveryProviderGetsTheOptions(t *testing.T) {
	for _, name := range []string{"anthropic:x", "gemini:x", "x"} {
		s := wiretest.Serve(wiretest.Refuse(503, "down"))
		opts := models.Options{Model: name, BaseURL: wiretest.URL, HTTPClient: s.Client(), Attempts: 1, Effort: llm.EffortLow}
		p, err := models.FromEnv(opts)
		if err != nil {
			t.Fatal(err)
		}
		_, err = wiretest.Try(t, p, wiretest.Ask())
		if err == nil || !strings.HasSuffix(err.Error(), "down") || len(s.Requests) != 1 || !strings.Contains(strings.ToLower(string(s.Last().Body)), `"low"`) {
			t.Errorf("%s: got %v after %q", name, err, s.Requests)
		}
		opts.IdleTimeout = -1
		if _, err := models.FromEnv(opts); err == nil {
			t.Errorf("%s: the IdleTimeout was not passed on", name)
		}
	}
}
