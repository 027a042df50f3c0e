package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
)

// A Question is what a suspended turn asks of a person. With a Form or a Link
// it comes from the call's server. With neither it asks to approve the call,
// which only [elicitation.Accept] does.
type Question struct {
	ID   string            `json:"id"` // never used again within its turn
	Call Call              `json:"call"`
	Form *elicitation.Form `json:"form,omitempty"`
	Link *elicitation.Link `json:"link,omitempty"`

	key string // of the input request
}

type suspendableKey struct{}

// SuspendElicitation returns a handler for a Session that suspends the turn at
// a server's question, which then shows among the [Suspension]'s.
//
// A question that cannot wait goes to fallback, or is canceled if fallback
// lacks its mode. That is one from a server older than 2026-07-28, or from a
// call that no Agent with a store made.
func SuspendElicitation(fallback elicitation.Handler) elicitation.Handler {
	canWait := func(ctx context.Context, origin mcp.Origin) bool {
		return origin.Resumable && ctx.Value(suspendableKey{}) == true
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

func (s *state) questions() []Question {
	all := []Question{}
	for _, c := range s.Calls {
		all = append(all, c.questions()...)
	}
	return all
}

// questions returns what a person has yet to answer. Any other input that the
// call lacks, the Session's handlers give when it goes on.
func (c *callState) questions() (open []Question) {
	id, call := strconv.Itoa(c.Question), Call{ID: c.ID, Name: c.Name, Arguments: c.Arguments}
	if c.Phase == needsApproval {
		return []Question{{ID: id, Call: call}}
	}
	if c.Phase != needsInput {
		return nil
	}
	server, tool, _ := strings.Cut(c.Name, ":")
	for i, key := range slices.Sorted(maps.Keys(c.Checkpoint.Requests)) {
		input := c.Checkpoint.Requests[key]
		req := &elicitation.Request{Origin: mcp.Origin{Server: server, Method: mcp.MethodCallTool, Name: tool, Resumable: true}}
		if input.Method != mcp.MethodElicit || c.Checkpoint.Responses[key] != nil || json.Unmarshal(input.Params, &req.Params) != nil || req.Params == nil {
			continue
		}
		q := Question{ID: id + "." + strconv.Itoa(i+1), Call: call, key: key}
		var err error
		if req.Params.Mode == mcp.ElicitURL {
			q.Link, err = elicitation.ParseLink(req)
		} else {
			q.Form, err = elicitation.ParseForm(req)
		}
		if err == nil {
			open = append(open, q)
		}
	}
	return open
}

// answer applies answers, and counts those that fit no open question.
func (s *state) answer(ctx context.Context, answers map[string]elicitation.Answer) (unused int, err error) {
	unused = len(answers)
	for _, c := range s.Calls {
		for _, q := range c.questions() {
			if answer, ok := answers[q.ID]; ok {
				if err := c.answer(ctx, q, answer); err != nil {
					return 0, fmt.Errorf("agent: question %s: %w", q.ID, err)
				}
				unused--
			}
		}
		if c.Phase == needsInput && len(c.questions()) == 0 {
			c.Phase = ready
		}
	}
	return unused, nil
}

func (c *callState) answer(ctx context.Context, q Question, answer elicitation.Answer) error {
	req := &elicitation.Request{Params: new(mcp.ElicitParams)} // an approval is a form without fields
	if q.Form != nil {
		req = &q.Form.Request
	} else if q.Link != nil {
		req = &q.Link.Request
	}
	res, err := elicitation.Handler{
		Form: func(context.Context, *elicitation.Form) (elicitation.Answer, error) { return answer, nil },
		Link: func(context.Context, *elicitation.Link) (elicitation.Action, error) { return answer.Action, nil },
	}.Handle(ctx, req)
	switch {
	case err != nil:
	case c.Phase == needsInput:
		if c.Checkpoint.Responses == nil {
			c.Checkpoint.Responses = map[string]json.RawMessage{}
		}
		c.Checkpoint.Responses[q.key], err = json.Marshal(res)
	case res.Action == elicitation.Accept:
		c.Phase, c.Approved = ready, true
	default:
		c.refuse(fmt.Errorf("%w: the user did not approve it", client.ErrRefused))
	}
	return err
}
