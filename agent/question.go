package agent

import (
	"context"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/agent/internal/tool"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
)

// A Question is what a suspended turn asks of a person. With a Form or a Link
// it comes from the call's server. With neither it asks to approve the call,
// which only [elicitation.Accept] does. That answer may carry other Arguments,
// and any other a Reason.
type Question struct {
	ID string `json:"id"` // never used again within its turn
	// Agent names the sub-agent that made the call, as in [Event].
	Agent string `json:"agent,omitempty"`
	// Call, if it is to be approved, has the arguments that the tool will get, also
	// where an interceptor has changed the model's.
	Call Call              `json:"call"`
	Form *elicitation.Form `json:"form,omitempty"`
	Link *elicitation.Link `json:"link,omitempty"`

	// Tool has the title, description and input schema of a tool whose call is to
	// be approved.
	Tool *mcp.Tool `json:"tool,omitempty"`
	// Login names the server, if Link leads to its login.
	Login string `json:"login,omitempty"`
}

func questionsOf(s *state.Turn) []Question {
	all := []Question{}
	for _, q := range s.Questions() {
		c := q.Call
		call := Call{ID: q.CallID, Name: c.Name, Arguments: c.Arguments, Edited: c.Edited}
		if c.Shown != nil && c.Phase == state.NeedsApproval {
			call.Arguments = c.Shown
		}
		all = append(all, Question{ID: q.ID, Agent: q.Agent, Call: call, Form: q.Form, Link: q.Link, Tool: c.Tool, Login: c.Login.Server})
	}
	return all
}

// SuspendElicitation returns a handler for a Session that suspends the turn at
// a server's question, which then shows among the [Suspension]'s.
//
// A question that cannot wait goes to fallback, or is canceled if fallback
// lacks its mode. That is one from a server older than 2026-07-28, or from a
// call that no Agent with a store made.
func SuspendElicitation(fallback elicitation.Handler) elicitation.Handler {
	canWait := func(ctx context.Context, origin mcp.Origin) bool {
		return origin.Resumable && tool.CanWait(ctx)
	}
	return elicitation.Handler{
		Form: func(ctx context.Context, form *elicitation.Form) (elicitation.Answer, error) {
			switch {
			case canWait(ctx, form.Origin):
				return elicitation.Answer{}, client.ErrSuspend
			case fallback.Form != nil:
				return fallback.Form(ctx, form)
			}
			return elicitation.Answer{Action: elicitation.Cancel}, nil
		},
		Link: func(ctx context.Context, link *elicitation.Link) (elicitation.Action, error) {
			switch {
			case canWait(ctx, link.Origin):
				return "", client.ErrSuspend
			case fallback.Link != nil:
				return fallback.Link(ctx, link)
			}
			return elicitation.Cancel, nil
		},
	}
}
