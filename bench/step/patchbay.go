package main

import (
	"context"
	"errors"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/openai"
)

// setUp returns a Host and agent options with every default, but for a context
// that holds the longest history.
func setUp(modelURL string, messages int) (*host.Host, agent.Options, error) {
	model, err := openai.New(openai.Options{BaseURL: baseURL(modelURL, messages), Model: "stand-in", APIKey: "none"})
	if err != nil {
		return nil, agent.Options{}, err
	}
	h, err := host.New(host.Options{Servers: []host.Server{
		{Name: "s", Command: standIn("tools").Path, Env: map[string]string{roleVariable: "tools"}, Required: true},
	}})
	return h, agent.Options{Provider: model, Limits: agent.Limits{ContextTokens: 1_000_000}}, err
}

func textOnly(onText func(string)) func(agent.Event) {
	return func(e agent.Event) {
		if e.Kind == agent.Text {
			onText(e.Text)
		}
	}
}

// plainAgent keeps its conversation in memory, as Eino's agent does.
type plainAgent struct {
	*host.Host
	bot     *agent.Agent
	history []llm.Message
}

func openAgent(ctx context.Context, modelURL string, messages int) (contender, error) {
	h, opts, err := setUp(modelURL, messages)
	if err != nil {
		return nil, err
	}
	s, err := h.Connect(ctx, nil)
	if err != nil {
		return nil, errors.Join(err, h.Close())
	}
	bot, err := agent.New(s, opts)
	return &plainAgent{h, bot, history(messages)}, err
}

func (*plainAgent) prepare(context.Context) error { return nil }

func (a *plainAgent) turn(ctx context.Context, onText func(string)) error {
	_, err := a.bot.Run(ctx, &agent.Conversation{Messages: a.history}, llm.User(question), textOnly(onText))
	return err
}
