package clientcore

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/mcp"
)

// The time between polls of a task, in milliseconds, where the server names none
// or an unreasonable one.
const (
	defaultPoll = 500
	minPoll     = 10
	maxPoll     = 60_000
)

// How often in a row a failed request about a task is repeated, and the first
// pause before that, which then doubles.
const (
	maxRepolls  = 6
	firstRepoll = 250 * time.Millisecond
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
func (k *call) adoptTask(task *mcp.Task) {
	id := task.TaskID
	k.conn.mu.Lock()
	k.taskID, k.news = id, make(chan struct{}, 1)
	k.conn.tasks[id] = k
	k.conn.mu.Unlock()
	k.mayHaveRun = true
	if k.OnTask != nil {
		k.OnTask(task)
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

// pollTask fetches the state of a task, after the pause that its last state asks for.
func (k *call) pollTask(id string, last *mcp.Task) (*mcp.Task, error) {
	if last.Status != "" {
		pause := min(max(cmp.Or(last.PollIntervalMs, last.PollInterval, defaultPoll), minPoll), maxPoll)
		if err := k.rest(time.Duration(pause) * time.Millisecond); err != nil {
			return nil, err
		}
	}
	result, err := k.inquire(mcp.MethodGetTask, id)
	if err != nil {
		return nil, err
	}
	task, err := decodeTask(result)
	if err == nil && k.OnTask != nil {
		task.TaskID = id // whatever the server says
		k.OnTask(task)
	}
	return task, err
}

// rest pauses between two requests about a task. News from the server cuts it short.
func (k *call) rest(pause time.Duration) error {
	k.conn.mu.Lock()
	k.touch()
	k.idleEnd += pause
	news := k.news
	k.conn.mu.Unlock()
	timer := time.AfterFunc(pause, func() { nudge(news) })
	defer timer.Stop()
	return k.await(news)
}

// inquire asks about a task. That changes nothing, so it is repeated after a
// failure that may pass: one bad gateway must not cost an hour's work.
func (k *call) inquire(method, id string) ([]byte, error) {
	for failures := 0; ; failures++ {
		result, err := k.exchange(taskTrip(method, id))
		pause, passing := firstRepoll<<failures, errors.Is(err, transport.ErrDisconnected)
		if e, ok := errors.AsType[*transport.HTTPError](err); ok {
			_, answered := errors.AsType[*mcp.Error](e)
			pause = min(max(pause, e.RetryAfter), maxPoll*time.Millisecond)
			passing = e.Status == http.StatusTooManyRequests || e.Status > 500 || e.Status == 500 && !answered
		}
		if !passing || failures == maxRepolls || k.conn.Err() != nil {
			return result, err
		}
		k.conn.cfg.Logger.Debug("asking about a task again", "error", err)
		if err := k.rest(pause); err != nil {
			return nil, err
		}
	}
}
