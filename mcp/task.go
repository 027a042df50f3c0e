package mcp

import "encoding/json"

// TaskStatus is the state of a [Task].
type TaskStatus string

// The states of a task. The last three are final.
const (
	TaskWorking       TaskStatus = "working"
	TaskInputRequired TaskStatus = "input_required"
	TaskCompleted     TaskStatus = "completed"
	TaskFailed        TaskStatus = "failed"
	TaskCancelled     TaskStatus = "cancelled"
)

// Final reports whether a task in this state will change no more.
func (s TaskStatus) Final() bool {
	return s == TaskCompleted || s == TaskFailed || s == TaskCancelled
}

// TaskRequest asks a 2025-11-25 server to run a call as a task.
type TaskRequest struct {
	TTL   *int64 `json:"ttl,omitzero"` // how long to keep the task, in milliseconds
	Extra Fields `json:",embed"`
}

// Task is a call that runs apart from its request. 2025-11-25 and the tasks
// extension spell its times differently; each is a number of milliseconds, and
// a time to live is null for no limit.
type Task struct {
	TaskID        string     `json:"taskId"`
	Status        TaskStatus `json:"status"`
	StatusMessage string     `json:"statusMessage,omitzero"`
	CreatedAt     string     `json:"createdAt"`     // ISO 8601
	LastUpdatedAt string     `json:"lastUpdatedAt"` // ISO 8601

	// In 2025-11-25.
	TTL          json.RawMessage `json:"ttl,omitzero"`
	PollInterval float64         `json:"pollInterval,omitzero"`

	// In the extension.
	TTLMs          json.RawMessage         `json:"ttlMs,omitzero"`
	PollIntervalMs float64                 `json:"pollIntervalMs,omitzero"`
	InputRequests  map[string]InputRequest `json:"inputRequests,omitzero"`
	Result         json.RawMessage         `json:"result,omitzero"`
	Error          *Error                  `json:"error,omitzero"`
	ResultType     ResultType              `json:"resultType,omitzero"`

	Meta  Meta   `json:"_meta,omitzero"`
	Extra Fields `json:",embed"`
}

// TaskParams names a task: to poll it, cancel it, or give it input.
type TaskParams struct {
	TaskID         string                     `json:"taskId"`
	InputResponses map[string]json.RawMessage `json:"inputResponses,omitzero"`
	Meta           Meta                       `json:"_meta,omitzero"`
	Extra          Fields                     `json:",embed"`
}
