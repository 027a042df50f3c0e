package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/sampling"
)

// grants are the kinds of question that a client serves.
type grants struct{ sampling, samplingTools, forms, links, roots bool }

var everything = grants{true, true, true, true, true}

func grantsOf(req *request) grants {
	if !req.Declares("sampling", "elicitation", "roots") {
		return grants{}
	}
	caps := req.Capabilities()
	s, e := caps.Sampling, caps.Elicitation
	return grants{
		sampling: s != nil, samplingTools: s != nil && s.Tools != nil,
		forms: e != nil && (e.Form != nil || e.URL == nil), links: e != nil && e.URL != nil,
		roots: caps.Roots != nil,
	}
}

// A question is an upstream's request for sampling, elicitation or roots.
type question struct {
	origin  mcp.Origin
	request mcp.InputRequest
	// redirect is the error that the question came as, if it did. A client that
	// knows the error makes the visit and calls again in its own time.
	redirect *mcp.Error
	answered chan answer
}

type answer struct {
	result json.RawMessage
	err    error
}

// An asker gets the raw answer to a question.
type asker func(context.Context, *question) ([]byte, error)

var errNobody = mcp.Errorf(mcp.CodeRejected, "the gateway has no client to put this request to")

// handTo gives q to a call that takes it to the client, through either channel,
// and waits for the answer.
func (q *question) handTo(ctx context.Context, taker, other chan<- *question, gone <-chan struct{}) ([]byte, error) {
	q.answered = make(chan answer, 1)
	for {
		select {
		case taker <- q:
			taker, other, gone = nil, nil, nil
		case other <- q:
			taker, other, gone = nil, nil, nil
		case a := <-q.answered:
			return a.result, a.err
		case <-gone:
			return nil, errNobody
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// unserved reports whether err says that no client could be asked.
func unserved(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || err == error(errNobody) //nolint:errorlint // Is would match any error with its code
}

// put asks q with the given params, and decodes the answer.
func put[Result, Params any](ctx context.Context, ask asker, q *question, params Params) (*Result, error) {
	var err error
	if q.request.Params, err = json.Marshal(params); err != nil {
		return nil, err
	}
	raw, err := ask(ctx, q)
	if err != nil {
		return nil, err
	}
	result := new(Result)
	if err := json.Unmarshal(raw, result); err != nil {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "the client's answer to %s is malformed: %v", q.request.Method, err)
	}
	return result, nil
}

func newQuestion(origin mcp.Origin, method string) *question {
	return &question{origin: origin, request: mcp.InputRequest{Method: method}}
}

// sessionOptions returns those for a user's Session. Only may be nil.
func (c *commons) sessionOptions(user User, only *solo) *host.SessionOptions {
	// A handshake comes before any client does, so it offers all that one might serve.
	handlers := c.handlers(everything, only.ask)
	handlers.Roots.Watch = c.watchRoots(only)
	return &host.SessionOptions{User: user.ID, Handlers: *handlers}
}

// handlers returns handlers that offer what is granted, and pass it to ask.
func (c *commons) handlers(granted grants, ask asker) *client.Handlers {
	h := new(client.Handlers)
	if granted.sampling {
		h.Sampling = sampling.Handler{Sample: ask.sample, Tools: granted.samplingTools}
	}
	if granted.forms {
		h.Elicitation.Form = ask.form
	}
	if granted.links {
		h.Elicitation.Link = ask.link
	}
	if granted.roots || c.hasFixedRoots() {
		h.Roots.List = func(ctx context.Context, origin mcp.Origin) ([]mcp.Root, error) {
			return c.listRoots(ctx, origin, granted.roots, ask)
		}
	}
	return h
}

func (ask asker) sample(ctx context.Context, req *sampling.Request) (*mcp.CreateMessageResult, error) {
	params := *req.Params
	params.Meta = withoutHop(params.Meta)
	result, err := put[mcp.CreateMessageResult](ctx, ask, newQuestion(req.Origin, mcp.MethodCreateMessage), params)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, mcp.Errorf(mcp.CodeRejected, "%v", err)
	} else if err == nil {
		result.Meta = nil
	}
	return result, err
}

func (ask asker) elicit(ctx context.Context, req *elicitation.Request) (*mcp.ElicitResult, error) {
	params := *req.Params
	params.Meta = withoutHop(params.Meta)
	q := newQuestion(req.Origin, mcp.MethodElicit)
	if req.Blocking && !req.Origin.Resumable {
		data, err := json.Marshal(map[string][]mcp.ElicitParams{"elicitations": {params}})
		if err != nil {
			return nil, err
		}
		q.redirect = &mcp.Error{Code: mcp.CodeURLElicitationRequired, Message: params.Message, Data: data}
	}
	result, err := put[mcp.ElicitResult](ctx, ask, q, params)
	if unserved(err) {
		return &mcp.ElicitResult{Action: mcp.ElicitDecline}, nil
	}
	return result, err
}

func (ask asker) form(ctx context.Context, form *elicitation.Form) (elicitation.Answer, error) {
	result, err := ask.elicit(ctx, &form.Request)
	if err != nil {
		return elicitation.Answer{}, err
	}
	var content mcp.Fields
	if result.Action == mcp.ElicitAccept && result.Content != nil {
		if err := json.Unmarshal(result.Content, &content); err != nil {
			return elicitation.Answer{}, fmt.Errorf("the content of the client's answer: %w", err)
		}
	}
	values := map[string]any{}
	for _, field := range form.Fields {
		if value := content[field.Name]; value != nil && string(value) != "null" {
			values[field.Name] = value
		}
	}
	return elicitation.Answer{Action: result.Action, Values: values}, nil
}

func (ask asker) link(ctx context.Context, link *elicitation.Link) (elicitation.Action, error) {
	result, err := ask.elicit(ctx, &link.Request)
	if err != nil {
		return "", err
	}
	return result.Action, nil
}

// withoutHop drops the keys that mean something only between upstream and gateway.
func withoutHop(meta mcp.Meta) mcp.Meta {
	var rest mcp.Meta
	for key, value := range meta {
		if key != mcp.MetaProgressToken && key != mcp.MetaRelatedTask {
			_ = rest.Set(key, value) // it was read as JSON
		}
	}
	return rest
}
