package client

import (
	"encoding/json"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/mcp"
)

const checkpointVersion = 1

// Checkpoint is a call that was put aside, as data to store as JSON and to give
// to [WithResume]. It can hold what a person answered, so keep it private.
type Checkpoint struct {
	// Version is that of the format. WithResume refuses one that it does not know.
	Version int `json:"version"`
	// TaskID is set if the call is a task.
	TaskID string `json:"taskId,omitempty"`
	// State is the server's own, to be sent back as it is.
	State *string `json:"state,omitempty"`
	// Requests are what the server asked. On resuming, those that have no entry
	// in Responses are put to the handlers again.
	Requests  map[string]mcp.InputRequest `json:"requests,omitempty"`
	Responses map[string]json.RawMessage  `json:"responses,omitempty"`
}

func newCheckpoint(cp clientcore.Checkpoint) *Checkpoint {
	return &Checkpoint{Version: checkpointVersion, TaskID: cp.TaskID, State: cp.State, Requests: cp.Requests, Responses: cp.Responses}
}

// Suspended is the error of a call whose handler returned [ErrSuspend]. Its
// Checkpoint is nil if the call stopped before it was sent, to wait for approval.
type Suspended struct{ Checkpoint *Checkpoint }

func (*Suspended) Error() string { return "the call is suspended until it has its input" }
