package main

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/examples/chat/internal/console"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/models"
)

var errNoModel = errors.New("no model is set: set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY,\n" +
	"or pass --base-url URL --model NAME")

// A modelChoice is the model in use, which servers may sample at any time.
type modelChoice struct {
	current  atomic.Pointer[models.Provider]
	baseURLs map[string]string // by API, so that no vendor's key goes to a URL that was given for another
}

// get returns nil if there is no model.
func (m *modelChoice) get() models.Provider {
	if p := m.current.Load(); p != nil {
		return *p
	}
	return nil
}

// choose changes the model. Without a baseURL, the last one for the same API holds.
func (m *modelChoice) choose(name, baseURL string) error {
	api, _, _ := strings.Cut(name, ":")
	if api == name || api != "anthropic" && api != "gemini" {
		api = "openai"
	}
	if baseURL == "" {
		baseURL = m.baseURLs[api]
	}
	provider, err := models.FromEnv(models.Options{Model: name, BaseURL: baseURL})
	if err != nil {
		return err
	}
	if m.baseURLs == nil {
		m.baseURLs = map[string]string{}
	}
	m.baseURLs[api] = baseURL
	m.current.Store(&provider)
	return nil
}

// startAgent puts an agent on the chosen model, if there is one.
func (c *chat) startAgent() (err error) {
	if c.options.Provider = c.model.get(); c.options.Provider != nil {
		c.omitted = nil // each model has its own limits on tools
		c.agent, err = agent.New(c.session, c.options)
	}
	return err
}

func (c *chat) changeModel(_ context.Context, args string) error {
	if name, baseURL := cutWord(args); name != "" {
		if err := c.model.choose(name, baseURL); err != nil {
			return err
		}
		if err := c.startAgent(); err != nil {
			return err
		}
	}
	if c.agent == nil {
		return errNoModel
	}
	c.ui.Print(styled.Plain.Linef("The model is %s.", c.model.get()))
	return nil
}

func completeModel(_ context.Context, args string) (int, []string) {
	return 0, withPrefix([]string{"anthropic:", "gemini:", "ollama:", "openai:"}, args)
}

// A samplingModel tells the user why the model failed, which the server is not told.
type samplingModel struct {
	*modelChoice
	ui *console.Console
}

func (m samplingModel) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	res, err := m.get().Generate(ctx, req, onDelta)
	if err != nil && ctx.Err() == nil {
		m.ui.Note(styled.Red.Block("A server's request to the model failed: " + err.Error()).Lines()...)
	}
	return res, err
}
