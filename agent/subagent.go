package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/agent/internal/tool"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// AsTool makes the Agent a sub-agent: a Tool that takes {"task": "…"} and returns the
// Agent's answer. Each call is a new conversation with the Agent's own Session,
// prompt, model, tools and limits.
//
// The call is part of the calling turn. Its tokens count toward that turn's, its
// events go there with [Event].Agent set, and it ends when that is canceled. If it
// needs a person, the calling turn is suspended, in the caller's store.
//
// The sub-agent's calls go to its own Approve or, without one, to the caller's. The
// caller's yes stands for the approval that policy demands only if both have the same
// Session.
func (a *Agent) AsTool(name, description string) Tool {
	return delegating(name, description, func(*session.Session) (*Agent, error) { return a, nil })
}

// SubAgent is like [Agent.AsTool] for a sub-agent that has no Session of its own. It
// uses that of whichever Agent calls it, and so each user's own servers, credentials
// and policy. That makes it the kind to use in threads.
//
//	research, err := agent.SubAgent("research", "Look into a question", agent.Options{Provider: small, System: "Cite your sources."})
func SubAgent(name, description string, opts Options) (Tool, error) {
	opts.Tools, opts.Media = slices.Clone(opts.Tools), slices.Clone(opts.Media)
	if _, err := configure(opts); err != nil {
		return Tool{}, err
	}
	if err := checkName(name); err != nil {
		return Tool{}, err
	}
	return delegating(name, description, func(s *session.Session) (*Agent, error) { return New(s, opts) }), nil
}

// delegating returns a Tool whose tasks go to the Agent that pick gives for the
// caller's Session.
func delegating(name, description string, pick func(*session.Session) (*Agent, error)) Tool {
	d := tool.Define(name, description, json.RawMessage(
		`{"type":"object","properties":{"task":{"type":"string","minLength":1,"description":"What to do, with all that is needed to do it: this conversation is not passed on"}},"required":["task"]}`))
	d.Ruled = true // but not mutating: the calls that it makes are judged one by one
	return Tool(tool.Wrap(tool.New(d, func(ctx context.Context, call *tool.Call) client.Result {
		a, err := pick(call.Offer.Session)
		if err != nil {
			return tool.Text("", err)
		}
		return a.delegated(ctx, call.Host.(*running), codec.Unquote(codec.Get(call.Arguments, "task")))
	})))
}

// delegated takes the turn that the call r asks for, or goes on with it.
func (a *Agent) delegated(ctx context.Context, r *running, task string) client.Result {
	for depth, outer := 1, r; outer != nil; depth, outer = depth+1, outer.dispatcher.within {
		if most := outer.dispatcher.limits.Depth; depth > most {
			return tool.Text("", overLimit("the depth of sub-agents", most))
		}
	}
	s := r.record.Inner.Clone()
	if s == nil {
		s = &state.Turn{Messages: []llm.Message{llm.User(task)}}
	}
	l, err := a.newLoop(s, nil, nil)
	if err != nil {
		return tool.Text("", err)
	}
	l.nestIn(r)
	res, err := a.hooked(ctx, new(Result), l.run)
	switch {
	case err == nil && res.Suspension != nil:
		return tool.Suspend()
	case err == nil:
		return outcome(ctx, answerOf(s), nil)
	case ctx.Err() == nil && r.dispatcher.stored() && (errors.Is(err, state.ErrPaused) || llm.KindOf(err).Temporary()):
		// Failing the call would have the model start the task over, and repeat its effects.
		r.dispatcher.desk.do(func() { r.dispatcher.halt = err })
		return tool.Suspend()
	}
	if effects := s.Effects(); effects != "" {
		err = fmt.Errorf("%w. %s", err, effects)
	}
	return outcome(ctx, nil, err)
}

// answerOf returns the text and images with which a turn ended.
func answerOf(s *state.Turn) *mcp.CallToolResult {
	value := &mcp.CallToolResult{Content: []mcp.Content{mcp.Text(s.Text)}}
	for _, p := range s.Messages[len(s.Messages)-1].Parts {
		if p.Type == llm.PartImage {
			value.Content = append(value.Content, mcp.Image(p.Data, p.MIMEType))
		}
	}
	if s.StopReason == llm.StopMaxTokens {
		value.Content = append(value.Content, mcp.Text("[The answer was cut short by a limit on tokens.]"))
	}
	return value
}

// stored reports whether the outermost turn is in a store, so that it can be
// resumed after a failure.
func (s *scope) stored() bool {
	if s.within != nil {
		return s.within.dispatcher.stored()
	}
	return s.driver.Journal != nil
}

// nestIn makes s the scope of a turn within the call r. Its ways out lead through
// the calling turn, so that the program's callbacks stay on one goroutine.
func (s *scope) nestIn(r *running) {
	outer := r.dispatcher.scope
	s.within, s.name = r, path.Join(outer.name, r.record.Name)
	s.canWait, s.results.Shelf = outer.canWait, outer.results.Shelf
	s.onEvent = func(e Event) { r.inParent(func(parent *scope) { parent.emit(e) }) }
	s.driver = state.Driver{ID: r.id, Journal: nestedJournal{r}, StoresEvents: outer.driver.StoresEvents}
	begun := false // a turn that is always paused must still get somewhere
	s.driver.Pause = func() (paused bool) {
		if begun {
			r.inParent(func(parent *scope) { paused = parent.paused() })
		}
		begun = true
		return paused
	}
	if login := outer.driver.Login; login != nil && s.agent.session == outer.agent.session {
		s.driver.Login = func(ctx context.Context, server string, cause error) (url string) {
			r.inParent(func(*scope) { url = login(ctx, server, cause) })
			return url
		}
	}
	if s.approve == nil {
		s.approve, s.vouches = outer.approve, outer.vouches && s.agent.session == outer.agent.session
	}
}

// A nestedJournal stores a sub-agent's turn within the call that it runs in.
type nestedJournal struct{ within *running }

func (j nestedJournal) Save(ctx context.Context, _ state.Status, t *state.Turn) (err error) {
	clone := t.Clone()
	j.within.inParent(func(parent *scope) {
		j.within.record.Inner = clone
		if err = parent.save(ctx, state.Running); err != nil {
			parent.fail(err)
		}
	})
	return err
}
