package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// upstreamMain is the server behind the gateway. With the argument "plain" it has
// nothing but tools.
func upstreamMain() {
	u := newUpstream()
	if len(os.Args) > 1 {
		u.SetCapabilities(&mcp.ServerCapabilities{Tools: &mcp.ListCapability{}})
	}
	in, feed := io.Pipe()
	go func() {
		defer feed.Close()
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if !misbehave(lines.Bytes()) {
				fmt.Fprintln(feed, lines.Text())
			}
		}
	}()
	_ = u.Serve(context.Background(), in, os.Stdout) // the tests judge the gateway
}

// misbehave answers a call with the text "unruly" as the server package never would:
// with progress that goes back, and that goes on after the result.
func misbehave(line []byte) bool {
	var call struct {
		ID     json.RawMessage
		Params mcp.CallToolParams
	}
	if json.Unmarshal(line, &call) != nil || string(call.Params.Arguments) != `{"text":"unruly"}` {
		return false
	}
	for _, n := range []int{2, 1, 2, 3, 0, 4} {
		if n == 0 {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":{"content":[]}}`+"\n", call.ID)
		} else {
			fmt.Printf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%d}}`+"\n",
				call.Params.Meta[mcp.MetaProgressToken], n)
		}
	}
	return true
}

// A testUpstream notes what happens to it, which tests wait for with the tool "await".
type testUpstream struct {
	*server.Server
	marks sync.Map // a chan struct{} for each thing that may happen, closed once it has
	mu    sync.Mutex
}

func (u *testUpstream) mark(what string) chan struct{} {
	ch, _ := u.marks.LoadOrStore(what, make(chan struct{}))
	return ch.(chan struct{})
}

func (u *testUpstream) note(what string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	select {
	case <-u.mark(what):
	default:
		close(u.mark(what))
	}
}

func (u *testUpstream) await(ctx context.Context, what string) (string, error) {
	select {
	case <-u.mark(what):
		return what, nil
	case <-ctx.Done():
		u.note("canceled " + what)
		return "", ctx.Err()
	}
}

type upstreamArgs struct {
	Text string `json:"text,omitempty"`
}

type upstreamTool func(ctx context.Context, req *server.Request, text string) (string, error)

func (u *testUpstream) add(name string, run upstreamTool) error {
	return server.AddTool(u.Server, mcp.Tool{Name: name, Description: os.Getenv("DRIFT_" + name)},
		func(ctx context.Context, req *server.Request, in upstreamArgs) (string, error) {
			return run(ctx, req, in.Text)
		})
}

func askName(req *server.Request, key, message string) (string, error) {
	who, action, err := server.Form[struct {
		Name string `json:"name"`
	}](req, key, message)
	return string(action) + ":" + who.Name, err
}

func newUpstream() *testUpstream {
	u := new(testUpstream)
	u.Server = server.New(server.Options{
		Name: "upstream", Instructions: "Be brief.",
		Complete: func(_ context.Context, _ *server.Request, p *mcp.CompleteParams) (*mcp.Completion, error) {
			return &mcp.Completion{Values: []string{p.Ref.Name + p.Ref.URI + "/" + p.Argument.Value}}, nil
		},
		Unsubscribe: func(uri string) { u.note("unsubscribed " + uri) },
		OnNotification: func(ctx context.Context, conn *server.Conn, method string, _ json.RawMessage) {
			if method == mcp.NotifyRootsChanged {
				u.note("told")
				go func() {
					answer, _ := conn.Wait(ctx, mcp.InputRequest{Method: mcp.MethodListRoots}) // a failure notes nothing of use
					u.note("told of " + string(answer))
				}()
			}
		},
	})
	read := func(_ context.Context, req *server.Request, uri string) (*mcp.ReadResourceResult, error) {
		text := "text of " + uri
		var err error
		switch req.Var("day") {
		case "never":
			return nil, os.ErrNotExist
		case "ask":
			text, err = askName(req, "reader", "read")
		}
		return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: text}}}, err
	}
	greet := func(_ context.Context, req *server.Request, args map[string]string) (*mcp.GetPromptResult, error) {
		who := args["who"]
		var err error
		if who == "" {
			who, err = askName(req, "greeted", "prompt")
		}
		return &mcp.GetPromptResult{Messages: []mcp.PromptMessage{{Content: mcp.Text("Greet " + who)}}}, err
	}
	errs := []error{
		u.AddResource(mcp.Resource{URI: "note://today"}, read),
		u.AddTemplate(mcp.ResourceTemplate{URITemplate: "note://day/{day}"}, read),
		u.AddPrompt(mcp.Prompt{Name: "greet", Arguments: []mcp.PromptArgument{{Name: "who"}}}, greet),
		u.add("grow", func(context.Context, *server.Request, string) (string, error) {
			u.RemoveTool("grow")
			return "", errors.Join(u.add("grown", u.tools()["echo"]), u.AddResource(mcp.Resource{URI: "note://grown"}, read), u.AddPrompt(mcp.Prompt{Name: "grown"}, greet))
		}),
	}
	for name, run := range u.tools() {
		errs = append(errs, u.add(name, run))
	}
	if err := errors.Join(errs...); err != nil {
		log.Fatal(err)
	}
	return u
}

func (u *testUpstream) tools() map[string]upstreamTool {
	type (
		ctx = context.Context
		req = *server.Request
	)
	return map[string]upstreamTool{
		"echo":   func(_ ctx, _ req, text string) (string, error) { return text, nil },
		"fail":   func(ctx, req, string) (string, error) { return "", errors.New("out of paper") },
		"refuse": func(ctx, req, string) (string, error) { return "", mcp.Errorf(-31999, "not today") },
		"crash":  func(ctx, req, string) (string, error) { log.Fatal("last words"); return "", nil },
		"env":    func(ctx, req, string) (string, error) { return strings.Join(os.Environ(), "\n"), nil },
		"parent": func(ctx, req, string) (string, error) { return fmt.Sprint(os.Getppid()), nil },
		"note":   func(_ ctx, _ req, text string) (string, error) { u.note(text); return "", nil },
		"touch":  func(_ ctx, _ req, uri string) (string, error) { u.ResourceUpdated(uri); return "", nil },
		"await": func(c ctx, r req, text string) (string, error) {
			r.Progress(mcp.Progress{Progress: 1})
			return u.await(c, text)
		},
		"count": func(_ ctx, r req, _ string) (string, error) {
			for i := range 2000 {
				r.Progress(mcp.Progress{Progress: float64(i + 1)})
			}
			return "", nil
		},
		"log": func(_ ctx, r req, text string) (string, error) {
			data := json.RawMessage(fmt.Sprintf("%q", text))
			return "", errors.Join(r.Log(mcp.LogMessage{Level: mcp.LogDebug, Data: data}), r.Log(mcp.LogMessage{Level: mcp.LogError, Data: data}))
		},
		"ask": func(c ctx, r req, text string) (string, error) {
			context.AfterFunc(c, func() { u.note("ended " + text) })
			return askName(r, "name", text)
		},
		// Two calls of it are both under way before either asks.
		"meet": func(c ctx, r req, text string) (string, error) {
			u.note("met " + text)
			_, errA := u.await(c, "met a")
			_, errB := u.await(c, "met b")
			name, err := askName(r, "name", text)
			if r.CanWait() && err == nil { // and stay so until both have been answered
				u.note("answered " + text)
				_, errA = u.await(c, "answered a")
				_, errB = u.await(c, "answered b")
			}
			return name, errors.Join(errA, errB, err)
		},
		"interview": func(_ ctx, r req, _ string) (string, error) {
			r.SetState([]byte("begun"))
			name, err := askName(r, "name", "first")
			if err != nil {
				return "", err
			}
			sample, err := r.Sample("colour", &mcp.CreateMessageParams{
				MaxTokens: 9, Messages: []mcp.SamplingMessage{{Role: mcp.RoleUser, Content: mcp.SamplingContent{mcp.Text("colour")}}},
			})
			if err != nil {
				return "", err
			}
			roots, err := r.Roots("roots")
			if err != nil || len(roots) == 0 {
				return "no roots", err
			}
			return name + " " + sample.Content[0].Text + " " + roots[0].URI, nil
		},
	}
}
