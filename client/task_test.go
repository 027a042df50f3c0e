package client_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
)

// taskServer has a tool that runs as a task, is polled every 50 seconds, and
// asks one question after two polls.
func taskServer(version string) *mcptest.Server {
	task := func(status, more string) raw {
		return fmt.Appendf(nil, `{"taskId":"k","status":%q,"pollInterval":50000,"pollIntervalMs":50000%s}`, status, more)
	}
	working := task("working", "")
	srv := &mcptest.Server{Protocol: version, Methods: scripts{mcp.MethodCancelTask: mcptest.Respond(raw(`{}`))}}
	if version == modern {
		asking := task("input_required", ","+askForm)
		srv.Tools = scripts{"t": mcptest.Respond(task("working", `,"resultType":"task"`))}
		srv.Methods[mcp.MethodUpdateTask] = mcptest.Respond(raw(`{}`))
		srv.Methods[mcp.MethodGetTask] = mcptest.Respond(working, working, asking, asking, task("completed", `,"result":{"content":[{"type":"text","text":"ada"}]}`))
		return srv
	}
	srv.Capabilities = &mcp.ServerCapabilities{Tools: &mcp.ListCapability{}, Tasks: mcp.Fields{"requests": raw(`{"tools":{"call":{}}}`)}}
	srv.Definitions = []mcp.Tool{{Name: "t", Execution: &mcp.ToolExecution{TaskSupport: mcp.TaskRequired}}}
	srv.Tools = scripts{"t": func(_ context.Context, x exchange) any {
		if x.Param("task") == nil {
			return mcp.Errorf(mcp.CodeMethodNotFound, "only as a task")
		}
		return raw(`{"task":` + string(working) + `}`)
	}}
	srv.Methods[mcp.MethodGetTask] = mcptest.Respond(working, working, task("input_required", ""))
	srv.Methods[mcp.MethodTaskResult] = asks(legacy, mcp.MethodElicit, formParams)
	return srv
}

func TestTask(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		srv := taskServer(version)
		want(t, connect(t, srv, client.Options{Handlers: *answering("ada")}).Call(t.Context(), "t", nil), client.OK, "ada")
		if n := len(srv.Received(mcp.MethodUpdateTask)); version == modern && n != 1 {
			t.Errorf("answered %d times", n)
		}
	})
}

func TestTaskIsCanceled(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		srv := taskServer(version)
		h := connect(t, srv, client.Options{}).Start(t.Context(), "t", nil)
		time.Sleep(time.Second)
		h.Cancel("")
		want(t, h.Wait(t.Context()), client.Canceled, "")
		synctest.Wait()
		if len(srv.Received(mcp.MethodCancelTask)) != 1 || len(srv.Received(mcp.NotifyCancelled)) != 0 {
			t.Errorf("sent %s", srv.Received(""))
		}
	})
}

func TestTaskIsPickedUp(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		srv := taskServer(version)
		first := connect(t, srv, client.Options{})
		h := first.Start(t.Context(), "t", nil)
		time.Sleep(time.Second)
		cp := h.Detach()
		first.Close()
		want(t, connect(t, srv, client.Options{Handlers: *answering("ada")}).Call(t.Context(), "t", nil, client.WithResume(cp)), client.OK, "ada")
		if len(srv.Received(mcp.MethodCancelTask)) != 0 || len(srv.Received(mcp.MethodCallTool)) != 1 {
			t.Errorf("sent %s", srv.Received(""))
		}
	})
}
