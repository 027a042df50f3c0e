package servercore

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// pollInterval is how often clients are told to ask about a task.
const pollInterval = 250 * time.Millisecond

func outlived(ttl time.Duration) error {
	return &mcp.LimitError{Limit: "the life of a task in milliseconds", Max: ttl.Milliseconds()}
}

// A task is a tool call that runs apart from its request and its connection.
type task struct {
	id      string
	call    *Call // the copy that runs
	created time.Time
	ttl     time.Duration
	expiry  *time.Timer

	mu        sync.Mutex
	status    mcp.TaskStatus
	message   string
	updated   time.Time
	changed   chan struct{} // closed and replaced at each change
	questions map[string]*question
	usedKeys  map[string]bool
	result    *mcp.CallToolResult
	failure   *mcp.Error
}

// A question is an input that a task waits for.
type question struct {
	request mcp.InputRequest
	answer  chan answer
	claimed bool // a tasks/result request is putting it to the client
}

type taskTable struct {
	mu   sync.Mutex
	byID map[string]*task
}

// add makes room, if it must, by dropping the oldest task that has finished.
func (tt *taskTable) add(t *task, limit int) error {
	tt.mu.Lock()
	defer tt.mu.Unlock()
	if len(tt.byID) >= limit {
		var oldest *task
		for _, other := range tt.byID {
			if (oldest == nil || other.created.Before(oldest.created)) && other.call.ctx.Err() != nil {
				oldest = other
			}
		}
		if oldest == nil {
			return &refusal{Busy, &mcp.LimitError{Limit: "tasks", Max: int64(limit)}}
		}
		oldest.expiry.Stop()
		delete(tt.byID, oldest.id)
	}
	if tt.byID == nil {
		tt.byID = map[string]*task{}
	}
	tt.byID[t.id] = t
	t.expiry = time.AfterFunc(t.ttl, func() { tt.drop(t, outlived(t.ttl)) })
	return nil
}

func (tt *taskTable) drop(t *task, cause error) {
	tt.mu.Lock()
	t.expiry.Stop()
	delete(tt.byID, t.id)
	tt.mu.Unlock()
	t.end(mcp.TaskFailed, nil, mcp.Errorf(mcp.CodeInternalError, "%v", cause), cause)
}

func (tt *taskTable) all() []*task {
	tt.mu.Lock()
	defer tt.mu.Unlock()
	return slices.Collect(maps.Values(tt.byID))
}

func (tt *taskTable) clear() {
	for _, t := range tt.all() {
		tt.drop(t, ErrClosed)
	}
}

func servesTask(method string) bool { return strings.HasPrefix(method, "tasks/") }

// findTask returns a task of the caller's, made in the caller's era, or nil.
func (c *Call) findTask(id string) *task {
	c.srv.tasks.mu.Lock()
	defer c.srv.tasks.mu.Unlock()
	if t := c.srv.tasks.byID[id]; t != nil && t.call.principal.ID == c.principal.ID && t.call.era == c.era {
		return t
	}
	return nil
}

// withTask makes a handler for a method that names a task.
func withTask(handle func(*Call, *task) error) func(*Call) error {
	return func(c *Call) error {
		t := c.findTask(c.name)
		if t == nil {
			return invalidParams("there is no task %.100q; it may have expired, being %v", c.name, outlived(c.srv.cfg.Limits.TaskTTL))
		}
		return handle(c, t)
	}
}

// startTask has run go on as a task, and answers the call with that task.
func (c *Call) startTask(run func(*Call) (*mcp.CallToolResult, error)) error {
	s, now := c.srv, time.Now()
	t := &task{
		id: rand.Text(), created: now, updated: now, ttl: s.cfg.Limits.TaskTTL, status: mcp.TaskWorking,
		changed: make(chan struct{}), questions: map[string]*question{}, usedKeys: map[string]bool{},
	}
	if ms := codec.Int(codec.Get(c.taskRequest, "ttl")); c.rev.CoreTasks && ms > 0 && ms < t.ttl.Milliseconds() {
		t.ttl = time.Duration(ms) * time.Millisecond
	}
	worker := &Call{
		srv: s, conn: c.conn, principal: c.principal, era: c.era, rev: c.rev, task: t, reply: taskReply{t},
		meta: c.meta, info: c.info, caps: c.caps, token: c.token, args: c.args, method: c.method, name: c.name,
	}
	worker.inputs.answers, worker.inputs.state = c.inputs.answers, c.State()
	worker.ctx, worker.cancel = context.WithCancelCause(context.WithoutCancel(c.ctx))
	t.call = worker
	if err := s.tasks.add(t, s.cfg.Limits.Tasks); err != nil {
		worker.cancel(err)
		return err
	}
	err := c.era.announce(c, t)
	// A task whose id never reaches the client could not be stopped.
	if err = errors.Join(err, context.Cause(c.ctx)); err != nil {
		s.tasks.drop(t, err)
		return err
	}
	s.active.Add(1)
	go t.run(run)
	return nil
}

func (t *task) run(run func(*Call) (*mcp.CallToolResult, error)) {
	c := t.call
	var result *mcp.CallToolResult
	var err error = errPanic // stays if the handler ends its goroutine
	defer func() {
		switch {
		case err != nil:
			t.end(mcp.TaskFailed, nil, c.protocolError(err), nil)
		case result.IsError && c.rev.CoreTasks:
			t.end(mcp.TaskFailed, result, nil, nil)
		default:
			t.end(mcp.TaskCompleted, result, nil, nil)
		}
		c.srv.leave()
	}()
	err = c.srv.Guard(c.method, func() (err error) {
		if result, err = run(c); err != nil {
			return c.protocolError(err)
		}
		return nil
	})
}

// taskReply takes what a task's handler sends. Only 2025-11-25 has a way to pass
// that on.
type taskReply struct{ t *task }

func (r taskReply) Send(frame []byte) error {
	if c := r.t.call; c.rev.CoreTasks {
		return c.conn.out.Send(frame)
	}
	return nil
}

func (taskReply) Finish([]byte, Status) {}

// update runs edit unless the task has ended, tells those who watch it if edit
// changed anything, and reports whether it did.
func (t *task) update(edit func() bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.status.Final() || !edit() {
		return false
	}
	if !t.status.Final() {
		if t.status = mcp.TaskWorking; len(t.questions) > 0 {
			t.status = mcp.TaskInputRequired
		}
	}
	t.updated = time.Now()
	close(t.changed)
	t.changed = make(chan struct{})
	if t.call.rev.CoreTasks {
		t.tellConn()
	} else {
		t.tellListeners()
	}
	return true
}

// end gives the task its outcome unless it has one, and reports whether it did.
func (t *task) end(status mcp.TaskStatus, result *mcp.CallToolResult, failure *mcp.Error, cause error) bool {
	defer t.call.cancel(cause)
	return t.update(func() bool {
		t.status, t.result, t.failure, t.message = status, result, failure, ""
		if clear(t.questions); failure != nil {
			t.message = failure.Message
		}
		return true
	})
}

// withdraw cancels the task for the client, and reports whether it was running.
func (t *task) withdraw() bool { return t.end(mcp.TaskCancelled, nil, nil, &withdrawn{}) }

// describe sets the message that the next poll shows.
func (t *task) describe(message string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.status.Final() {
		t.message, t.updated = message, time.Now()
	}
}

// ask shows requests to the client, all at once, and waits for every answer.
func (t *task) ask(ctx context.Context, requests map[string]mcp.InputRequest) map[string]answer {
	asked := map[string]*question{}
	for key, request := range requests {
		asked[key] = &question{request: request, answer: make(chan answer, 1)}
	}
	t.update(func() bool {
		for key, q := range asked {
			// A key must name one request for the whole life of the task.
			unique := key
			for n := 2; t.usedKeys[unique]; n++ {
				unique = key + "-" + strconv.Itoa(n)
			}
			t.usedKeys[unique], t.questions[unique] = true, q
		}
		return len(asked) > 0
	})
	answers := map[string]answer{}
	for key, q := range asked {
		select {
		case answers[key] = <-q.answer:
		case <-ctx.Done():
			answers[key] = answer{err: context.Cause(ctx)}
			t.update(func() bool {
				maps.DeleteFunc(t.questions, func(_ string, other *question) bool { return other == q })
				return true
			})
		}
	}
	return answers
}

// settle answers the open question under key, if there is one.
func (t *task) settle(key string, a answer) {
	t.update(func() bool {
		q := t.questions[key]
		if q != nil {
			delete(t.questions, key)
			q.answer <- a
		}
		return q != nil
	})
}

// header returns what both forms say of a task. The caller holds t.mu.
func (t *task) header() mcp.Task {
	const layout = "2006-01-02T15:04:05.000Z"
	out := mcp.Task{
		TaskID: t.id, Status: t.status, StatusMessage: t.message,
		CreatedAt: t.created.UTC().Format(layout), LastUpdatedAt: t.updated.UTC().Format(layout),
	}
	ttl, poll := strconv.AppendInt(nil, t.ttl.Milliseconds(), 10), float64(pollInterval.Milliseconds())
	if t.call.rev.CoreTasks {
		out.TTL, out.PollInterval = ttl, poll
	} else {
		out.TTLMs, out.PollIntervalMs = ttl, poll
	}
	return out
}

func (t *task) summary() mcp.Task {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.header()
}
