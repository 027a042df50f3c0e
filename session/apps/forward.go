package apps

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// A Question is the error of [Forward] for a call that needs approval. Nothing
// was sent. Ask the person, outside the app's frame, and forward the same request
// again with their [Answer].
type Question struct {
	Tool      string          `json:"tool"`      // qualified
	Arguments json.RawMessage `json:"arguments"` // as they would be sent
}

func (q *Question) Error() string { return fmt.Sprintf("apps: calling %q needs approval", q.Tool) }

// An Answer is a person's reply to a [Question]. Never take one from the app.
type Answer struct {
	// Question is what the person saw. An approval holds for no other call.
	Question Question `json:"question"`
	Approved bool     `json:"approved"`
}

// Forward serves a request that the app of tool has made, and returns its result.
// The methods are tools/call, resources/read and resources/list, all on that
// tool's server. answer is nil unless the request has met a [*Question].
//
// A tool's own failure is a result. A call that policy, visibility or the person
// refuses is an error that matches [client.ErrRefused]. A malformed request is an
// [*mcp.Error].
func Forward(ctx context.Context, s *session.Session, tool, method string, params json.RawMessage, answer *Answer) (json.RawMessage, error) {
	t, err := owner(s, tool)
	if err != nil {
		return nil, err
	}
	var p struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
		URI       string          `json:"uri"`
	}
	if len(params) > 0 {
		if err := json.Unmarshal(params, &p); err != nil {
			return nil, mcp.Errorf(mcp.CodeInvalidParams, "apps: the parameters of %s: %v", method, err)
		}
	}
	switch method {
	case mcp.MethodCallTool:
		return encode(callTool(ctx, s, t.Server+":"+p.Name, p.Arguments, answer))
	case mcp.MethodReadResource:
		return encode(s.ReadResource(ctx, t.Server, p.URI))
	case mcp.MethodListResources:
		return encode(listResources(ctx, s, t.Server))
	}
	return nil, mcp.Errorf(mcp.CodeMethodNotFound, "apps: an app cannot use %q", method)
}

func encode[T json.Marshaler](result T, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	return result.MarshalJSON()
}

func callTool(ctx context.Context, s *session.Session, name string, args json.RawMessage, answer *Answer) (*mcp.CallToolResult, error) {
	if len(args) == 0 || string(args) == "null" {
		args = json.RawMessage("{}")
	}
	hidden := fmt.Errorf("%w: %q is not visible to apps", client.ErrRefused, name)
	if t, err := s.Tool(name); err == nil && !visible(t.Tool) {
		s.RecordRefusal(ctx, name, args, client.Failed(hidden))
		return nil, hidden
	}
	var question *Question
	res := s.Call(call.WithGate(ctx, func(_ context.Context, p call.Proposal) (bool, error) {
		question = nil
		t, err := s.Tool(name) // again, since a server that was down has only now listed it
		switch {
		case err != nil:
			return false, err
		case !visible(t.Tool):
			return false, hidden
		case answer != nil && !answer.Approved:
			return false, fmt.Errorf("%w: the user did not approve it", client.ErrRefused)
		case !p.NeedsApproval:
			return false, nil
		case answer != nil && answer.Question.Tool == name && call.SameArguments(answer.Question.Arguments, p.Arguments):
			return true, nil
		}
		question = &Question{Tool: name, Arguments: p.Arguments}
		return false, &client.Suspended{}
	}), name, args)
	switch {
	case question != nil:
		return nil, question
	case res.Value != nil && res.Outcome != client.ProtocolError:
		return res.Value, nil
	}
	return nil, res.Err
}

// visible reports whether apps may call a tool. A list that cannot be read hides it.
func visible(tool mcp.Tool) bool {
	var ui struct {
		Visibility []string `json:"visibility"`
	}
	if _, has := tool.Meta["ui"]; has && json.Unmarshal(tool.Meta["ui"], &ui) != nil {
		return false
	}
	return ui.Visibility == nil || slices.Contains(ui.Visibility, "app")
}

func listResources(ctx context.Context, s *session.Session, server string) (mcp.ListResourcesResult, error) {
	all, err := s.Resources(ctx)
	own := []mcp.Resource{}
	for _, r := range all {
		if r.Server == server {
			own = append(own, r.Resource)
		}
	}
	return mcp.ListResourcesResult{Resources: own}, err
}
