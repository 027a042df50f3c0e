package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// An outcome is how an upstream request ended: with err, or the result of its method.
type outcome struct {
	tool     *mcp.CallToolResult
	prompt   *mcp.GetPromptResult
	resource *mcp.ReadResourceResult

	err        error
	mayHaveRun bool
}

// A sender makes an upstream request.
type sender func(context.Context, []client.CallOption) outcome

// relayed is an upstream request under way.
type relayed struct {
	caller   *caller
	owner    string                         // the upstream
	current  atomic.Pointer[server.Request] // a parked call is taken up by another
	progress throttle
	options  [4]client.CallOption
	*parking // nil unless caller.mayPark
}

// relayKey finds the *relayed in the context of a question's handler.
type relayKey struct{}

func (r *relayed) request() *server.Request { return r.current.Load() }

// relay makes an upstream request for req, and takes its progress, logs and
// questions to the client. The outcome's error is fit for a handler to return.
func (g *Gateway) relay(ctx context.Context, req *server.Request, c *caller, owner string, send sender) outcome {
	var earlier round
	if !req.CanWait() {
		var err error
		if earlier, err = readRound(req.State()); err != nil {
			return outcome{err: err}
		}
	}
	if earlier.Ticket != "" {
		r, err := g.lot.take(earlier.Ticket)
		if err != nil {
			return outcome{err: err}
		}
		return g.attend(ctx, req, r)
	}

	r := &relayed{caller: c, owner: owner}
	r.current.Store(req)
	opts := append(r.options[:0], c.identity)
	if req.WantsProgress() {
		r.progress.send = func(p mcp.Progress) { r.request().Progress(p) }
		opts = append(opts, client.WithProgress(r.progress.report))
	}
	if level := req.LogLevel(); level != "" {
		opts = append(opts, client.WithLog(level, func(m mcp.LogMessage) {
			_ = r.request().Log(m) // between the rounds of a call there is nobody to tell
		}))
	}
	if !req.CanWait() {
		if checkpoint := g.checkpoint(req, owner, earlier); checkpoint != nil {
			opts = append(opts, client.WithResume(checkpoint))
		}
	}
	if c.mayPark {
		g.detach(r, send, opts)
		return g.attend(ctx, req, r)
	}
	return g.conclude(ctx, req, g.send(ctx, r, send, opts))
}

func (g *Gateway) send(ctx context.Context, r *relayed, send sender, opts []client.CallOption) outcome {
	out := send(context.WithValue(ctx, relayKey{}, r), opts)
	r.progress.release()
	if _, lent := r.caller.lentRoots.LoadAndDelete(r.owner); lent {
		g.recallRoots(r.owner)
	}
	return out
}

// conclude turns how the upstream request ended into how the client's does.
func (g *Gateway) conclude(ctx context.Context, req *server.Request, out outcome) outcome {
	if out.err == nil {
		return out
	}
	if suspended, ok := errors.AsType[*client.Suspended](out.err); ok {
		return outcome{err: suspend(req, suspended.Checkpoint)}
	}
	return outcome{err: g.explain(ctx, req, out)}
}

// roundVersion is the format of a round. Replicas of two releases may meet.
const roundVersion = 1

// A round is what travels, sealed, through a client that was asked for input.
type round struct {
	Version int `json:"version"`
	// Ticket names a call that is parked in this process.
	Ticket string `json:"ticket,omitempty"`

	// The rest is a checkpoint, which any replica can take up.
	TaskID    string                     `json:"taskId,omitempty"`
	State     *string                    `json:"state,omitempty"`
	Responses map[string]json.RawMessage `json:"responses,omitempty"` // those that the gateway gave itself
}

func readRound(state []byte) (r round, err error) {
	if len(state) == 0 {
		return round{}, nil
	}
	if json.Unmarshal(state, &r) != nil || r.Version != roundVersion {
		return round{}, mcp.Errorf(mcp.CodeInvalidParams, "the requestState is from another release of the gateway: start the call again")
	}
	return r, nil
}

// leave keeps r for the client's next request, and asks for that request.
func (r round) leave(req *server.Request) error {
	var state []byte
	if r.Ticket != "" || r.TaskID != "" || r.State != nil || len(r.Responses) > 0 {
		r.Version = roundVersion
		var err error
		if state, err = json.Marshal(r); err != nil {
			return err
		}
	}
	req.SetState(state)
	return server.ErrInputRequired
}

// suspend passes an upstream's open questions on to the client, under their own keys.
func suspend(req *server.Request, cp *client.Checkpoint) error {
	for key := range req.Answers() {
		req.Forget(key) // the upstream has had them, and may use a key again
	}
	for key, request := range cp.Requests {
		if cp.Responses[key] != nil {
			continue
		}
		if _, err := req.Ask(key, request); !errors.Is(err, server.ErrInputRequired) {
			return err
		}
	}
	return round{TaskID: cp.TaskID, State: cp.State, Responses: cp.Responses}.leave(req)
}

// checkpoint returns what takes the client's answers to the upstream, or nil in a
// call's first round. It is for the upstream to ask again for any that is missing.
func (g *Gateway) checkpoint(req *server.Request, owner string, earlier round) *client.Checkpoint {
	responses := req.Answers()
	if earlier.Version == 0 {
		// Without state, nothing shows that these answers were asked for.
		if len(responses) == 0 || hadHandshake(g.status(owner)) {
			return nil
		}
	}
	cp := &client.Checkpoint{
		Version: 1, TaskID: earlier.TaskID, State: earlier.State,
		Requests: map[string]mcp.InputRequest{}, Responses: map[string]json.RawMessage{},
	}
	for key, response := range responses {
		if response = g.vetted(owner, response); response != nil {
			cp.Requests[key], cp.Responses[key] = mcp.InputRequest{}, response
		}
	}
	for key, response := range earlier.Responses {
		cp.Requests[key], cp.Responses[key] = mcp.InputRequest{}, response
	}
	return cp
}

// vetted returns an answer without its _meta, or nil if it offers roots in place
// of the operator's.
func (g *Gateway) vetted(owner string, response json.RawMessage) json.RawMessage {
	var members mcp.Fields
	if json.Unmarshal(response, &members) != nil {
		return nil
	}
	if u := g.upstreams[owner]; members["roots"] != nil && (u == nil || u.roots.List != nil) {
		return nil
	}
	delete(members, "_meta")
	response, _ = json.Marshal(members) // it was read as JSON
	return response
}
