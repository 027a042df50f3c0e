package agent

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/llm"
)

// Providers agree on no code for these two refusals, only on some words.
var (
	tooLong = regexp.MustCompile(`(?i)context[ _](length|size|window|limit)|(prompt|input) (is )?too long|input token count|prompt length|request too large|reduce the length`)
	noMedia = regexp.MustCompile(`(?i)image|vision|audio|multi-?modal`)
)

// ask gets the model's next message, and the estimated tokens of the request.
//
// A history that a model cannot take would fail every later turn as well. So if
// the provider says that it is too long, or objects to media in it, ask tries
// again with less.
func (t *turn) ask(ctx context.Context, offer *offer) (res *llm.Response, size int, err error) {
	const attempts = 10
	req, size, err := t.request(offer)
	if err != nil {
		return nil, 0, err
	}
	t.Steps++
	for attempt := 1; ; attempt++ {
		before, sent := len(t.Messages), req.Messages
		res, err = t.generate(ctx, req)
		refusal, refused := errors.AsType[*llm.Error](err)
		if !refused || attempt == attempts || len(t.Messages) > before {
			return res, size, err
		}
		switch reason := refusal.Code + " " + refusal.Message; {
		case tooLong.MatchString(reason), refusal.Status == http.StatusRequestEntityTooLarge:
			var unlisted error
			if offer, unlisted = t.shrink(ctx, offer, size, sent); unlisted != nil {
				return nil, 0, unlisted
			}
		case noMedia.MatchString(reason) && tokens(withoutMedia(sent)...) < tokens(sent...):
			t.textOnly = true
		default:
			return nil, 0, err
		}
		var unfit error
		if req, size, unfit = t.request(offer); unfit != nil {
			return nil, 0, err
		}
	}
}

// shrink makes the next request smaller than one of size tokens that was refused.
// It cuts the history, unless the tools' definitions are the larger part or the
// history can give no more: then tool search takes their place.
func (t *turn) shrink(ctx context.Context, offer *offer, size int, sent []llm.Message) (*offer, error) {
	history := tokens(sent...)
	keep := history / 2
	if t.contextTokens == 0 { // the first refusal is most often a near miss
		keep = history * 2 / 3
	}
	_, fits := trim(sent, keep)
	if worthIt := offer.bytes > 2*sizeOf(searchDefinitions()); worthIt && (!fits || textTokens(offer.bytes) > history) {
		t.searchOnly = true
		return t.currentOffer(ctx, true)
	}
	t.contextTokens = size - history + keep
	return offer, nil
}

// request builds the next request within the budgets, and estimates its tokens.
func (t *turn) request(offer *offer) (req *llm.Request, size int, err error) {
	limits := t.opts.Limits
	req = &llm.Request{System: offer.system, Tools: offer.definitions, MaxTokens: limits.AnswerTokens}
	size = textTokens(len(req.System) + offer.bytes)
	messages := t.Messages
	if t.textOnly {
		messages = withoutMedia(messages)
	}
	messages, ok := trim(messages, cmp.Or(t.contextTokens, limits.ContextTokens)-size)
	if !ok {
		return nil, 0, overLimit("context tokens", limits.ContextTokens)
	}
	req.Messages, size = slices.Clip(messages), size+tokens(messages...)
	if limits.TurnTokens > 0 {
		left := limits.TurnTokens - t.Spent - size
		if left <= 0 {
			return nil, 0, overLimit("tokens in a turn", limits.TurnTokens)
		}
		// Providers refuse a bound above the model's own, which is not known here.
		const everyModelAllows = 4096
		if left < req.MaxTokens || req.MaxTokens == 0 && left <= everyModelAllows {
			req.MaxTokens = left
		}
	}
	return req, size, nil
}

// generate calls the provider inside the Model hook. Text that was streamed
// before a failure stays in the history, marked, since the user has seen it.
func (t *turn) generate(ctx context.Context, req *llm.Request) (res *llm.Response, err error) {
	var end func(*llm.Response, error)
	if t.opts.Hooks.Model != nil {
		ctx, end = t.opts.Hooks.Model(ctx, req)
	}
	var streamed strings.Builder
	err = guard("the provider", func() (err error) {
		res, err = t.opts.Provider.Generate(ctx, req, func(d llm.Delta) {
			if d.Reasoning != "" {
				t.emit(Event{Kind: Reasoning, Text: d.Reasoning})
			}
			if d.Text != "" {
				streamed.WriteString(d.Text)
				t.emit(Event{Kind: Text, Text: d.Text})
			}
		})
		if err == nil && res == nil {
			err = llm.ErrIncomplete
		}
		return err
	})
	if end != nil {
		end(res, err)
	}
	switch {
	case err == nil && streamed.Len() == 0 && res.Message.Text() != "":
		t.emit(Event{Kind: Text, Text: res.Message.Text()})
	case err != nil && streamed.Len() > 0 && t.journal == nil: // a stored turn asks again instead
		t.Messages = append(t.Messages, llm.Assistant(streamed.String()+interruptedMark))
	}
	return res, err
}

const interruptedMark = "\n[interrupted]"

// brokeOff reports whether m is what generate kept of a failed answer.
func brokeOff(m llm.Message) bool {
	return m.Role == llm.RoleAssistant && strings.HasSuffix(m.Text(), interruptedMark)
}

// withoutMedia returns messages with a note in place of each image or audio,
// except in the user's last: to answer that without it would hide the failure.
func withoutMedia(messages []llm.Message) []llm.Message {
	messages = slices.Clone(messages)
	spared := false
	for i, m := range slices.Backward(messages) {
		if m.Role == llm.RoleUser && !spared {
			spared = true
		} else {
			messages[i].Parts = noteMedia(m.Parts)
		}
	}
	return messages
}

func noteMedia(parts []llm.Part) []llm.Part {
	parts = slices.Clone(parts)
	for i, p := range parts {
		switch {
		case p.Type == llm.PartImage, p.Type == llm.PartAudio:
			parts[i] = llm.Text("[" + string(p.Type) + " left out: the model does not take it]")
		case p.ToolResult != nil:
			result := *p.ToolResult
			result.Parts = noteMedia(result.Parts)
			parts[i] = result.Part()
		}
	}
	return parts
}
