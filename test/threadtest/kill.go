package threadtest

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"maps"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

var kills = flag.Int("kills", 6, "how many replicas to kill")

// Kill has two replicas at a time serve the same threads, and kills them at random
// points. No message that was acknowledged may be lost, and no call run twice.
//
// It must be all that a top-level test does, because the replicas are that test,
// run again.
func Kill(t *testing.T, backend Backend) {
	if encoded := os.Getenv(jobVariable); encoded != "" {
		runReplica(t, backend, encoded)
		os.Exit(0) // past any check for leaks; its parent reads its complaints
	}
	w := &witness{t: t, runs: map[string]int{}, acknowledged: map[string]bool{}}
	srv := server.New(server.Options{Name: "work"})
	check(t, server.AddTool(srv, mcp.Tool{Name: "plain"}, w.do))
	check(t, server.AddTool(srv, mcp.Tool{Name: "guarded"}, w.do))
	web := httptest.NewServer(srv.Handler())
	defer web.Close()
	w.job = job{Store: backend.Create(t), URL: web.URL + "/mcp"}

	var lanes sync.WaitGroup
	var unanswered [2][]request
	for lane := range unanswered {
		lanes.Go(func() {
			for n := lane; n < *kills && !t.Failed(); n += len(unanswered) {
				unanswered[lane] = w.live(1+rand.Int64N(150), unanswered[lane])
			}
		})
	}
	lanes.Wait()
	w.live(0, slices.Concat(unanswered[:]...))

	threads, err := thread.New(newHost(t, host.Options{}), thread.Options{Store: backend.Open(t, w.job.Store), Agent: agent.Options{Provider: Model{}}})
	check(t, err)
	defer threads.Close()
	w.judge(threads)
}

// A witness outlives the replicas, and knows what they did.
type witness struct {
	t   *testing.T
	job job

	mu           sync.Mutex
	runs         map[string]int  // by call
	acknowledged map[string]bool // by message
	users        []string
}

func (w *witness) do(_ context.Context, _ *server.Request, in work) (string, error) {
	w.mu.Lock()
	w.runs[in.ID]++
	w.mu.Unlock()
	time.Sleep(rand.N(20 * time.Millisecond)) // so that a death finds calls under way
	return "did " + in.ID + strings.Repeat(" and more", rand.N(300)), nil
}

// live runs a replica until it ends, and returns its requests that had no reply.
func (w *witness) live(dieAt int64, again []request) []request {
	j := w.job
	j.DieAt, j.Again = dieAt, again
	encoded, _ := json.Marshal(j) // of strings and numbers
	ctx, cancel := context.WithTimeout(w.t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, os.Args[0], "-test.v", "-test.run=^"+w.t.Name()+"$")
	cmd.Env, cmd.Stderr = append(os.Environ(), jobVariable+"="+string(encoded)), os.Stderr
	_, _ = cmd.StdinPipe() // Start says if these failed
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		w.t.Error(err)
		return nil
	}
	open := map[request]bool{}
	for _, req := range again {
		open[req] = true
	}
	var other strings.Builder
	for lines := bufio.NewScanner(out); lines.Scan(); {
		var req request
		if line, ok := strings.CutPrefix(lines.Text(), reportMark); !ok || json.Unmarshal([]byte(line), &req) != nil {
			other.WriteString(lines.Text() + "\n")
		} else if w.note(req); req.Replied {
			delete(open, request{User: req.User, Message: req.Message})
		} else {
			open[req] = true
		}
	}
	// A replica that found fault names the line, whether or not it then died.
	if err := cmd.Wait(); ctx.Err() != nil || (err != nil) != (dieAt > 0) || strings.Contains(other.String(), ".go:") || cmd.ProcessState.ExitCode() > 1 {
		w.t.Errorf("a replica that was to die at point %d ended with %v:\n%s", dieAt, err, &other)
	}
	return slices.Collect(maps.Keys(open))
}

func (w *witness) note(req request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if req.Taken && req.Message != "" {
		w.acknowledged[req.Message] = true
		if !slices.Contains(w.users, req.User) {
			w.users = append(w.users, req.User)
		}
	}
}

func (w *witness) judge(threads *thread.Threads) {
	t := w.t
	w.mu.Lock()
	defer w.mu.Unlock()
	stored, replies, unknown := map[string]int{}, map[string]string{}, 0
	for _, user := range w.users {
		res, err := threads.Load(t.Context(), keyOf(user))
		check(t, err)
		check(t, res.Conversation.Validate())
		if res.Suspension != nil || res.Text == "" {
			t.Errorf("the last turn of %s has no answer", user)
		}
		for _, m := range res.Conversation.Messages {
			if m.Role == llm.RoleUser {
				stored[m.Text()]++
			}
			for _, p := range m.Parts {
				if p.ToolResult != nil {
					replies[p.ToolResult.CallID] = p.ToolResult.Text()
				}
			}
		}
	}
	for message := range w.acknowledged {
		if stored[message] != 1 {
			t.Errorf("the acknowledged message %s is stored %d times", message, stored[message])
		}
	}
	for id, runs := range w.runs {
		mayHaveRun := strings.Contains(replies[id], "may have run")
		if mayHaveRun {
			unknown++
		}
		if runs > 1 || !mayHaveRun && !strings.HasPrefix(replies[id], "did "+id) {
			t.Errorf("the call %s ran %d times, and the model read %.80q", id, runs, replies[id])
		}
	}
	if len(w.acknowledged) == 0 || len(w.runs) == 0 {
		t.Error("nothing happened")
	}
	t.Logf("%d kills: %d acknowledged messages, %d calls that ran, of which %d lost their result", *kills, len(w.acknowledged), len(w.runs), unknown)
}
