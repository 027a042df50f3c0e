package gateway

import (
	"encoding/json"
	"errors"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
)

// roundVersion is the format of a round. Replicas of two releases may meet.
const roundVersion = 1

// A round is what travels, sealed, through a client that was asked for input.
type round struct {
	Version int `json:"version"`
	// Ticket names a call that is parked in this process.
	Ticket string `json:"ticket,omitempty"`

	// Login names the upstream whose login link the client was given, and Link is its ticket.
	Login string `json:"login,omitempty"`
	Link  string `json:"link,omitempty"`
	// Shown are the arguments that the client's user was asked to approve, and
	// Approved those that they have.
	Shown    json.RawMessage `json:"shown,omitempty"`
	Approved json.RawMessage `json:"approved,omitempty"`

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
func (r round) leave(req *request) error {
	var state []byte
	if r.Ticket != "" || r.Login != "" || r.Shown != nil || r.Approved != nil || r.TaskID != "" || r.State != nil || len(r.Responses) > 0 {
		r.Version = roundVersion
		var err error
		if state, err = codec.Marshal(r); err != nil {
			return err
		}
	}
	req.SetState(state)
	return servercore.ErrInputRequired
}

// forgetAnswers drops those that have been acted on, since a key may be used again.
func forgetAnswers(req *request) {
	for key := range req.Answers() {
		req.Forget(key)
	}
}

// suspend passes an upstream's open questions on to the client, under their own keys.
func suspend(req *request, cp *client.Checkpoint, approved json.RawMessage) error {
	forgetAnswers(req)
	for key, request := range cp.Requests {
		if cp.Responses[key] != nil {
			continue
		}
		if _, err := req.Ask(key, request); !errors.Is(err, servercore.ErrInputRequired) {
			return err
		}
	}
	return round{Approved: approved, TaskID: cp.TaskID, State: cp.State, Responses: cp.Responses}.leave(req)
}

// checkpoint returns what takes the client's answers to the upstream, or nil in a
// call's first round. It is for the upstream to ask again for any that is missing.
func (d *desk) checkpoint(req *request, owner string, earlier round) *client.Checkpoint {
	if earlier.Login != "" || earlier.Shown != nil {
		return nil // the question was the gateway's own, and the call has yet to be sent
	}
	responses := req.Answers()
	if earlier.Version == 0 {
		// Without state, nothing shows that these answers were asked for.
		if len(responses) == 0 || hadHandshake(d.status(owner)) {
			return nil
		}
	}
	cp := &client.Checkpoint{
		Version: 1, TaskID: earlier.TaskID, State: earlier.State,
		Requests: map[string]mcp.InputRequest{}, Responses: map[string]json.RawMessage{},
	}
	for key, response := range responses {
		if response = d.vetted(owner, response); response != nil {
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
func (d *desk) vetted(owner string, response json.RawMessage) json.RawMessage {
	var members mcp.Fields
	if json.Unmarshal(response, &members) != nil {
		return nil
	}
	if members["roots"] != nil && d.fixedRoots(owner).List != nil {
		return nil
	}
	delete(members, "_meta")
	response, _ = json.Marshal(members) // it was read as JSON
	return response
}
