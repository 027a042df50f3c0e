package servercore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/adapt"
	"github.com/patchbay/patchbay/mcp"
)

// ErrInputRequired is what a handler returns to be run again with answers.
var ErrInputRequired = errors.New("input from the client is required")

// errInterim says that the call's result is made: it asks for input, or names a task.
var errInterim = errors.New("the result is an interim one")

// inputs is what a handler has asked for and been told, over all its runs.
type inputs struct {
	round int // how many times the handler has been put off

	mu      sync.Mutex
	wanted  map[string]mcp.InputRequest // by the current run
	answers map[string]answer
	state   []byte
}

func (in *inputs) takeWanted() map[string]mcp.InputRequest {
	in.mu.Lock()
	defer in.mu.Unlock()
	wanted := in.wanted
	in.wanted = nil
	return wanted
}

func (in *inputs) record(key string, a answer) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.answers == nil {
		in.answers = map[string]answer{}
	}
	in.answers[key] = a
}

// converse runs a handler until it needs no more input.
func (c *Call) converse(run func() error) error {
	for {
		err := run()
		if err == nil || !onlyInput(err) {
			return err
		}
		if limit := c.srv.cfg.Limits.Rounds; c.inputs.round >= limit {
			return mcp.Errorf(mcp.CodeInternalError, "%v", &mcp.LimitError{Limit: "rounds of input", Max: int64(limit)})
		}
		c.inputs.round++
		if c.task != nil {
			err = c.gather()
		} else {
			err = c.era.collect(c)
		}
		if err != nil {
			return err
		}
	}
}

// onlyInput reports whether err says that input is required and nothing else.
// Joined with a failure, it would put questions whose answers cannot help.
func onlyInput(err error) bool {
	switch e := err.(type) { //nolint:errorlint // this walks the tree itself
	case interface{ Unwrap() []error }:
		parts := e.Unwrap()
		return len(parts) > 0 && !slices.ContainsFunc(parts, func(part error) bool { return !onlyInput(part) })
	case interface{ Unwrap() error }:
		return onlyInput(e.Unwrap())
	}
	return errors.Is(err, ErrInputRequired)
}

// gather puts the wanted requests to the client, all at once, and records how
// each came out.
func (c *Call) gather() error {
	wanted := c.inputs.takeWanted()
	ctx, cancel := c.srv.inputContext(c.ctx)
	defer cancel()
	if c.task != nil {
		for key, a := range c.task.ask(ctx, wanted) {
			c.inputs.record(key, a)
		}
		return context.Cause(ctx)
	}
	var asking sync.WaitGroup
	for key, request := range wanted {
		asking.Go(func() {
			result, err := c.era.request(ctx, c, request.Method, request.Params)
			c.inputs.record(key, answer{result, err})
		})
	}
	asking.Wait()
	if isClosed(c.conn.hungUp) {
		return ErrDisconnected
	}
	return context.Cause(ctx)
}

// inputContext bounds the wait for a client's answer.
func (s *Server) inputContext(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := s.cfg.Limits.Input
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w: %w", context.DeadlineExceeded,
		&mcp.LimitError{Limit: "the wait for input in milliseconds", Max: limit.Milliseconds()}))
}

// prepare adapts a request for input to this client.
func (c *Call) prepare(request mcp.InputRequest) (mcp.InputRequest, error) {
	caps := c.Capabilities()
	request, err := adapt.Input(c.rev, &caps, request)
	if lack, ok := errors.AsType[*adapt.Unsupported](err); ok {
		err = c.era.missing(lack)
	}
	return request, err
}

// Ask returns the answer under key, or else notes the request and returns
// ErrInputRequired.
func (c *Call) Ask(key string, request mcp.InputRequest) (json.RawMessage, error) {
	if c.method != mcp.MethodCallTool && c.method != mcp.MethodGetPrompt && c.method != mcp.MethodReadResource {
		return nil, fmt.Errorf("%s cannot ask for input: %w", c.method, errors.ErrUnsupported)
	}
	in := &c.inputs
	in.mu.Lock()
	defer in.mu.Unlock()
	if a, ok := in.answers[key]; ok {
		return a.result, a.err
	}
	request, err := c.prepare(request)
	if err != nil {
		return nil, err
	}
	if in.wanted == nil {
		in.wanted = map[string]mcp.InputRequest{}
	}
	in.wanted[key] = request
	return nil, ErrInputRequired
}

// CanWait reports whether the handler may stay in memory while the client answers.
func (c *Call) CanWait() bool { return c.task != nil || c.era.twoWay() }

// Wait puts a request for input to the client at once, and waits for the answer.
func (c *Call) Wait(ctx context.Context, request mcp.InputRequest) (json.RawMessage, error) {
	request, err := c.prepare(request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := c.srv.inputContext(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	if c.task == nil {
		return c.era.request(ctx, c, request.Method, request.Params)
	}
	a := c.task.ask(ctx, map[string]mcp.InputRequest{"input": request})["input"]
	return a.result, a.err
}

// Wait is [Call.Wait] for a request that belongs to no call.
func (c *Conn) Wait(ctx context.Context, request mcp.InputRequest) (json.RawMessage, error) {
	g := c.greeting.Load()
	if g == nil {
		return nil, errOneWay
	}
	request, err := (&Call{era: handshake{}, rev: g.rev, caps: g.caps}).prepare(request)
	if err != nil {
		return nil, err
	}
	return c.Request(ctx, request.Method, request.Params)
}

// Answers returns the answers that the client has given so far.
func (c *Call) Answers() map[string]json.RawMessage {
	c.inputs.mu.Lock()
	defer c.inputs.mu.Unlock()
	answers := make(map[string]json.RawMessage, len(c.inputs.answers))
	for key, a := range c.inputs.answers {
		if a.err == nil {
			answers[key] = a.result
		}
	}
	return answers
}

// Forget drops the answer under key.
func (c *Call) Forget(key string) {
	c.inputs.mu.Lock()
	defer c.inputs.mu.Unlock()
	delete(c.inputs.answers, key)
}

// State returns what was last given to SetState, in this run or an earlier one.
func (c *Call) State() []byte {
	c.inputs.mu.Lock()
	defer c.inputs.mu.Unlock()
	return slices.Clone(c.inputs.state)
}

// SetState keeps state for the handler's later runs.
func (c *Call) SetState(state []byte) {
	c.inputs.mu.Lock()
	defer c.inputs.mu.Unlock()
	c.inputs.state = slices.Clone(state)
}

// CheckForm validates the content of an accepted form.
func (c *Call) CheckForm(schema, content []byte) error {
	compiled, err := c.srv.forms.Compile(schema)
	if err != nil {
		return fmt.Errorf("the schema of a form: %w", err)
	}
	if codec.IsNull(content) {
		content = []byte("{}")
	}
	if err := compiled.Validate(content); err != nil {
		return fmt.Errorf("the answer does not fit the form: %w", err)
	}
	return nil
}
