package servercore

// This file has tasks as 2025-11-25 defines them: the client asks for one, and
// fetches its result and its questions with tasks/result.

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/adapt"
	"github.com/patchbay/patchbay/mcp"
)

func (c *Call) hasTasks() bool { return adapt.HasTasks(c.srv.declared.Load()) }

func (handshake) wantsTask(c *Call, support mcp.TaskSupport) (bool, error) {
	asked := codec.IsObject(c.taskRequest)
	switch {
	case !asked && support != mcp.TaskRequired, !c.rev.CoreTasks, !c.hasTasks():
		return false, nil
	case !asked:
		return false, mcp.Errorf(mcp.CodeMethodNotFound, "tool %q runs only as a task", c.name)
	case support == mcp.TaskForbidden:
		return false, mcp.Errorf(mcp.CodeMethodNotFound, "tool %q does not run as a task", c.name)
	}
	return true, nil
}

func (handshake) announce(c *Call, t *task) error {
	return c.put(struct {
		Task mcp.Task `json:"task"`
	}{t.summary()})
}

// tellConn sends the status to the connection that made the task. The caller
// holds t.mu.
func (t *task) tellConn() {
	if params, err := codec.Marshal(t.header()); err == nil {
		_ = t.call.conn.Notify(mcp.NotifyTaskStatus, params) // clients may not rely on it
	}
}

func (t *task) reference() []byte { return append(codec.AppendString([]byte(`{"taskId":`), t.id), '}') }

// relate marks params as belonging to t, which may be nil.
func (t *task) relate(params []byte) []byte {
	if t == nil {
		return params
	}
	var members mcp.Result
	if params != nil && codec.Unmarshal(params, &members) != nil {
		return params
	}
	members.Meta = without(members.Meta)
	members.Meta[mcp.MetaRelatedTask] = t.reference()
	if related, err := codec.Marshal(members); err == nil {
		return related
	}
	return params
}

// awaitTask serves tasks/result. While it waits, it puts the task's questions to
// the client, and leaves those that are still open to the next such request.
func awaitTask(c *Call, t *task) error {
	ctx, cancel := context.WithCancel(c.ctx)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()
	for {
		t.mu.Lock()
		status, changed := t.status, t.changed
		for key, q := range t.questions {
			if !q.claimed {
				q.claimed = true
				asking.Go(func() { t.relay(ctx, c, key, q) })
			}
		}
		t.mu.Unlock()
		if status.Final() {
			return t.outcome(c)
		}
		select {
		case <-changed:
		case <-c.conn.hungUp:
			return ErrDisconnected
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (t *task) relay(ctx context.Context, via *Call, key string, q *question) {
	result, err := via.era.request(ctx, via, q.request.Method, t.relate(q.request.Params))
	if err == nil || ctx.Err() == nil && !errors.Is(err, ErrDisconnected) {
		t.settle(key, answer{result, err})
		return
	}
	<-ctx.Done() // or this request would claim the question again at once
	t.update(func() bool {
		q.claimed = false
		return true
	})
}

// outcome answers c as the call of a finished task would have been answered.
func (t *task) outcome(c *Call) (err error) {
	switch {
	case t.failure != nil:
		return t.failure
	case t.result == nil:
		return invalidParams("the task was canceled and has no result")
	}
	c.resultMeta = without(t.result.Meta)
	c.resultMeta[mcp.MetaRelatedTask] = t.reference()
	c.out, err = appendToolResult(c.out, c.rev, t.result)
	return err
}

func cancelTask(c *Call, t *task) error {
	if !t.withdraw() {
		return invalidParams("the task has ended already, as %s", t.summary().Status)
	}
	return c.put(t.summary())
}

// listTasks shows a principal its tasks. Anonymous callers cannot be told apart,
// so each sees those of its own connection.
func listTasks(c *Call) error {
	after, err := readCursor(c.params)
	if err != nil {
		return err
	}
	var page struct {
		Tasks      []mcp.Task `json:"tasks"`
		NextCursor string     `json:"nextCursor,omitzero"`
	}
	for _, t := range c.srv.tasks.all() {
		if t.id > after && c.findTask(t.id) != nil && (c.principal.ID != "" || t.call.conn == c.conn) {
			page.Tasks = append(page.Tasks, t.summary())
		}
	}
	slices.SortFunc(page.Tasks, func(a, b mcp.Task) int { return strings.Compare(a.TaskID, b.TaskID) })
	if size := c.srv.cfg.Limits.PageSize; len(page.Tasks) > size {
		page.Tasks, page.NextCursor = page.Tasks[:size], cursorAfter(page.Tasks[size-1].TaskID)
	}
	return c.put(page)
}
