package clientcore

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// The time between polls of a task, in milliseconds, where the server names none
// or an unreasonable one.
const (
	defaultPoll = 500
	minPoll     = 10
	maxPoll     = 60_000
)

func taskTrip(method, id string) trip {
	return trip{method: method, name: id, params: Object("taskId", id)}
}

func decodeTask(result []byte) (*mcp.Task, error) {
	var task mcp.Task
	if err := codec.Unmarshal(result, &task); err != nil {
		return nil, fmt.Errorf("a malformed task: %w", err)
	}
	if task.TaskID == "" || task.Status == "" {
		return nil, errors.New("a task without an id or a status")
	}
	return &task, nil
}

// adoptTask makes the call the one that follows a task.
func (k *call) adoptTask(id string) {
	k.conn.mu.Lock()
	k.taskID, k.news = id, make(chan struct{}, 1)
	k.conn.tasks[id] = k
	k.conn.mu.Unlock()
	k.mayHaveRun = true
	if k.OnTask != nil {
		k.OnTask(id)
	}
}

// forgetTask leaves the call's task, if any, to itself. It needs Conn.mu.
func (k *call) forgetTask() {
	if k.taskID != "" && k.conn.tasks[k.taskID] == k {
		delete(k.conn.tasks, k.taskID)
	}
	k.taskID = ""
}

// endTask returns the error for a task that failed or was cancelled.
func (k *call) endTask(task *mcp.Task) error {
	k.conn.mu.Lock()
	k.forgetTask()
	k.conn.mu.Unlock()
	if task.Error != nil {
		task.Error.Code = cmp.Or(task.Error.Code, mcp.CodeInternalError)
		return task.Error
	}
	return fmt.Errorf("the server reports the task as %s: %s", task.Status, cmp.Or(task.StatusMessage, "no reason given"))
}

func (c *Conn) receiveTaskNews(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if k := c.tasks[id]; k != nil {
		nudge(k.news)
	}
}

// pollTask fetches the state of a task, after the pause that its last state asks
// for. News from the server cuts the pause short.
func (k *call) pollTask(id string, last *mcp.Task) (*mcp.Task, error) {
	if last.Status != "" {
		pause := time.Duration(min(max(cmp.Or(last.PollIntervalMs, last.PollInterval, defaultPoll), minPoll), maxPoll)) * time.Millisecond
		k.conn.mu.Lock()
		k.touch()
		k.idleEnd += pause
		news := k.news
		k.conn.mu.Unlock()
		timer := time.AfterFunc(pause, func() { nudge(news) })
		defer timer.Stop()
		if err := k.await(news); err != nil {
			return nil, err
		}
	}
	result, err := k.exchange(taskTrip(mcp.MethodGetTask, id))
	if err != nil {
		return nil, err
	}
	return decodeTask(result)
}
