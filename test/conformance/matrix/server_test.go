package matrix

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

type (
	none = struct{}
	tool = func(context.Context, *server.Request, none) (string, error)

	person struct {
		Name string `json:"name"`
	}
)

// newServer returns a server of one revision, with something for every behaviour.
func newServer(version string) (*server.Server, error) {
	rootsChanged := make(chan none, 1)
	srv := server.New(server.Options{
		Name: "matrix", Version: "1", Protocols: []string{version}, Limits: server.Limits{PageSize: 2}, CacheTTL: time.Hour,
		Complete: func(_ context.Context, _ *server.Request, p *mcp.CompleteParams) (*mcp.Completion, error) {
			return &mcp.Completion{Values: []string{p.Argument.Value + "a"}}, nil
		},
		OnRequest: func(_ context.Context, _ *server.Request, params json.RawMessage) (any, error) { return params, nil },
		OnNotification: func(_ context.Context, _ *server.Conn, method string, _ json.RawMessage) {
			if method == mcp.NotifyRootsChanged {
				rootsChanged <- none{}
			}
		},
	})
	var reads atomic.Int32
	text := func(s string) *mcp.ReadResourceResult {
		return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: s}}}
	}
	errs := []error{
		srv.AddResource(mcp.Resource{URI: "m:count", Name: "count"}, func(context.Context, *server.Request, string) (*mcp.ReadResourceResult, error) {
			return text(fmt.Sprint(reads.Add(1))), nil
		}),
		srv.AddTemplate(mcp.ResourceTemplate{URITemplate: "m:people/{name}", Name: "people"}, func(_ context.Context, req *server.Request, _ string) (*mcp.ReadResourceResult, error) {
			if req.Var("name") == "nobody" {
				return nil, fs.ErrNotExist
			}
			return text(req.Var("name")), nil
		}),
		srv.AddPrompt(mcp.Prompt{Name: "greet", Arguments: []mcp.PromptArgument{{Name: "name"}}}, func(_ context.Context, _ *server.Request, args map[string]string) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{Messages: []mcp.PromptMessage{{Content: mcp.Text("hello " + args["name"])}}}, nil
		}),
		server.AddTool(srv, mcp.Tool{Name: "echo"}, func(_ context.Context, _ *server.Request, in person) (person, error) { return in, nil }),
	}
	tools := newTools(srv, rootsChanged)
	for name, handler := range tools {
		errs = append(errs, server.AddTool(srv, mcp.Tool{Name: name}, handler))
	}
	for _, name := range []string{"form", "wait"} {
		task := mcp.Tool{Name: name + "_task", Execution: &mcp.ToolExecution{TaskSupport: mcp.TaskRequired}}
		errs = append(errs, server.AddTool(srv, task, tools[name]))
	}
	return srv, errors.Join(errs...)
}

func newTools(srv *server.Server, rootsChanged <-chan none) map[string]tool {
	started, stopped := make(chan none, 1), make(chan none, 1)
	after := func(event <-chan none) tool {
		return func(ctx context.Context, _ *server.Request, _ none) (string, error) {
			select {
			case <-event:
				return "it happened", nil
			case <-ctx.Done():
				return "", ctx.Err()
			}
		}
	}
	sample := func(tools ...mcp.Tool) tool {
		return func(_ context.Context, req *server.Request, _ none) (string, error) {
			r, err := req.Sample("q", &mcp.CreateMessageParams{
				MaxTokens: 5, Tools: tools, Messages: []mcp.SamplingMessage{{Role: mcp.RoleUser, Content: mcp.SamplingContent{mcp.Text("who?")}}},
			})
			if err != nil {
				return "", err
			}
			return r.Content[0].Text + r.Content[0].Name, nil
		}
	}
	return map[string]tool{
		"started": after(started), "stopped": after(stopped), "roots_changed": after(rootsChanged),
		"sample": sample(), "sample_tools": sample(mcp.Tool{Name: "lookup", InputSchema: json.RawMessage(`{"type":"object"}`)}),
		"fail": func(context.Context, *server.Request, none) (string, error) { return "", errors.New("out of order") },
		"wait": func(ctx context.Context, _ *server.Request, _ none) (string, error) {
			started <- none{}
			<-ctx.Done()
			stopped <- none{}
			return "", ctx.Err()
		},
		"report": func(_ context.Context, req *server.Request, _ none) (string, error) {
			req.Progress(mcp.Progress{Progress: 7})
			return "done", errors.Join(
				req.Log(mcp.LogMessage{Level: mcp.LogInfo, Data: json.RawMessage(`"quiet"`)}),
				req.Log(mcp.LogMessage{Level: mcp.LogError, Data: json.RawMessage(`"loud"`)}))
		},
		"touch": func(context.Context, *server.Request, none) (string, error) {
			srv.ResourceUpdated("m:count")
			return "done", nil
		},
		"remove": func(context.Context, *server.Request, none) (string, error) {
			return fmt.Sprint(srv.RemoveTool("fail")), nil
		},
		"roots": func(_ context.Context, req *server.Request, _ none) (string, error) {
			list, err := req.Roots("q")
			if err != nil {
				return "", err
			}
			return list[0].Name, nil
		},
		"form": func(_ context.Context, req *server.Request, _ none) (string, error) {
			answer, _, err := server.Form[person](req, "q", "Who?")
			return answer.Name, err
		},
		"link": func(_ context.Context, req *server.Request, _ none) (string, error) {
			r, err := req.Elicit("q", &mcp.ElicitParams{Mode: mcp.ElicitURL, Message: "Pay", URL: "https://pay.example/"})
			if err != nil {
				return "", err
			}
			return string(r.Action), nil
		},
	}
}
