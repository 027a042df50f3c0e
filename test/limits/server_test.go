package limits

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// roomy connects a client whose own limits are out of the way.
func roomy(t *testing.T, srv *server.Server, protocol string, thinking int) *client.Client {
	person := elicitation.Handler{Form: func(ctx context.Context, _ *elicitation.Form) (elicitation.Answer, error) {
		await(ctx, thinking)
		return elicitation.Answer{Action: elicitation.Accept}, nil
	}}
	const long = 1000 * time.Hour
	c := must(client.Connect(t.Context(), client.Endpoint{InProcess: srv}, &client.Options{
		Protocol: protocol, Handlers: client.Handlers{Elicitation: person},
		Limits: client.Limits{Depth: 1 << 20, InFlight: 1 << 20, Rounds: 1 << 20, Idle: long, Call: long, Person: long},
	}))
	t.Cleanup(func() {
		c.Close()
		srv.Close()
	})
	return c
}

// serving returns a server whose one tool, "t", does work.
func serving(tool mcp.Tool, work func(context.Context, *server.Request) error) *server.Server {
	srv := server.New(server.Options{ReadResource: readNothing})
	tool.Name = "t"
	check(server.AddTool(srv, tool, func(ctx context.Context, req *server.Request, _ map[string]json.RawMessage) (string, error) {
		return "done", work(ctx, req)
	}))
	return srv
}

func readNothing(context.Context, *server.Request, string) (*mcp.ReadResourceResult, error) {
	return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: "nothing"}}}, nil
}

func TestServerDefaults(t *testing.T) {
	working := func(seconds int) func(context.Context, *server.Request) error {
		return func(ctx context.Context, _ *server.Request) error { await(ctx, seconds); return ctx.Err() }
	}
	questioning := func(rounds int) *server.Server {
		return serving(mcp.Tool{}, func(_ context.Context, req *server.Request) (err error) {
			for i := 0; i < rounds && err == nil; i++ {
				_, err = req.Elicit(fmt.Sprint(i), &mcp.ElicitParams{Message: "?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{}}`)})
			}
			return err
		})
	}
	together := func(t *testing.T, c *client.Client, n int) (err error) {
		handles := make([]*client.Handle, n)
		for i := range handles {
			handles[i] = c.Start(t.Context(), "t", nil)
		}
		for _, h := range handles {
			if r := h.Wait(t.Context()); r.Err != nil {
				err = r.Err
			}
		}
		return limitIn(err)
	}
	asTask := mcp.Tool{Execution: &mcp.ToolExecution{TaskSupport: mcp.TaskRequired}}
	try(t,
		trial{"JSON nesting", 512, 512, 9000, func(t *testing.T, n int) error {
			return limitIn(roomy(t, serving(mcp.Tool{}, working(0)), handshake, 0).Call(t.Context(), "t", `{"a":`+nested(n-3)+`}`, client.WithoutChecks()).Err)
		}},
		trial{"requests in flight", 4096, 4096, 8000, func(t *testing.T, n int) error {
			return together(t, roomy(t, serving(mcp.Tool{}, working(1)), handshake, 0), n)
		}},
		trial{"rounds of input", 16, 16, 10_000, func(t *testing.T, n int) error {
			return together(t, roomy(t, questioning(n), stateless, 0), 1)
		}},
		trial{"the wait for input", 3_600_000, 3599, 86_400, func(t *testing.T, n int) error {
			return together(t, roomy(t, questioning(1), handshake, n), 1)
		}},
		trial{"resource subscriptions", 4096, 4096, 100_000, func(t *testing.T, n int) (err error) {
			c := roomy(t, serving(mcp.Tool{}, working(0)), handshake, 0)
			for i := 0; i < n && err == nil; i++ {
				err = c.Subscribe(t.Context(), fmt.Sprint("a:", i))
			}
			return limitIn(err)
		}},
		trial{"tasks", 4096, 4096, 5000, func(t *testing.T, n int) error {
			c := roomy(t, serving(asTask, working(1)), handshake, 0)
			var handles []*client.Handle
			for i := range n {
				// The last is the last to arrive, and not all are in flight at once.
				if i%1000 == 0 || i == n-1 {
					synctest.Wait()
				}
				handles = append(handles, c.Start(t.Context(), "t", nil))
			}
			return limitIn(handles[n-1].Wait(t.Context()).Err)
		}},
		trial{"life of a task", 3_600_000, 3500, 86_400, func(t *testing.T, n int) error {
			return together(t, roomy(t, serving(asTask, working(n)), handshake, 0), 1)
		}},
	)
}

func TestPagesOfAServer(t *testing.T) {
	for _, c := range []struct{ prompts, size, want int }{{2000, 1, 2000}, {10_000, 1, 2000}, {15, mib, 15}, {40, mib, 16}} {
		srv := server.New(server.Options{})
		for i := range c.prompts {
			check(srv.AddPrompt(mcp.Prompt{Name: fmt.Sprint(i), Description: text(c.size)}, func(context.Context, *server.Request, map[string]string) (*mcp.GetPromptResult, error) {
				return nil, nil
			}))
		}
		var page mcp.ListPromptsResult
		check(roomy(t, srv, stateless, 0).Request(t.Context(), mcp.MethodListPrompts, nil, &page))
		if got := len(page.Prompts); got > c.want || got < c.want-c.size/mib {
			t.Errorf("of %d prompts of %d bytes the first page has %d", c.prompts, c.size, got)
		}
	}
}

func TestALongURIMatchesNoTemplate(t *testing.T) {
	srv := server.New(server.Options{})
	check(srv.AddTemplate(mcp.ResourceTemplate{Name: "any", URITemplate: "a:{rest}"}, readNothing))
	c := roomy(t, srv, stateless, 0)
	if _, err := c.ReadResource(t.Context(), "a:"+text(16*kib-2)); err != nil {
		t.Errorf("%.200v", err)
	}
	if _, err := c.ReadResource(t.Context(), "a:"+text(4*mib)); err == nil || !strings.Contains(err.Error(), "not found") {
		t.Errorf("got %.200v", err)
	}
}
