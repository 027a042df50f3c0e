package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

type confirmForm struct {
	Confirm *bool `json:"confirm"`
}

func taskTool(name, description string, support mcp.TaskSupport) mcp.Tool {
	return mcp.Tool{Name: name, Description: description, Execution: &mcp.ToolExecution{TaskSupport: support}}
}

func addTaskTools(srv *server.Server) error {
	return errors.Join(
		server.AddTool(srv, named("greet", "Greets at once"), func(_ context.Context, _ *server.Request, in struct {
			Name string `json:"name,omitempty"`
		}) (string, error) {
			return "Hello, " + in.Name + "!", nil
		}),
		server.AddTool(srv, taskTool("slow_compute", "Takes the given time", mcp.TaskOptional),
			func(ctx context.Context, _ *server.Request, in struct {
				Seconds float64 `json:"seconds,omitempty"`
				Label   string  `json:"label,omitempty"`
			}) (string, error) {
				return "Computed " + in.Label, pause(ctx, time.Duration(in.Seconds*float64(time.Second)))
			}),
		addPlain(srv, taskTool("failing_job", "Ends in a tool error", mcp.TaskRequired), func(context.Context, *server.Request) (string, error) {
			return "", errors.New("the job failed")
		}),
		addPlain(srv, taskTool("protocol_error_job", "Ends in a protocol error", mcp.TaskOptional), func(context.Context, *server.Request) (string, error) {
			return "", mcp.Errorf(mcp.CodeInternalError, "the job broke")
		}),
		server.AddTool(srv, taskTool("confirm_delete", "Asks whether a file may go, and deletes nothing", mcp.TaskOptional),
			func(_ context.Context, req *server.Request, in struct {
				Filename string `json:"filename"`
			}) (string, error) {
				_, action, err := server.Form[confirmForm](req, "confirm", "Delete "+in.Filename+"?")
				return fmt.Sprintf("%s: %s", in.Filename, action), err
			}),
		addPlain(srv, taskTool("multi_input", "Asks two questions at once", mcp.TaskOptional), func(_ context.Context, req *server.Request) (string, error) {
			_, first, noFirst := server.Form[confirmForm](req, "first", "Start?")
			_, second, noSecond := server.Form[confirmForm](req, "second", "Really?")
			return fmt.Sprint(first, " ", second), errors.Join(noFirst, noSecond)
		}),
		srv.AddRawTool(taskTool("test_tool_with_task", "Asks for a name, and then greets in a task", mcp.TaskRequired),
			func(_ context.Context, req *server.Request, _ json.RawMessage) (*mcp.CallToolResult, error) {
				greeting, err := greet(req)
				return &mcp.CallToolResult{Content: []mcp.Content{mcp.Text(greeting)}}, err
			},
			&server.ToolOptions{Before: func(_ context.Context, req *server.Request, _ json.RawMessage) error {
				_, err := greet(req)
				return err
			}}),
	)
}
