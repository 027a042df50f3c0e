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

// converse wires a model, a host and the console together, and runs the chat.
func converse(ctx context.Context, ui *console.Console, f flags) error {
	c := &chat{ui: ui, person: &person{ui: ui, yes: f.yes}, noSave: f.noSave}
	c.person.board = &c.board
	ui.Show(c.board.view)
	defer ui.Show(nil)

	err := c.model.choose(f.model, f.baseURL)
	if errors.Is(err, models.ErrNoModel) && f.model == "" && f.baseURL == "" {
		if f.prompt != "" {
			return setupError{errNoModel}
		}
	} else if err != nil {
		return setupError{err}
	}
	if f.resume {
		if err := c.continueLast(); err != nil {
			return setupError{err}
		}
	}
	var prompt llm.Message
	if f.prompt != "" {
		if prompt, err = c.promptMessage(ctx, f.prompt); err != nil {
			return setupError{err}
		}
	}
	opts, err := c.hostOptions(ctx, f.config)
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
	c.options = agent.Options{
		System: f.system, Approve: c.person.approveModelCall, Hooks: agent.Hooks{Model: c.keepStep},
		Compaction: &agent.Compaction{}, Limits: agent.Limits{ContextTokens: f.contextTokens},
	}
	if f.code {
		if err := useCodeMode(&c.options); err != nil {
			return err
		}
	}
	if err := c.startAgent(); err != nil {
		return err
	}
	if f.prompt != "" {
		defer c.watchServers(ctx)()
		return c.answerOnce(ctx, prompt)
	}
	c.greet(ctx, f.config == "")
	defer c.watchServers(ctx)()
	return c.loop(ctx)
}

// hostOptions reads the config, and adds what servers may ask of the chat.
func (c *chat) hostOptions(ctx context.Context, config string) (opts host.Options, err error) {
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
	if model := c.model.get(); model != nil {
		bridge, err := sampling.NewBridge(sampling.Options{
			Models:  []sampling.Model{{Name: cmp.Or(model.Model(), "default"), Provider: samplingModel{&c.model, c.ui}}},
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
