package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/sampling"
)

const (
	formParams   = `{"message":"Who?","requestedSchema":{"type":"object","properties":{"name":{"type":"string"}}}}`
	sampleParams = `{"messages":[],"maxTokens":5}`
	askForm      = `"inputRequests":{"q":{"method":"elicitation/create","params":` + formParams + `}}`
)

func onForm(f func(context.Context, *elicitation.Form) (string, error)) *client.Handlers {
	return &client.Handlers{Elicitation: elicitation.Handler{Form: func(ctx context.Context, form *elicitation.Form) (elicitation.Answer, error) {
		name, err := f(ctx, form)
		return elicitation.Answer{Action: elicitation.Accept, Values: map[string]any{"name": name}}, err
	}}}
}

// answering returns handlers of every kind, which all answer with text.
func answering(text string) *client.Handlers {
	h := onForm(func(context.Context, *elicitation.Form) (string, error) { return text, nil })
	h.Sampling.Sample = func(context.Context, *sampling.Request) (*mcp.CreateMessageResult, error) {
		return &mcp.CreateMessageResult{Content: []mcp.Content{mcp.Text(text[:1]), mcp.Text(text[1:])}}, nil
	}
	h.Roots.List = func(context.Context, mcp.Origin) ([]mcp.Root, error) {
		return []mcp.Root{{URI: "file:///" + text}}, nil
	}
	return h
}

// asks returns a tool that asks in the manner of its era, and returns the answer.
func asks(version, method, params string) mcptest.Script {
	return func(ctx context.Context, x exchange) any {
		if version != modern {
			answer, err := x.Ask(ctx, method, params)
			if err != nil {
				return err
			}
			return string(answer)
		}
		if string(x.Param("requestState")) == `"s"` {
			return string(x.Param("inputResponses", "q"))
		}
		return raw(fmt.Sprintf(`{"resultType":"input_required","requestState":"s","inputRequests":{"q":{"method":%q,"params":%s}}}`, method, params))
	}
}

func TestOneHandlerForBothEras(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		for method, params := range map[string]string{mcp.MethodElicit: formParams, mcp.MethodCreateMessage: sampleParams, mcp.MethodListRoots: `{}`} {
			c, _ := oneTool(t, version, client.Options{Handlers: *answering("ada")}, asks(version, method, params))
			want(t, c.Call(t.Context(), "t", nil), client.OK, "ada")

			c, srv := oneTool(t, version, client.Options{}, asks(version, method, params))
			if r := c.Call(t.Context(), "t", nil); !strings.Contains(r.Text(), "does not serve") {
				t.Errorf("without a handler: %s", r.Text())
			}
			if sent := fmt.Sprintf("%s", srv.Received("")); strings.Contains(sent, "sampling") || strings.Contains(sent, "roots") || strings.Contains(sent, "elicit") {
				t.Errorf("advertised: %s", sent)
			}
		}
	})
}

func TestSlowPerson(t *testing.T) {
	type key struct{}
	inEras(t, func(t *testing.T, version string) {
		withdrawn := make(chan mcp.Origin, 1)
		h := onForm(func(ctx context.Context, form *elicitation.Form) (string, error) {
			select {
			case <-time.After(ctx.Value(key{}).(time.Duration)):
				return "ada", nil
			case <-ctx.Done():
				withdrawn <- form.Origin
				return "", ctx.Err()
			}
		})
		c, _ := oneTool(t, version, client.Options{Handlers: *h}, asks(version, mcp.MethodElicit, formParams))
		thinking := func(d time.Duration) context.Context { return context.WithValue(t.Context(), key{}, d) }
		want(t, c.Call(thinking(9*time.Minute), "t", nil, client.WithTimeout(time.Second)), client.OK, "ada")

		handle := c.Start(thinking(time.Hour), "t", nil)
		synctest.Wait()
		began := time.Now()
		handle.Cancel("")
		if origin := <-withdrawn; origin.Server != "srv" || origin.Name != "t" || time.Since(began) > 0 {
			t.Errorf("withdrew the question of %+v after %v", origin, time.Since(began))
		}
		want(t, handle.Wait(t.Context()), client.Canceled, "")

		c.Call(thinking(time.Hour), "t", nil)
		if <-withdrawn; time.Since(began) != 10*time.Minute {
			t.Errorf("waited %v", time.Since(began))
		}
	})
}

func TestQuestionsNeverCrossUsers(t *testing.T) {
	inEras(t, func(t *testing.T, version string) {
		srv := &mcptest.Server{Protocol: version, Tools: scripts{"t": asks(version, mcp.MethodElicit, formParams), "hang": mcptest.Hang}}
		c := connect(t, srv, client.Options{Handlers: *answering("nobody")})
		ada, bob := client.WithHandlers(answering("ada")), client.WithHandlers(answering("bob"))
		want(t, c.Call(t.Context(), "t", nil, ada), client.OK, "ada")
		want(t, c.Call(t.Context(), "t", nil, bob), client.OK, "bob")

		contested := map[string]string{modern: "ada", legacy: "decline"}[version]
		h := c.Start(t.Context(), "hang", nil, bob)
		synctest.Wait()
		want(t, c.Call(t.Context(), "t", nil, ada), client.OK, contested)
		// The server may go on with a call that was given up.
		h.Cancel("")
		h.Wait(t.Context())
		want(t, c.Call(t.Context(), "t", nil, ada), client.OK, contested)
	})
}

func TestInputsAreGatheredInParallel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var both sync.WaitGroup
		both.Add(2)
		h := client.Handlers{Roots: roots.Handler{List: func(context.Context, mcp.Origin) ([]mcp.Root, error) {
			both.Done()
			both.Wait()
			return nil, nil
		}}}
		c, _ := oneTool(t, modern, client.Options{Handlers: h},
			mcptest.Respond(raw(`{"resultType":"input_required","inputRequests":{"a":{"method":"roots/list"},"b":{"method":"roots/list"}}}`), "done"))
		want(t, c.Call(t.Context(), "t", nil), client.OK, "done")
	})
}

func TestRoundsAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		again := raw(`{"resultType":"input_required","requestState":""}`)
		var script []any
		for range 15 {
			script = append(script, again)
		}
		c, _ := oneTool(t, modern, client.Options{}, mcptest.Respond(again, append(script, "done", raw(`{"resultType":"novel"}`), again)...))
		want(t, c.Call(t.Context(), "t", nil), client.OK, "done")
		want(t, c.Call(t.Context(), "t", nil), client.ProtocolError, "novel")
		wantLimit(t, c.Call(t.Context(), "t", nil).Err, "rounds")
	})
}

func TestSuspendAndResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		later := onForm(func(context.Context, *elicitation.Form) (string, error) { return "", client.ErrSuspend })
		c, _ := oneTool(t, modern, client.Options{Handlers: *later}, asks(modern, mcp.MethodElicit, formParams))
		r := c.Call(t.Context(), "t", nil)
		want(t, r, client.Canceled, "suspended")
		suspended, _ := errors.AsType[*client.Suspended](r.Err)
		saved, _ := json.Marshal(suspended.Checkpoint)
		released, err := os.ReadFile("testdata/checkpoint-v1.json")
		if err != nil {
			t.Fatal(err)
		}
		for _, data := range [][]byte{saved, released} {
			var cp client.Checkpoint
			if err := json.Unmarshal(data, &cp); err != nil {
				t.Fatal(err)
			}
			c, srv := oneTool(t, modern, client.Options{Handlers: *answering("ada")}, asks(modern, mcp.MethodElicit, formParams))
			if want(t, c.Call(t.Context(), "t", nil, client.WithResume(&cp)), client.OK, "ada"); len(srv.Received(mcp.MethodCallTool)) != 1 {
				t.Error("the first round was repeated")
			}
			cp.Version++
			want(t, c.Call(t.Context(), "t", nil, client.WithResume(&cp)), client.ProtocolError, "version 2")
		}
	})
}

func TestURLElicitationRequired(t *testing.T) {
	for action, outcome := range map[elicitation.Action]client.Outcome{elicitation.Accept: client.OK, elicitation.Decline: client.ToolError} {
		synctest.Test(t, func(t *testing.T) {
			h := client.Handlers{Elicitation: elicitation.Handler{Link: func(_ context.Context, link *elicitation.Link) (elicitation.Action, error) {
				<-link.Done
				return action, nil
			}}}
			visited := make(chan struct{})
			c, _ := oneTool(t, legacy, client.Options{Handlers: h}, func(_ context.Context, x exchange) any {
				select {
				case <-visited:
					return "done"
				default:
				}
				time.AfterFunc(5*time.Minute, func() {
					close(visited)
					x.Notify(mcp.NotifyElicitationComplete, `{"elicitationId":"e"}`)
				})
				return &mcp.Error{Code: mcp.CodeURLElicitationRequired, Data: raw(`{"elicitations":[{"mode":"url","message":"m","elicitationId":"e","url":"https://pay.example/"}]}`)}
			})
			want(t, c.Call(t.Context(), "t", nil), outcome, "")
		})
	}
}

func TestServersOwnRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := client.Options{OnRequest: func(ctx context.Context, method string, params json.RawMessage) (any, error) {
			switch method {
			case "x/wait":
				<-ctx.Done()
			case "x/fail":
				return nil, errors.New("a secret")
			}
			return params, nil
		}}
		var sent strings.Builder
		srv := &mcptest.Server{Protocol: mcp.Protocol20250326, Tools: scripts{"t": func(_ context.Context, x exchange) any {
			for _, frame := range []string{
				`{"jsonrpc":"2.0","id":9007199254740993,"method":"x/echo","params":{"a":1}}`,
				`[{"jsonrpc":"2.0","id":-1,"method":"ping"},{"jsonrpc":"2.0","method":"x/note"}]`,
				`{"jsonrpc":"2.0","id":"f","method":"x/fail"}`,
				`{"jsonrpc":"2.0","id":0,"method":"x/wait"}`,
				`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":0}}`,
			} {
				x.Send(frame)
				time.Sleep(time.Second)
			}
			return "done"
		}}}
		c := connect(t, tapped{srv, &sent}, opts)
		want(t, c.Call(t.Context(), "t", nil), client.OK, "done")
		c.Close()
		const tail = `{"jsonrpc":"2.0","id":9007199254740993,"result":{"a":1}}
[{"jsonrpc":"2.0","id":-1,"result":{}}]
{"jsonrpc":"2.0","id":"f","error":{"code":-32603,"message":"the host could not answer x/fail"}}
`
		if !strings.HasSuffix(sent.String(), tail) {
			t.Errorf("sent\n%s", &sent)
		}
	})
}

// tapped copies what a server reads to a writer.
type tapped struct {
	client.StreamServer
	to io.Writer
}

func (s tapped) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	return s.StreamServer.Serve(ctx, io.TeeReader(in, s.to), out)
}
