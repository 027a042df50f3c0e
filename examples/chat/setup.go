package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/examples/chat/internal/console"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/models"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/sampling"
	"github.com/patchbay/patchbay/store"
)

const systemPrompt = "You are an assistant in a terminal. Use the tools when they help, and answer concisely in Markdown."

// startWait is how long a person waits for slow servers, which then join later.
const startWait = 10 * time.Second

var errNoModel = errors.New("no model is set: set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY,\n" +
	"or pass --base-url URL --model NAME")

// converse wires a model, a host and the console together, and runs the chat.
func converse(ctx context.Context, ui *console.Console, f flags) error {
	c := &chat{ui: ui, person: &person{ui: ui, yes: f.yes}}
	c.person.board = &c.board
	ui.Show(c.board.view)
	defer ui.Show(nil)

	model, err := models.FromEnv(models.Options{Model: f.model, BaseURL: f.baseURL})
	if errors.Is(err, models.ErrNoModel) && f.model == "" && f.baseURL == "" {
		if f.prompt != "" {
			return setupError{errNoModel}
		}
	} else if err != nil {
		return setupError{err}
	}
	opts, err := c.hostOptions(ctx, f.config, model)
	if err != nil {
		return setupError{err}
	}
	if c.host, err = host.New(opts); err != nil {
		return setupError{err}
	}
	defer c.host.Close()
	if err := c.connect(ctx, opts.Servers, f.prompt == "" && ui.Attended()); err != nil {
		return err
	}
	if model != nil {
		c.model = model.Model()
		options := agent.Options{
			Provider: model, System: systemPrompt, Approve: c.person.approveModelCall,
			Compaction: &agent.Compaction{}, Limits: agent.Limits{ContextTokens: f.contextTokens},
		}
		if f.code {
			if err := useCodeMode(&options); err != nil {
				return err
			}
		}
		if c.agent, err = agent.New(c.session, options); err != nil {
			return err
		}
	}
	if f.prompt != "" {
		defer c.watchServers(ctx)()
		return c.answerOnce(ctx, f.prompt)
	}
	c.greet(ctx, f.config == "")
	defer c.watchServers(ctx)()
	return c.loop(ctx)
}

// hostOptions reads the config, and adds what servers may ask of the chat.
func (c *chat) hostOptions(ctx context.Context, config string, model models.Provider) (opts host.Options, err error) {
	if config == "" {
		// The user's own servers get no root but those of the config: some take the
		// roots in place of the folders that their arguments allow them.
		opts, err = demoOptions()
		opts.Roots = []string{"."}
	} else {
		opts, err = host.LoadConfig(config, &host.ConfigOptions{Input: func(in host.ConfigInput) (string, error) {
			return c.person.configInput(ctx, in)
		}})
	}
	if err == nil {
		err = c.roots.Add(opts.Roots...)
	}
	if err != nil {
		return opts, err
	}
	opts.Info = mcp.Implementation{Name: "patchbay-chat", Version: "1.0"}
	opts.Approver = c.person.approvePolicyCall
	c.person.autoApprove = autoApproved(opts)
	opts.Handlers = client.Handlers{
		Elicitation: elicitation.Handler{Form: c.person.form, Link: c.person.link},
		Roots:       c.roots.Handler(),
	}
	if model != nil {
		bridge, err := sampling.NewBridge(sampling.Options{
			Models:  []sampling.Model{{Name: cmp.Or(model.Model(), "default"), Provider: samplingModel{model, c.ui}}},
			Approve: c.person.approveSampling,
			OnUsage: func(origin mcp.Origin, _ string, u llm.Usage) { c.sampled.add(origin.Server, u) },
		})
		if err != nil {
			return opts, err
		}
		opts.Handlers.Sampling = bridge.Handler()
	}
	remembers := func(s host.Server) bool { return s.URL != "" || s.Supervision.Lazy || opts.Supervision.Lazy }
	if opts.StoreDir == "" && slices.ContainsFunc(opts.Servers, remembers) {
		if dir, err := store.OpenUserDir(); err != nil {
			c.ui.Note(styled.Yellow.Linef("Logins will not be kept: %v", err))
		} else {
			opts.Store = dir
		}
	}
	return opts, nil
}

// A samplingModel tells the user why it failed, which the server is not told.
type samplingModel struct {
	llm.Provider
	ui *console.Console
}

func (m samplingModel) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	res, err := m.Provider.Generate(ctx, req, onDelta)
	if err != nil && ctx.Err() == nil {
		m.ui.Note(styled.Red.Block("A server's request to the model failed: " + err.Error()).Lines()...)
	}
	return res, err
}

// demoOptions runs this very program twice more. Only docs is trusted, so its
// read-only tools run unasked while those of demo show approvals.
func demoOptions() (host.Options, error) {
	self, err := os.Executable()
	if err != nil {
		return host.Options{}, fmt.Errorf("finding the demo servers: %w", err)
	}
	return host.Options{Servers: []host.Server{
		{Name: "demo", Command: self, Args: []string{demoFlag, "demo"}},
		{Name: "docs", Command: self, Args: []string{demoFlag, "docs"}, Trusted: true},
	}}, nil
}

func (c *chat) connect(ctx context.Context, servers []host.Server, impatient bool) (err error) {
	ctx, stop := c.ui.Interruptible(ctx)
	defer stop()
	defer c.board.busy("Starting servers")()
	wait := ctx
	if impatient && !slices.ContainsFunc(servers, func(s host.Server) bool { return s.Required }) {
		wait, stop = context.WithTimeout(ctx, startWait)
		defer stop()
	}
	c.session, err = c.host.Connect(wait, nil)
	return cmp.Or(context.Cause(ctx), err)
}
