package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/sampling"
)

const (
	newEra = mcp.Protocol20260728
	oldEra = mcp.Protocol20251125
)

// A rig runs gateways for one test.
type rig struct {
	*testing.T
	ctx    context.Context
	config string
	env    map[string]string
}

// newRig configures one upstream, "up", that is spoken to in the given revision.
// Settings are further members of the config.
func newRig(t *testing.T, revision string, settings ...string) *rig {
	return newRigOf(t, `"up":{"command":"upstream","required":true,"inheritEnv":true,"protocol":"`+revision+`"}`, settings...)
}

func newRigOf(t *testing.T, servers string, settings ...string) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, env: map[string]string{"GORACE": "atexit_sleep_ms=0", "PATCHBAY_STORE": t.TempDir()}}
	r.config = r.file("mcp.json", "{"+strings.Join(append(settings, `"mcpServers":{`+servers+`}`), ",")+"}")
	return r
}

// acrossEras runs a test for each era of client and of upstream, on each transport.
func acrossEras(t *testing.T, test func(r *rig, gateway client.Endpoint, revision string)) {
	t.Parallel()
	for _, upstream := range []string{oldEra, newEra} {
		for _, revision := range []string{oldEra, newEra} {
			for _, transport := range []string{"stdio", "http"} {
				t.Run(revision+" on "+transport+" to "+upstream, func(t *testing.T) {
					t.Parallel()
					if r := newRig(t, upstream); transport == "stdio" {
						test(r, r.stdio(), revision)
					} else {
						test(r, r.serve().Endpoint, revision)
					}
				})
			}
		}
	}
}

func (r *rig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

// want checks that got has each of parts.
func (r *rig) want(got string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			r.Errorf("no %q in %.2000q", part, got)
		}
	}
}

func (r *rig) wantNot(got string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			r.Errorf("%q is in %.2000q", part, got)
		}
	}
}

// show returns a result as JSON, or else its error.
func show[T any](value T, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	data, _ := json.Marshal(value)
	return string(data)
}

func receive[T any](r *rig, ch <-chan T) (value T) {
	r.Helper()
	select {
	case value = <-ch:
	case <-r.ctx.Done():
		r.Fatal("nothing came")
	}
	return value
}

func (r *rig) file(name, content string) string {
	path := filepath.Join(r.TempDir(), name)
	r.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (r *rig) stdio(flags ...string) client.Endpoint {
	return client.Endpoint{Command: "patchbay", Args: append([]string{"serve", "--config", r.config}, flags...), Env: r.env}
}

func (r *rig) command(args ...string) *exec.Cmd {
	cmd := exec.Command("patchbay", append(args, "--config", r.config)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	for name, value := range r.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// A webGateway is a gateway that serves HTTP.
type webGateway struct {
	client.Endpoint
	process *os.Process
	exit    chan int
	reloads chan string // what it has said of each
}

func (r *rig) serve(flags ...string) *webGateway {
	cmd := r.command(append([]string{"serve", "--http", "127.0.0.1:0"}, flags...)...)
	stderr, err := cmd.StderrPipe()
	r.must(err)
	r.must(cmd.Start())
	g := &webGateway{process: cmd.Process, exit: make(chan int, 1), reloads: make(chan string, 1)}
	urls := make(chan string, 1)
	var said strings.Builder
	go func() {
		defer close(g.exit)
		for lines := bufio.NewScanner(stderr); lines.Scan(); said.WriteString(lines.Text() + "\n") {
			if url, ok := strings.CutPrefix(lines.Text(), "patchbay: serving "); ok {
				urls <- url
			} else if strings.Contains(lines.Text(), "reloaded") {
				g.reloads <- lines.Text()
			}
		}
		close(urls)
		_ = cmd.Wait()
		g.exit <- cmd.ProcessState.ExitCode()
	}()
	r.Cleanup(func() {
		_ = cmd.Process.Kill() // its upstream leaves at the end of its input
		for range g.exit {
			continue
		}
		if r.wantNot(said.String(), "DATA RACE", "panic", "sesame"); r.Failed() {
			r.Log("the gateway said:\n" + said.String())
		}
	})
	if g.URL = receive(r, urls); g.URL == "" {
		r.Fatal("the gateway did not start")
	}
	return g
}

// fetch makes one HTTP request, and returns the status and the body.
func (r *rig) fetch(method, url, body string, header ...string) string {
	r.Helper()
	req, err := http.NewRequestWithContext(r.ctx, method, url, strings.NewReader(body))
	r.must(err)
	req.Close = true
	header = append(header, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	reply, err := http.DefaultClient.Do(req)
	r.must(err)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	r.must(err)
	return reply.Status + " " + string(data)
}

func (r *rig) health(g *webGateway) string {
	return r.fetch(http.MethodGet, strings.TrimSuffix(g.URL, "/mcp")+"/healthz", "")
}

// A guest is a client of the gateway.
type guest struct {
	*client.Client
	r      *rig
	events chan client.Event
}

func (r *rig) connect(gateway client.Endpoint, revision string, handlers client.Handlers) *guest {
	r.Helper()
	g := &guest{r: r, events: make(chan client.Event, 1000)}
	var err error
	g.Client, err = client.Connect(r.ctx, gateway, &client.Options{
		Info: mcp.Implementation{Name: "guest-of-honour"}, Protocol: revision, Handlers: handlers,
		OnEvent: func(e client.Event) { g.events <- e },
	})
	r.must(err)
	r.Cleanup(func() {
		g.Close()
		r.wantNot(strings.Join(g.Stderr(), "\n"), "DATA RACE", "race(s)", "panic")
	})
	return g
}

// say calls a tool of "up", and returns the outcome and the text.
func (g *guest) say(tool, text string, opts ...client.CallOption) string {
	return told(g.Call(g.r.ctx, "up__"+tool, upstreamArgs{text}, opts...))
}

func told(r client.Result) string { return r.Outcome.String() + " " + r.Text() }

// begin starts a call that waits for text to be noted, and returns once it does.
func (g *guest) begin(text string) *client.Handle {
	begun := make(chan struct{}, 1)
	h := g.Start(g.r.ctx, "up__await", upstreamArgs{text}, client.WithProgress(func(mcp.Progress) { begun <- struct{}{} }))
	receive(g.r, begun)
	return h
}

// expect waits for an event of each kind, and returns the last.
func (g *guest) expect(kinds ...client.EventKind) (e client.Event) {
	missing := map[client.EventKind]bool{}
	for _, kind := range kinds {
		missing[kind] = true
	}
	for len(missing) > 0 {
		e = receive(g.r, g.events)
		delete(missing, e.Kind)
	}
	return e
}

// answering returns handlers that put a name, and the question, in each answer.
func answering(name string) client.Handlers {
	return client.Handlers{
		Elicitation: elicitation.Handler{Form: func(_ context.Context, f *elicitation.Form) (elicitation.Answer, error) {
			return elicitation.Answer{Action: elicitation.Accept, Values: map[string]any{"name": name + "/" + f.Message}}, nil
		}},
		Sampling: sampling.Handler{Sample: func(_ context.Context, req *sampling.Request) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Model: "m", Content: mcp.SamplingContent{mcp.Text(name + "/" + req.Params.Messages[0].Content[0].Text)}}, nil
		}},
		Roots: roots.Handler{List: func(context.Context, mcp.Origin) ([]mcp.Root, error) {
			return []mcp.Root{{URI: "file:///" + name}}, nil
		}},
	}
}
