package main

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/sampling"
	"github.com/patchbay/patchbay/session"
)

var (
	errDenied     = errors.New("the user said no")
	errUnattended = errors.New("it needs approval, and there is no terminal to ask at: pass --yes")
)

// A grant is what "always" covers: one tool, or sampling by one server.
type grant struct{ tool, sampler string }

// approve returns nil if the user allows what show describes.
func (p *person) approve(ctx context.Context, g grant, show func(question)) error {
	granted := func() bool {
		_, ok := p.always.Load(g)
		return ok
	}
	if p.yes || granted() {
		return nil
	}
	if !p.ui.Attended() {
		return errUnattended
	}
	return p.ask(ctx, func(q question) error {
		if granted() { // while this question waited its turn
			return nil
		}
		show(q)
		word, err := q.choose("Allow?", "yes, once", "always", "no")
		switch word {
		case "always":
			p.always.Store(g, true)
		case "no":
			return errDenied
		}
		return err
	})
}

func (p *person) approveTool(ctx context.Context, tool session.Tool, args json.RawMessage) error {
	return p.approve(ctx, grant{tool: tool.QualifiedName}, func(q question) {
		q.title("Run " + styled.Bold.Line(tool.QualifiedName) + "  " + headline(tool.Description).Cut(60))
		// The arguments are never cut: what is approved is what runs.
		if text := string(args); len(text) > 70 {
			q.show(styled.Cyan.Block(indentJSON(args)))
		} else if text != "{}" {
			q.show(styled.Cyan.Line(text))
		}
	})
}

// approveModelCall asks before the model runs anything that is not known to be harmless.
func (p *person) approveModelCall(ctx context.Context, call agent.Call) error {
	if call.Tool.NeedsApproval || call.Tool.Mutating && !p.autoApprove(call.Tool) {
		return p.approveTool(ctx, call.Tool, call.Arguments)
	}
	return nil
}

// approvePolicyCall asks about a call that the user typed. The Session comes
// here only if the config's policy demands it.
func (p *person) approvePolicyCall(ctx context.Context, call *session.Call) error {
	return p.approveTool(ctx, call.Tool, call.Arguments)
}

// autoApproved returns the test for the tools that the config lets run unasked.
func autoApproved(opts host.Options) func(session.Tool) bool {
	patterns := map[string][]string{}
	for _, s := range opts.Servers {
		patterns[s.Name] = slices.Concat(opts.Policy.AutoApprove, s.Policy.AutoApprove)
	}
	return func(tool session.Tool) bool { return tool.Matches(patterns[tool.Server]...) }
}

// approveSampling shows all that a server wants to put to the model.
func (p *person) approveSampling(ctx context.Context, req *sampling.Request) error {
	err := p.approve(ctx, grant{sampler: req.Origin.Server}, func(q question) {
		q.title(asker(req.Origin) + styled.Plain.Linef(" wants to use your model, for up to %d tokens", req.Params.MaxTokens))
		if req.Params.SystemPrompt != "" {
			q.show(styled.Dim.Line("system: ") + styled.Cyan.Block(req.Params.SystemPrompt))
		}
		for _, message := range req.Params.Messages {
			for _, block := range message.Content {
				q.show(styled.Dim.Linef("%s: ", message.Role) + styled.Cyan.Block(describe(block)))
			}
		}
		for _, tool := range req.Params.Tools {
			q.show(styled.Dim.Line("tool: ") + styled.Cyan.Line(tool.Name))
		}
	})
	if errors.Is(err, errUnattended) {
		p.ui.Note(styled.Plain.Linef("%s may not use the model: %v", req.Origin.Server, err))
	}
	if err != nil {
		return sampling.ErrDeclined
	}
	return nil
}
