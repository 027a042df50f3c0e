package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/sampling"
)

// Handlers answer a server's requests for input, in every revision. A zero field
// grants nothing. Where it is known which call a request belongs to, a handler's
// context has the values of that call's context, and ends if the call is given up.
type Handlers struct {
	Sampling    sampling.Handler
	Elicitation elicitation.Handler
	Roots       roots.Handler
}

// responder is Handlers as the core sees them.
type responder Handlers

func (r *responder) Grants() (grants clientcore.Grants) {
	grant := func(given bool, g clientcore.Grants) {
		if given {
			grants |= g
		}
	}
	grant(r.Sampling.Sample != nil, clientcore.GrantSampling)
	grant(r.Sampling.Tools, clientcore.GrantSamplingTools)
	grant(r.Elicitation.Form != nil, clientcore.GrantForms)
	grant(r.Elicitation.Link != nil, clientcore.GrantURLs)
	grant(r.Roots.List != nil, clientcore.GrantRoots)
	grant(r.Roots.Watch != nil, clientcore.GrantRootChanges)
	return grants
}

func (r *responder) Respond(ctx context.Context, q *clientcore.Question) (json.RawMessage, error) {
	ctx = clientcore.WithoutHandle(ctx)
	switch {
	case q.Method == mcp.MethodCreateMessage && r.Sampling.Sample != nil:
		return encoded(r.sample(ctx, q))
	case q.Method == mcp.MethodElicit && (r.Elicitation.Form != nil || r.Elicitation.Link != nil):
		return encoded(r.elicit(ctx, q))
	case q.Method == mcp.MethodListRoots && r.Roots.List != nil:
		list, err := r.Roots.List(ctx, q.Origin)
		return encoded(&mcp.ListRootsResult{Roots: list}, err)
	}
	return nil, mcp.Errorf(mcp.CodeMethodNotFound, "the host does not serve %s", q.Method)
}

func encoded[T any](result *T, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	return codec.Marshal(result)
}

func decodeParams[T any](q *clientcore.Question) (*T, error) {
	params := new(T)
	if err := codec.Unmarshal(q.Params, params); err != nil {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "the params of %s: %v", q.Method, err)
	}
	return params, nil
}

func (r *responder) elicit(ctx context.Context, q *clientcore.Question) (*mcp.ElicitResult, error) {
	params, err := decodeParams[mcp.ElicitParams](q)
	if err != nil {
		return nil, err
	}
	return r.Elicitation.Handle(ctx, &elicitation.Request{
		Origin: q.Origin, Params: params, Blocking: q.Blocking && params.Mode == mcp.ElicitURL, Done: q.Done,
	})
}

func (r *responder) sample(ctx context.Context, q *clientcore.Question) (*mcp.CreateMessageResult, error) {
	params, err := decodeParams[mcp.CreateMessageParams](q)
	if err != nil {
		return nil, err
	}
	if !r.Sampling.Tools && (len(params.Tools) > 0 || params.ToolChoice != nil) {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "the host does not serve sampling with tools")
	}
	answer, err := r.Sampling.Sample(ctx, &sampling.Request{Origin: q.Origin, Params: params})
	if err != nil {
		return nil, err
	}
	if answer == nil {
		return nil, errors.New("the sampling handler returned neither a result nor an error")
	}
	result := *answer
	if result.Role == "" {
		result.Role = mcp.RoleAssistant
	}
	// Servers expect several blocks only where they offered tools.
	if !q.Revision.SamplingTools || len(params.Tools) == 0 {
		result.Content, err = oneBlock(result.Content, q.Revision.Audio)
	}
	return &result, err
}

// oneBlock joins text into one block. Other content it takes only alone.
func oneBlock(blocks mcp.SamplingContent, audio bool) (mcp.SamplingContent, error) {
	if len(blocks) == 1 && (blocks[0].Type == mcp.ContentText || blocks[0].Type == mcp.ContentImage || blocks[0].Type == mcp.ContentAudio && audio) {
		return blocks, nil
	}
	text := ""
	for _, block := range blocks {
		if block.Type != mcp.ContentText {
			return nil, fmt.Errorf("the answer to this sampling request cannot carry its %s block", block.Type)
		}
		text += block.Text
	}
	return mcp.SamplingContent{mcp.Text(text)}, nil
}
