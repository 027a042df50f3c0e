// Package resumetest checks, with real processes that are really killed, that
// turns suspended into a store are resumed safely. Each store's tests run it.
package resumetest

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/store"
)

// An Opener connects to the store at an address.
type Opener func(t *testing.T, address string) store.Store

// Run must be all that a top-level test does, because the replicas are that
// test, run again. Only the parent calls create, which makes a store and returns
// its address.
func Run(t *testing.T, create func(*testing.T) string, open Opener) {
	if encoded := os.Getenv(jobVariable); encoded != "" {
		replica(t, encoded, open)
		return
	}
	address := create(t)
	const lost = "The host was interrupted during this call, and its result is lost. The tool may have run all the same: check before trying again."
	for name, kind := range map[string]struct{ tool, result string }{
		"approval":    {"guarded", "did b"},
		"elicitation": {"asking", "did b in green"},
	} {
		t.Run(name+"/finishes elsewhere", func(t *testing.T) {
			w := suspend(t, address, kind.tool, "")
			w.finish(w.start(w.job), "did a|"+kind.result+"|did c|did d")
		})
		t.Run(name+"/killed during the resumed call", func(t *testing.T) {
			w := suspend(t, address, kind.tool, "b")
			w.finish(w.crashAndTakeOver(""), "did a|"+lost+"|did c|did d")
		})
		t.Run(name+"/killed during a later step", func(t *testing.T) {
			w := suspend(t, address, kind.tool, "d")
			w.finish(w.crashAndTakeOver("c"), "did a|"+kind.result+"|did c|"+lost)
		})
		t.Run(name+"/racing resumes", func(t *testing.T) {
			w := suspend(t, address, kind.tool, "")
			racers := []*process{w.start(w.job), w.start(w.job), w.start(w.job)}
			for _, p := range racers {
				p.begin()
			}
			var winners []report
			for _, p := range racers {
				if r := p.outcome(); !r.Lost {
					winners = append(winners, r)
				}
			}
			if len(winners) != 1 {
				t.Fatalf("these went on: %+v", winners)
			}
			w.verify(winners[0], "did a|"+kind.result+"|did c|did d")
		})
	}
}

// A world is one tool server, which outlives the replicas and counts their calls.
type world struct {
	t   *testing.T
	job job

	stallAt string // the call that hangs, after it has had its effect
	stalled chan struct{}
	mu      sync.Mutex
	runs    map[string]int
}

type work struct {
	ID string `json:"id"`
}

func (w *world) do(ctx context.Context, _ *server.Request, in work) (string, error) {
	w.mu.Lock()
	w.runs[in.ID]++
	first := w.runs[in.ID] == 1
	w.mu.Unlock()
	if first && in.ID == w.stallAt {
		close(w.stalled)
		select {
		case <-ctx.Done():
		case <-w.t.Context().Done():
		}
	}
	return "did " + in.ID, nil
}

func (w *world) askAndDo(ctx context.Context, req *server.Request, in work) (string, error) {
	answer, _, err := server.Form[struct {
		Color string `json:"color"`
	}](req, "color", "Which color?")
	if err != nil {
		return "", err
	}
	text, err := w.do(ctx, req, in)
	return text + " in " + answer.Color, err
}

// suspend begins a turn in a replica, kills that once the turn is suspended,
// and leaves in w.job what resumes it.
func suspend(t *testing.T, address, tool, stallAt string) *world {
	w := &world{t: t, stallAt: stallAt, stalled: make(chan struct{}), runs: map[string]int{}}
	srv := server.New(server.Options{Name: "work", Version: "1"})
	check(t, server.AddTool(srv, mcp.Tool{Name: "plain"}, w.do))
	check(t, server.AddTool(srv, mcp.Tool{Name: "guarded"}, w.do))
	check(t, server.AddTool(srv, mcp.Tool{Name: "asking"}, w.askAndDo))
	web := httptest.NewServer(srv.Handler())
	t.Cleanup(web.Close)

	w.job = job{Store: address, URL: web.URL + "/mcp", Tool: tool, Lease: time.Hour}
	p := w.start(w.job)
	p.begin()
	r := p.outcome()
	p.kill()
	if r.Err != "" || r.Suspension == nil || len(r.Suspension.Questions) != 1 {
		t.Fatalf("the first replica reports %+v", r)
	}
	w.expectRuns(map[string]int{"a": 1})

	q, answer := r.Suspension.Questions[0], elicitation.Answer{Action: elicitation.Accept}
	if tool == "asking" {
		answer.Values = map[string]any{q.Form.Fields[0].Name: "green"}
	}
	w.job.Turn, w.job.Answers = r.Suspension.ID, map[string]elicitation.Answer{q.ID: answer}
	return w
}

// crashAndTakeOver kills a replica while the stalling call runs and, if named,
// after another has ended. It returns the replica that is to take over.
func (w *world) crashAndTakeOver(after string) *process {
	doomed, heir := w.job, w.job
	doomed.Lease, heir.Patient = 200*time.Millisecond, true
	p := w.start(doomed)
	p.begin()
	if after != "" {
		p.until(func(r report) bool { return r.Finished == after })
	}
	select {
	case <-w.stalled:
	case <-time.After(time.Minute):
		w.t.Fatal("the call to interrupt never came")
	}
	p.kill()
	return w.start(heir)
}

func (w *world) finish(p *process, want string) {
	p.begin()
	w.verify(p.outcome(), want)
}

func (w *world) verify(r report, want string) {
	if r.Err != "" || r.Suspension != nil || r.Text != want {
		w.t.Errorf("got %+v\nwant the answer %q", r, want)
	}
	w.expectRuns(map[string]int{"a": 1, "b": 1, "c": 1, "d": 1})
}

func (w *world) expectRuns(want map[string]int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !maps.Equal(w.runs, want) {
		w.t.Errorf("the calls ran %v times, want %v", w.runs, want)
	}
}

type process struct {
	t    *testing.T
	in   io.Writer
	out  *bufio.Scanner
	kill func()
}

// start returns a replica that is connected and waits for begin.
func (w *world) start(j job) *process {
	encoded, err := json.Marshal(j)
	check(w.t, err)
	self, err := os.Executable()
	check(w.t, err)
	test, _, _ := strings.Cut(w.t.Name(), "/")
	cmd := exec.Command(self, "-test.run=^"+test+"$", "-test.timeout=2m")
	cmd.Env, cmd.Stderr = append(os.Environ(), jobVariable+"="+string(encoded)), os.Stderr
	in, err := cmd.StdinPipe()
	check(w.t, err)
	out, err := cmd.StdoutPipe()
	check(w.t, err)
	check(w.t, cmd.Start())
	p := &process{t: w.t, in: in, out: bufio.NewScanner(out), kill: sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // SIGKILL
		_ = cmd.Wait()
	})}
	w.t.Cleanup(p.kill)
	p.until(func(r report) bool { return r.Ready })
	return p
}

func (p *process) begin() {
	_, err := io.WriteString(p.in, "\n")
	check(p.t, err)
}

func (p *process) outcome() report { return p.until(func(r report) bool { return r.Over }) }

func (p *process) until(match func(report) bool) report {
	for p.out.Scan() {
		var r report
		switch err := json.Unmarshal(p.out.Bytes(), &r); {
		case err != nil:
			p.t.Logf("replica: %s", p.out.Text())
		case match(r):
			return r
		case r.Over:
			p.t.Fatalf("the replica's turn ended early: %+v", r)
		}
	}
	p.t.Fatal("the replica ended early")
	return report{}
}
