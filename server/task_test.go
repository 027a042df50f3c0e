package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

func taskTool(name string, support mcp.TaskSupport) mcp.Tool {
	return mcp.Tool{Name: name, Execution: &mcp.ToolExecution{TaskSupport: support}}
}

// answer is call for a connection that also hears of tasks' status.
func (p *peer) answer(method, params string) frame {
	p.t.Helper()
	p.send(p.request(method, params, ""))
	return p.nextButStatus()
}

func (p *peer) nextButStatus() frame {
	p.t.Helper()
	for {
		if f := p.next(); f.at("method").text() != mcp.NotifyTaskStatus {
			return f
		}
	}
}

// startTask returns the member that names the new task.
func (p *peer) startTask(tool string) string {
	p.t.Helper()
	result := p.answer("tools/call", `"name":"`+tool+`","task":{}`).at("result")
	if p.version != modern {
		result = result.at("task")
	}
	contains(p.t, result.at("taskId"), `"`)
	return `"taskId":` + string(result.at("taskId"))
}

func (p *peer) poll(task string) frame {
	p.t.Helper()
	synctest.Wait()
	return p.answer("tasks/get", task).at("result")
}

func TestTaskOutlivesItsConnection(t *testing.T) {
	eachOf(t, func(t *testing.T, version string) {
		synctest.Test(t, func(t *testing.T) {
			srv := newServer(t, server.Options{})
			g := addGate(t, srv, taskTool("slow", mcp.TaskOptional))
			first := dial(t, srv, version, withTasks)
			task := first.startTask("slow")
			first.in.Close()
			must(t, <-first.served)

			p := dial(t, srv, version, withTasks)
			equal(t, p.poll(task).at("status").text(), "working")
			close(g.release)
			state := p.poll(task)
			equal(t, state.at("status").text(), "completed")
			if version != modern {
				state = p.answer("tasks/result", task)
				equal(t, state.at("result", "_meta", mcp.MetaRelatedTask), frame("{"+task+"}"))
			}
			equal(t, state.said(), "released")
			time.Sleep(time.Hour + time.Second)
			equal(t, p.answer("tasks/get", task).code(), "-32602")
		})
	}, modern, handshake)
}

func TestTaskEndings(t *testing.T) {
	eachOf(t, func(t *testing.T, version string) {
		synctest.Test(t, func(t *testing.T) {
			srv := newServer(t, server.Options{Limits: server.Limits{Tasks: 2}})
			g := addGate(t, srv, taskTool("slow", mcp.TaskOptional))
			addToolAs(t, srv, taskTool("fails", mcp.TaskOptional), func(context.Context, *server.Request) (string, error) { return "", errors.New("no") })
			addToolAs(t, srv, taskTool("panics", mcp.TaskOptional), func(context.Context, *server.Request) (string, error) { panic("no") })
			p := dial(t, srv, version, withTasks)
			equal(t, p.poll(p.startTask("fails")).at("status").text(), map[string]string{modern: "completed", handshake: "failed"}[version])
			contains(t, p.poll(p.startTask("panics")), `"failed"`, "panicked")

			p.startTask("slow") // finished tasks make room, and running ones do not
			task := p.startTask("slow")
			contains(t, p.answer("tools/call", `"name":"slow","task":{}`).at("error"), "limit on tasks (2)")
			equal(t, p.answer("tasks/cancel", task).code(), "")
			equal(t, errors.Is(<-g.stopped, context.Canceled), true)
			equal(t, p.poll(task).at("status").text(), "cancelled")
			equal(t, p.answer("tasks/cancel", task).code(), map[string]string{modern: "", handshake: "-32602"}[version])
			srv.Close()
			equal(t, errors.Is(<-g.stopped, server.ErrClosed), true)
		})
	}, modern, handshake)
}

func TestWhoGetsATask(t *testing.T) {
	srv := newServer(t, server.Options{})
	addTool(t, srv, "plain", sayOK)
	addToolAs(t, srv, taskTool("may", mcp.TaskOptional), sayOK)
	addToolAs(t, srv, taskTool("must", mcp.TaskRequired), sayOK)

	p := dial(t, srv, modern, "{}")
	equal(t, p.greeted.at("capabilities", "extensions", mcp.ExtensionTasks), "{}")
	equal(t, p.tool("may", "{}").said(), "ok")
	contains(t, p.tool("must", "{}").at("error"), "-32021", mcp.ExtensionTasks)
	equal(t, p.call("tasks/get", `"taskId":"x"`).code(), "-32021")

	p = dial(t, srv, handshake, "{}")
	equal(t, p.greeted.at("capabilities", "tasks", "requests", "tools", "call"), "{}")
	equal(t, p.tool("may", "{}").said(), "ok")
	equal(t, p.tool("must", "{}").code(), "-32601")
	equal(t, p.call("tools/call", `"name":"plain","task":{}`).code(), "-32601")
	equal(t, p.answer("tools/call", `"name":"must","task":{"ttl":5000}`).at("result", "task", "ttl"), "5000")
	equal(t, len(p.answer("tasks/list", "").at("result", "tasks").list()), 1)
	equal(t, dial(t, srv, handshake, "{}").call("tasks/list", "").at("result", "tasks"), "[]")

	p = dial(t, srv, mcp.Protocol20250618, "{}")
	equal(t, strings.Contains(string(p.greeted), "tasks"), false)
	equal(t, p.tool("must", "{}").said(), "ok")
}

func TestTaskAsksThroughItsResultRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t, server.Options{})
		addToolAs(t, srv, taskTool("ask", mcp.TaskRequired), askName)
		p := dial(t, srv, handshake, withTasks)
		task := p.startTask("ask")
		equal(t, p.poll(task).at("status").text(), "input_required")

		// A question that is abandoned is put again.
		equal(t, p.answer("tasks/result", task).at("method").text(), mcp.MethodElicit)
		p.send(cancellation(p.lastID))
		equal(t, p.nextButStatus().at("method").text(), mcp.NotifyCancelled)
		question := p.answer("tasks/result", task)
		equal(t, question.at("params", "_meta", mcp.MetaRelatedTask), frame("{"+task+"}"))
		p.send(response(question, oblige(question)))
		equal(t, p.nextButStatus().said(), "hello Ada")
	})
}

func TestTaskAsksThroughPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t, server.Options{})
		must(t, srv.AddRawTool(taskTool("ask", mcp.TaskRequired), func(ctx context.Context, req *server.Request, _ json.RawMessage) (*mcp.CallToolResult, error) {
			early, err := askName(ctx, req)
			for i := 0; i < 2 && err == nil; i++ {
				_, err = req.Wait(ctx, mcp.InputRequest{Method: mcp.MethodElicit, Params: []byte(`{"message":"Go on?"}`)})
			}
			return &mcp.CallToolResult{Content: []mcp.Content{mcp.Text(early)}}, err
		}, &server.ToolOptions{Before: func(ctx context.Context, req *server.Request, _ json.RawMessage) error {
			_, err := askName(ctx, req)
			return err
		}}))
		p, listener := open(t, srv, modern, withTasks), open(t, srv, modern, withTasks)
		id := p.converse("tools/call", `"name":"ask"`, oblige).at("result", "taskId")
		task := `"taskId":` + string(id)
		contains(t, p.poll(task).at("inputRequests", "input"), "Go on?")

		equal(t, listener.call("subscriptions/listen", `"notifications":{"taskIds":["other",`+string(id)+`]}`).at("params", "notifications", "taskIds"), "["+id+"]")
		equal(t, listener.next().at("params", "status").text(), "input_required")

		update := task + `,"inputResponses":{"input":{"action":"accept"}}`
		for range 2 { // the second time the key is spent
			equal(t, p.call("tasks/update", update).code(), "")
			contains(t, p.poll(task).at("inputRequests", "input-2"), "Go on?")
		}
		p.call("tasks/update", strings.Replace(update, `"input"`, `"input-2"`, 1))
		f := listener.next()
		for f.at("params", "status").text() != "completed" {
			f = listener.next()
		}
		equal(t, f.at("params").said(), "hello Ada")
	})
}
