package clientcore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
)

// maxInputs bounds the requests for input in one result.
const maxInputs = 256

var (
	// ErrSuspend is what a Responder returns to put a call aside.
	ErrSuspend = errors.New("the call is to be suspended")
	// ErrDetached is the cause of a context that ends a call but not its task.
	ErrDetached = fmt.Errorf("detached from its task: %w", context.Canceled)
	// ErrRefused is wrapped when the host itself would not let a call go on.
	ErrRefused = errors.New("refused")
)

// Grants is the set of questions that a Responder answers.
type Grants uint8

// The members of Grants.
const (
	GrantSampling Grants = 1 << iota
	GrantSamplingTools
	GrantForms
	GrantURLs
	GrantRoots
	GrantRootChanges
	allGrants = 1<<iota - 1
)

// A Responder answers for one user. It must be comparable: two calls belong to
// the same user exactly if their Responders are equal.
type Responder interface {
	Grants() Grants
	Respond(ctx context.Context, q *Question) (result json.RawMessage, err error)
}

// Question is a request for sampling, elicitation or roots, from either era.
type Question struct {
	Method   string
	Params   []byte
	Origin   mcp.Origin
	Revision *revision.Revision
	Blocking bool            // the call is sent again as soon as it is answered
	Done     <-chan struct{} // closed when the server reports a visit to a URL complete
}

// Checkpoint is all that is needed to take a call up again.
type Checkpoint struct {
	TaskID    string
	State     *string
	Requests  map[string]mcp.InputRequest
	Responses map[string]json.RawMessage
}

// Suspended ends a call whose Responder returned [ErrSuspend].
type Suspended struct{ Checkpoint }

func (*Suspended) Error() string { return "suspended" }

// capabilities returns what to advertise for g under a revision.
func (c *Conn) capabilities(g Grants, rev *revision.Revision) (caps mcp.ClientCapabilities) {
	if g&GrantSampling != 0 {
		caps.Sampling = &mcp.SamplingCapability{}
		if g&GrantSamplingTools != 0 && rev.SamplingTools {
			caps.Sampling.Tools = mcp.Fields{}
		}
	}
	switch {
	case g&(GrantForms|GrantURLs) != 0 && rev.URLElicitation:
		caps.Elicitation = &mcp.ElicitationCapability{}
		if g&GrantForms != 0 {
			caps.Elicitation.Form = mcp.Fields{}
		}
		if g&GrantURLs != 0 {
			caps.Elicitation.URL = mcp.Fields{}
		}
	case g&GrantForms != 0 && rev.Elicitation:
		caps.Elicitation = &mcp.ElicitationCapability{}
	}
	if g&GrantRoots != 0 {
		caps.Roots = &mcp.ListCapability{ListChanged: g&GrantRootChanges != 0 && !rev.Stateless}
	}
	caps.Extensions = c.cfg.Extensions
	if rev.TaskExtension {
		caps.Extensions = mcp.Fields{mcp.ExtensionTasks: json.RawMessage("{}")}
		maps.Copy(caps.Extensions, c.cfg.Extensions)
	}
	return caps
}

func (k *call) origin(resumable bool) mcp.Origin {
	return mcp.Origin{Server: k.conn.cfg.Name, Method: k.Method, Name: k.Name, Resumable: resumable}
}

// answer is the one dispatcher of what servers ask, in both eras. A nil responder
// stands for a question that could be any of several users'.
func (c *Conn) answer(ctx context.Context, responder Responder, q *Question) (result json.RawMessage, err error) {
	defer contain.Recover(&err)
	switch q.Method {
	case mcp.MethodPing:
		return json.RawMessage("{}"), nil
	case mcp.MethodCreateMessage, mcp.MethodElicit, mcp.MethodListRoots:
	default:
		if c.cfg.OnRequest == nil {
			return nil, mcp.Errorf(mcp.CodeMethodNotFound, "the host does not serve %s", q.Method)
		}
		value, err := c.cfg.OnRequest(ctx, q.Method, q.Params)
		if err != nil {
			return nil, err
		}
		return codec.Arguments(value, c.cfg.Limits.Depth)
	}
	if responder == nil {
		c.cfg.Logger.Warn("declined a request that could be for any of several users", "method", q.Method)
		if q.Method == mcp.MethodElicit {
			return Object("action", string(mcp.ElicitDecline)), nil
		}
		return nil, mcp.Errorf(mcp.CodeRejected, "the host cannot tell which user this request is for")
	}
	if id := codec.Unquote(codec.Get(q.Params, "elicitationId")); id != "" {
		q.Done = c.beginVisit(id)
		defer c.endVisit(id)
	}
	return responder.Respond(ctx, q)
}

func (c *Conn) beginVisit(id string) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.visits[id] == nil {
		c.visits[id] = make(chan struct{})
	}
	return c.visits[id]
}

func (c *Conn) endVisit(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if done := c.visits[id]; done != nil {
		close(done)
		delete(c.visits, id)
	}
}

// gather has the requests of cp answered in parallel, apart from those that have
// a response already, and returns all the responses.
func (k *call) gather(cp Checkpoint, resumable bool) (map[string]json.RawMessage, error) {
	c := k.conn
	if k.rounds++; k.rounds > c.cfg.Limits.Rounds {
		return nil, &mcp.LimitError{Limit: "input_required rounds", Max: int64(c.cfg.Limits.Rounds)}
	}
	if len(cp.Requests) > maxInputs {
		return nil, &mcp.LimitError{Limit: "requests for input in one result", Max: maxInputs}
	}
	ctx, cancel := context.WithCancel(k.ctx)
	defer cancel()
	c.mu.Lock()
	resume := k.hold()
	c.mu.Unlock()
	defer resume()

	var (
		mu        sync.Mutex
		responses = map[string]json.RawMessage{}
		suspended bool
		failure   error
		done      = make(chan struct{})
		responder = k.Responder
		template  = Question{Origin: k.origin(resumable), Revision: k.era.revision(), Blocking: true}
	)
	c.Go(func() {
		defer close(done)
		group, ctx := errgroup.WithContext(ctx)
		for key, request := range cp.Requests {
			group.Go(func() (err error) {
				q, response := template, cp.Responses[key]
				if q.Method, q.Params = request.Method, request.Params; response == nil {
					response, err = c.answer(ctx, responder, &q)
				}
				mu.Lock()
				defer mu.Unlock()
				switch {
				case err == nil:
					responses[key] = response
				case resumable && errors.Is(err, ErrSuspend):
					suspended = true
				case hasCode(err, mcp.CodeRejected):
					return fmt.Errorf("%w: %s: %w", ErrRefused, q.Method, err)
				case errors.Is(err, context.Canceled):
					// Unless the call itself was canceled, that must not be its outcome.
					return fmt.Errorf("answering %s: %s", q.Method, err.Error())
				default:
					return fmt.Errorf("answering %s: %w", q.Method, err)
				}
				return nil
			})
		}
		failure = group.Wait()
	})
	if err := k.await(done); err != nil {
		return nil, err
	}
	if failure != nil && k.ctx.Err() != nil {
		return nil, ContextError(k.ctx)
	}
	if failure == nil && suspended {
		cp.Responses = responses
		return nil, &Suspended{cp}
	}
	return responses, failure
}
