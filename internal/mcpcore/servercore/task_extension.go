package servercore

// This file has tasks as the extension defines them: the server decides on one,
// and tasks/get shows its questions and its result.

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/adapt"
	"github.com/patchbay/patchbay/mcp"
)

func (c *Call) acceptsTasks() bool {
	return c.rev.TaskExtension && codec.IsObject(codec.Get(c.caps, "extensions", mcp.ExtensionTasks))
}

// RefusesTasks reports whether the client could have declared the extension, and has not.
func (c *Call) RefusesTasks() bool { return c.rev.TaskExtension && !c.acceptsTasks() }

// CanDefer reports whether [Call.Defer] may be used.
func (c *Call) CanDefer() bool {
	return c.task == nil && c.method == mcp.MethodCallTool && c.hasTasks() && c.acceptsTasks()
}

// Defer answers a tool call that is under way with a task, in which rest does what
// remains. The handler returns the error as it is. Unless started, rest never runs.
func (c *Call) Defer(rest func(context.Context, *Call) (*mcp.CallToolResult, error)) (started bool, err error) {
	tool := &Tool{Def: mcp.Tool{Name: c.name}, Call: func(ctx context.Context, c *Call, _ json.RawMessage) (*mcp.CallToolResult, error) {
		return rest(ctx, c)
	}}
	if err := c.startTask(tool.run); err != nil {
		return false, c.protocolError(err)
	}
	return true, errInterim
}

func errNeedsTasks() error {
	return stateless{}.missing(&adapt.Unsupported{What: "tasks", Needs: []byte(`{"extensions":{"` + mcp.ExtensionTasks + `":{}}}`)})
}

func (stateless) wantsTask(c *Call, support mcp.TaskSupport) (bool, error) {
	switch {
	case support == mcp.TaskForbidden || c.srv.cfg.Relay || !c.hasTasks():
		return false, nil
	case support == mcp.TaskRequired && !c.acceptsTasks():
		return false, errNeedsTasks()
	}
	return c.acceptsTasks(), nil
}

func (stateless) announce(c *Call, t *task) error {
	c.resultType = mcp.ResultTask
	return c.put(t.summary())
}

// extensionTask is withTask for clients that must have declared the extension.
func extensionTask(handle func(*Call, *task) error) func(*Call) error {
	return func(c *Call) error {
		if !c.acceptsTasks() {
			return errNeedsTasks()
		}
		return withTask(handle)(c)
	}
}

// detail encodes the task with its questions or its outcome. The caller holds t.mu.
func (t *task) detail() ([]byte, error) {
	out := t.header()
	out.Error = t.failure
	if t.status == mcp.TaskInputRequired {
		out.InputRequests = map[string]mcp.InputRequest{}
		for key, q := range t.questions {
			out.InputRequests[key] = q.request
		}
	}
	if t.result != nil {
		members, err := appendToolResult([]byte{'{'}, t.call.rev, t.result)
		if err != nil {
			return nil, err
		}
		rest, err := codec.Marshal(mcp.Result{ResultType: mcp.ResultComplete, Meta: t.result.Meta})
		if err != nil {
			return nil, err
		}
		out.Result = append(codec.AppendMembers(members, rest), '}')
	}
	return codec.Marshal(out)
}

func getDetailedTask(c *Call, t *task) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	detail, err := t.detail()
	if err == nil {
		c.out = codec.AppendMembers(c.out, detail)
	}
	return err
}

func updateTask(c *Call, t *task) error {
	answers, err := readAnswers(c.answers)
	for key, result := range answers {
		t.settle(key, answer{result: result})
	}
	return err
}

// tellListeners sends the task to the streams that follow it. The caller holds t.mu.
func (t *task) tellListeners() {
	if detail, err := t.detail(); err == nil {
		t.call.srv.watchers.tell(mcp.NotifyTask, detail, func(w *watcher) bool { return slices.Contains(w.tasks, t.id) })
	}
}

// replay tells a new listener what it may have missed since the task was made.
func (t *task) replay(w *watcher) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if detail, err := t.detail(); err == nil && t.status != mcp.TaskWorking {
		w.tell(mcp.NotifyTask, detail)
	}
}
