package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/agent/internal/history"
	"github.com/patchbay/patchbay/agent/internal/tool"
	"github.com/patchbay/patchbay/internal/toolview"
	"github.com/patchbay/patchbay/llm"
)

// An asker puts a turn's requests to the model, within the budgets.
type asker struct {
	*scope
	menu     *menu
	provider llm.Provider
	omitted  map[string]bool

	// What this turn has shown the model to take, or not to.
	contextTokens int
	textOnly      bool
	noSummaries   bool
}

// ask gets the model's next message.
//
// A history that a model cannot take would fail every later turn as well. So if
// the provider says that it is too long, or objects to media in it, ask tries
// again with less.
func (a *asker) ask(ctx context.Context, choice llm.ToolChoice) (*llm.Response, error) {
	const attempts = 10
	var refusal error
	for attempt := range attempts {
		if err := a.menu.refresh(ctx); err != nil {
			return nil, err
		}
		req, size, err := a.request(ctx)
		if err != nil {
			return nil, cmp.Or(refusal, err)
		}
		if req.ToolChoice = choice; attempt == 0 {
			a.state.Steps++
		}
		sent := req.Messages
		res, streamed, err := a.stream(ctx, req)
		if err == nil {
			a.record(res, size)
			return res, nil
		}
		switch refusal = err; {
		case streamed:
			return nil, err
		case llm.KindOf(err) == llm.KindTooLong:
			a.shrink(size, sent)
		case llm.KindOf(err) == llm.KindUnsupportedInput && history.Tokens(history.WithoutMedia(sent)...) < history.Tokens(sent...):
			a.textOnly = true
		default:
			return nil, err
		}
	}
	return nil, refusal
}

// shrink makes the next request smaller than one of size tokens that was refused.
// It cuts the history, unless the tools' definitions are the larger part or the
// history can give no more: then tool search takes their place.
func (a *asker) shrink(size int, sent []llm.Message) {
	tokens := history.Tokens(sent...)
	keep := tokens / 2
	if a.contextTokens == 0 { // the first refusal is most often a near miss
		keep = tokens * 2 / 3
	}
	_, fits := history.Trim(sent, keep)
	definitions := a.menu.offer.Bytes()
	worthIt := a.menu.plan.MaxTools > 0 && definitions > 2*tool.SizeOf(toolview.SearchDefinitions())
	if worthIt && (!fits || history.TextTokens(definitions) > tokens) {
		a.menu.searchOnly()
		return
	}
	a.contextTokens = size - tokens + keep
}

// window returns the budget of a request in estimated tokens.
func (a *asker) window() int {
	if a.contextTokens == 0 && a.agent.opts.Compaction != nil {
		return history.Budget(a.state.Memory, a.limits.ContextTokens)
	}
	return cmp.Or(a.contextTokens, a.limits.ContextTokens)
}

// request builds the next request, and estimates its tokens.
func (a *asker) request(ctx context.Context) (req *llm.Request, size int, err error) {
	req = &llm.Request{System: a.menu.system, Tools: a.menu.offer.Shown, MaxTokens: a.limits.AnswerTokens}
	fixed := history.TextTokens(len(req.System) + a.menu.offer.Bytes())
	if err := a.compact(ctx, a.window()-fixed); err != nil {
		return nil, 0, err
	}
	messages := a.state.Messages
	if a.textOnly {
		messages = history.WithoutMedia(messages)
	}
	var fits bool
	if req.Messages, size, fits = history.Fit(messages, a.state.Memory, a.window()-fixed); !fits {
		// A corrected estimate is still one, and the provider has the last word.
		req.Messages, size, fits = history.Fit(messages, a.state.Memory, cmp.Or(a.contextTokens, a.limits.ContextTokens)-fixed)
	}
	if !fits {
		return nil, 0, overLimit("context tokens", a.limits.ContextTokens)
	}
	return req, fixed + size, a.afford(req, fixed+size)
}

// afford holds a request of size tokens, and its answer, to the turn's budget.
func (a *asker) afford(req *llm.Request, size int) error {
	left, budget := a.tokensLeft()
	if left -= size; left <= 0 {
		return overLimit("tokens in a turn", budget)
	}
	// Providers refuse a bound above the model's own, which is not known here.
	const everyModelAllows = 4096
	if left < req.MaxTokens || req.MaxTokens == 0 && left <= everyModelAllows {
		req.MaxTokens = left
	}
	return nil
}

// stream has the model answer req, and passes its text on as events. Text that was
// streamed before a failure stays in the history, marked, since the user has seen it.
func (a *asker) stream(ctx context.Context, req *llm.Request) (res *llm.Response, streamed bool, err error) {
	var text strings.Builder
	begun := false
	res, err = a.generate(ctx, a.provider, req, func(d llm.Delta) {
		begun = true
		if d.Reasoning != "" {
			a.emit(Event{Kind: Reasoning, Text: d.Reasoning})
		}
		if d.Text != "" {
			text.WriteString(d.Text)
			a.emit(Event{Kind: Text, Text: d.Text})
		}
	})
	if begun && a.unwatched() && ctx.Err() == nil && (llm.KindOf(err).Temporary() || errors.Is(err, llm.ErrIncomplete)) {
		// A provider tries again, and falls back, only while it has passed nothing on.
		text.Reset()
		res, err = a.generate(ctx, a.provider, req, nil)
	}
	switch {
	case err == nil && text.Len() == 0 && res.Message.Text() != "":
		a.emit(Event{Kind: Text, Text: res.Message.Text()})
	case err != nil && text.Len() > 0 && a.driver.Journal == nil: // a stored turn asks again instead
		a.state.Messages = append(a.state.Messages, llm.Assistant(text.String()+interruptedMark))
	}
	return res, text.Len() > 0, err
}

// unwatched reports whether the turn is only for a value, and nobody reads its text.
func (a *asker) unwatched() bool { return a.onEvent == nil && a.state.Settings.Answer != nil }

const interruptedMark = "\n[interrupted]"

// brokeOff reports whether m is what stream kept of a failed answer.
func brokeOff(m llm.Message) bool {
	return m.Role == llm.RoleAssistant && strings.HasSuffix(m.Text(), interruptedMark)
}

// generate calls a provider inside the Model hook.
func (a *asker) generate(ctx context.Context, p llm.Provider, req *llm.Request, onDelta func(llm.Delta)) (res *llm.Response, err error) {
	var end func(*llm.Response, error)
	if hook := a.agent.opts.Hooks.Model; hook != nil {
		ctx, end = hook(ctx, req)
	}
	if len(req.Tools) == 0 {
		req.ToolChoice = llm.ToolChoice{} // a hook's choice cannot hold for a summary
	}
	err = guard("the provider", func() (err error) {
		if res, err = p.Generate(ctx, req, onDelta); err == nil && res == nil {
			err = llm.ErrIncomplete
		}
		return err
	})
	if end != nil {
		end(res, err)
	}
	return res, err
}

// count counts the answer to a request of size tokens.
func (a *asker) count(res *llm.Response, size int) {
	a.spend(res.Usage, cmp.Or(res.Usage.Total(), size+history.Tokens(res.Message)))
	a.emit(Event{Kind: Usage, Usage: res.Usage})
}

// record takes note of all that a step's response says besides its message.
func (a *asker) record(res *llm.Response, size int) {
	a.count(res, size)
	if a.agent.opts.Compaction != nil {
		history.Calibrate(&a.state.Memory, size, res.Usage.InputTokens)
	}
	for _, o := range res.Omitted {
		if a.omitted[o.Name] {
			continue
		}
		if a.omitted == nil {
			a.omitted = map[string]bool{}
		}
		a.omitted[o.Name] = true
		e := Event{Kind: ToolOmitted, Text: fmt.Sprint(o.Err)}
		if t, gone := a.menu.offer.Resolve(o.Name); gone == nil {
			e.Call = Call{Name: t.Definition().QualifiedName, Tool: t.Definition().Tool}
		}
		a.emit(e)
	}
}
