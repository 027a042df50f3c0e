package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/examples/chat/internal/console"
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

// maxEditedBytes bounds the arguments that can be edited on one line.
const maxEditedBytes = 16 << 10

// approve returns nil if the user allows what show describes. If there are
// editable arguments, it may also return an [agent.Edit] of them.
func (p *person) approve(ctx context.Context, g grant, editable json.RawMessage, show func(question)) error {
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
	words := []string{"yes, once", "always", "no"}
	if len(editable) > 0 && len(editable) <= maxEditedBytes {
		words = slices.Insert(words, 1, "edit")
	}
	return p.ask(ctx, func(q question) error {
		if granted() { // while this question waited its turn
			return nil
		}
		show(q)
		for {
			word, reason, err := q.choose("Allow?", words...)
			switch word {
			case "always":
				p.always.Store(g, true)
			case "edit":
				if err = q.edit(editable); err == nil {
					continue
				}
			case "no":
				if err = errDenied; reason != "" {
					err = fmt.Errorf("%w: %s", errDenied, reason)
				}
			}
			return err
		}
	})
}

// edit returns an [agent.Edit], after which the agent asks about the new
// arguments, or nil if the user left them as they were.
func (q question) edit(args json.RawMessage) error {
	var before bytes.Buffer
	if err := json.Compact(&before, args); err != nil {
		return err
	}
	for text := before.String(); ; {
		var err error
		text, err = q.Ask(console.Prompt{Label: questionBar + styled.Bold.Line("Arguments") + " › ", Text: text})
		if text = strings.TrimSpace(text); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		var fields map[string]json.RawMessage
		switch {
		case text == "" || text == before.String():
			return nil
		case json.Unmarshal([]byte(text), &fields) == nil && fields != nil:
			return agent.Edit(json.RawMessage(text))
		}
		q.show(styled.Red.Line("The arguments must be one JSON object."))
	}
}

// showCall never cuts the arguments: what is approved is what runs.
func (q question) showCall(tool session.Tool, args json.RawMessage) {
	q.title("Run " + styled.Bold.Line(tool.QualifiedName) + "  " + headline(tool.Description).Cut(60))
	if text := string(args); len(text) > 70 {
		q.show(styled.Cyan.Block(indentJSON(args)))
	} else if text != "{}" {
		q.show(styled.Cyan.Line(text))
	}
}

// approveModelCall asks before the model runs anything that is not known to be harmless.
func (p *person) approveModelCall(ctx context.Context, call agent.Call) error {
	if !call.Tool.NeedsApproval && (!call.Tool.Mutating || p.autoApprove(call.Tool)) {
		return nil
	}
	return p.approve(ctx, grant{tool: call.Tool.QualifiedName}, call.Arguments, func(q question) {
		q.showCall(call.Tool, call.Arguments)
		p.hintOnce.Do(func() { q.show(styled.Dim.Line(`A no can tell the model why, as in "n use the other file".`)) })
	})
}

// approvePolicyCall asks about a call that the user typed. The Session comes
// here only if the config's policy demands it.
func (p *person) approvePolicyCall(ctx context.Context, call *session.Call) error {
	return p.approve(ctx, grant{tool: call.Tool.QualifiedName}, nil, func(q question) { q.showCall(call.Tool, call.Arguments) })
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
	err := p.approve(ctx, grant{sampler: req.Origin.Server}, nil, func(q question) {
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
