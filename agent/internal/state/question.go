package state

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/internal/mcpcore/schema"
	"github.com/patchbay/patchbay/internal/toolargs"
	"github.com/patchbay/patchbay/mcp"
)

// A Question is something that a call, at any depth, waits for a person to answer.
type Question struct {
	ID     string
	Agent  string // the sub-agents that the call lies within
	CallID string // with the IDs of the calls that it lies within
	Call   *Call
	Form   *elicitation.Form
	Link   *elicitation.Link

	key string // of the input request
}

// Questions returns what a person has yet to answer.
func (t *Turn) Questions() (all []Question) {
	for _, c := range t.Calls {
		all = append(all, c.questions()...)
	}
	return all
}

func (c *Call) questions() []Question {
	q := Question{ID: strconv.Itoa(c.Question), CallID: c.ID, Call: c}
	switch {
	case c.Phase == NeedsApproval:
		return []Question{q}
	case c.Phase == NeedsInput:
		return c.inputs(q)
	case c.Phase == NeedsLogin:
		params := &mcp.ElicitParams{Mode: mcp.ElicitURL, URL: c.Login.URL, Message: fmt.Sprintf("Log in to %s to go on.", c.Login.Server)}
		q.Link, _ = elicitation.ParseLink(&elicitation.Request{Origin: c.origin(), Params: params}) // checked before it was stored
		return []Question{q}
	case c.Inner == nil:
		return nil
	}
	inner := c.Inner.Questions()
	for i := range inner {
		nested := &inner[i]
		nested.ID, nested.CallID = q.ID+"-"+nested.ID, c.ID+"/"+nested.CallID
		if len(c.Inner.Messages) > 0 {
			nested.Agent = path.Join(c.Name, nested.Agent)
		}
	}
	return inner
}

func (c *Call) origin() mcp.Origin {
	server, tool, _ := strings.Cut(c.Name, ":")
	return mcp.Origin{Server: server, Method: mcp.MethodCallTool, Name: tool, Resumable: true}
}

// inputs returns the server's forms and links. Any other input that the call
// lacks, the Session's handlers give when it goes on.
func (c *Call) inputs(base Question) (open []Question) {
	for i, key := range slices.Sorted(maps.Keys(c.Checkpoint.Requests)) {
		input, req := c.Checkpoint.Requests[key], &elicitation.Request{Origin: c.origin()}
		if input.Method != mcp.MethodElicit || c.Checkpoint.Responses[key] != nil || json.Unmarshal(input.Params, &req.Params) != nil || req.Params == nil {
			continue
		}
		q := base
		q.ID, q.key = base.ID+"."+strconv.Itoa(i+1), key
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

// Answer applies answers, and counts those that fit no open question. After an
// error some may have been applied.
func (t *Turn) Answer(ctx context.Context, answers map[string]elicitation.Answer) (unused int, err error) {
	unused = len(answers)
	for _, q := range t.Questions() {
		if answer, ok := answers[q.ID]; ok {
			if err := q.answer(ctx, answer); err != nil {
				return 0, fmt.Errorf("question %s: %w", q.ID, err)
			}
			unused--
		}
	}
	t.wake()
	return unused, nil
}

// wake makes ready the calls that have their answers, and those that they lie within.
func (t *Turn) wake() (runnable bool) {
	for _, c := range t.Calls {
		inner := c.Inner != nil && c.Inner.wake()
		if c.Phase == NeedsInput && len(c.questions()) == 0 || c.Phase == NeedsInner && inner {
			c.Phase = Ready
		}
		runnable = runnable || c.Phase == Ready || c.Phase == Undecided
	}
	return runnable
}

// Check returns an answer as a server gets it. One that does not fit its question is
// an [*mcp.ValidationError].
func Check(ctx context.Context, req *elicitation.Request, answer elicitation.Answer) (*mcp.ElicitResult, error) {
	if !slices.Contains([]elicitation.Action{elicitation.Accept, elicitation.Decline, elicitation.Cancel}, answer.Action) {
		return nil, Invalid("/action", "enum", fmt.Sprintf("the action is %.40q, not accept, decline or cancel", answer.Action))
	}
	return elicitation.Handler{
		Form: func(context.Context, *elicitation.Form) (elicitation.Answer, error) { return answer, nil },
		Link: func(context.Context, *elicitation.Link) (elicitation.Action, error) { return answer.Action, nil },
	}.Handle(ctx, req)
}

// Invalid returns the error for a person's input that has one fault.
func Invalid(path, keyword, message string) error {
	return &mcp.ValidationError{Violations: []mcp.Violation{{Path: path, Keyword: keyword, Message: message}}}
}

func (q Question) answer(ctx context.Context, answer elicitation.Answer) error {
	req := &elicitation.Request{Params: new(mcp.ElicitParams)} // an approval is a form without fields
	if q.Form != nil {
		req = &q.Form.Request
	} else if q.Link != nil {
		req = &q.Link.Request
	}
	res, err := Check(ctx, req, answer)
	if err != nil && q.Call.Phase == NeedsApproval && len(answer.Values) > 0 {
		err = fmt.Errorf("an approval has no Values, so use Arguments to edit a call: %w", err)
	}
	if err != nil {
		return err
	}
	switch c := q.Call; {
	case c.Phase == NeedsInput:
		return c.respond(q.key, res)
	case res.Action != elicitation.Accept:
		why := "the user did not approve it"
		if c.Phase == NeedsLogin {
			why = "the user did not log in"
		}
		if answer.Reason != "" {
			why += ": " + answer.Reason
		}
		c.Refuse(fmt.Errorf("%w: %s", client.ErrRefused, why))
	case c.Phase == NeedsLogin:
		c.Phase, c.Login = Ready, Login{}
	case len(answer.Arguments) > 0 && string(answer.Arguments) != "null":
		return c.editTo(answer.Arguments)
	default:
		c.Phase, c.Approved, c.Tool = Ready, true, nil
	}
	return nil
}

// respond replaces the checkpoint, which a [Turn.Clone] may share.
func (c *Call) respond(key string, res *mcp.ElicitResult) (err error) {
	next := *c.Checkpoint
	next.Responses = map[string]json.RawMessage{}
	maps.Copy(next.Responses, c.Checkpoint.Responses)
	next.Responses[key], err = json.Marshal(res)
	c.Checkpoint = &next
	return err
}

// editTo checks a person's arguments at once, so that they can try again.
func (c *Call) editTo(text json.RawMessage) error {
	args, err := toolargs.Read(text)
	if err != nil {
		return Invalid("", "type", err.Error())
	}
	if c.Tool != nil {
		if compiled, unusable := schema.Compile(c.Tool.InputSchema); unusable == nil {
			if err := compiled.Validate(args); err != nil {
				return err
			}
		}
	}
	c.Edit(args)
	return nil
}
