package temporal

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	mcpclient "github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/store"
	"github.com/patchbay/patchbay/test/threadtest"
)

var (
	quiet       = log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	writeSample = flag.String("write-sample", "", "write a workflow's history to this file, as the sample of a new format version")
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// startTemporal runs a server on loopback until the test ends, and returns its address.
func startTemporal(tb testing.TB) string {
	program, err := exec.LookPath("temporal")
	if err != nil {
		testenv.Missing(tb, "temporal on PATH")
	}
	server := must(testsuite.StartDevServer(tb.Context(), testsuite.DevServerOptions{
		ExistingPath: program, ClientOptions: &client.Options{Logger: quiet}, LogLevel: "never", Stdout: io.Discard, Stderr: io.Discard,
		ExtraArgs: []string{"--disable-config-env", "--disable-config-file"},
	}))
	tb.Cleanup(func() { server.Client().Close(); _ = server.Stop() })
	return server.FrontendHostPort()
}

// join returns Threads that dispatch to the server, and work for it.
func join(tb testing.TB, address string, h *host.Host, opts thread.Options) (*thread.Threads, client.Client) {
	c := must(client.Dial(client.Options{HostPort: address, Logger: quiet, Identity: "worker"}))
	opts.Dispatch = Dispatch(c, "turns", Options{Heartbeat: 2 * time.Second})
	threads := must(thread.New(h, opts))
	w := worker.New(c, "turns", worker.Options{StickyScheduleToStartTimeout: time.Second})
	Register(w, threads)
	check(w.Start())
	tb.Cleanup(func() { threads.Close(); w.Stop(); c.Close() })
	return threads, c
}

var onTemporal = threadtest.Backend{
	Create: func(tb testing.TB) string { return startTemporal(tb) + " " + tb.TempDir() },
	Open: func(_ testing.TB, address string) store.Store {
		_, dir, _ := strings.Cut(address, " ")
		return must(store.OpenDir(dir))
	},
	New: func(tb testing.TB, address string, h *host.Host, opts thread.Options) *thread.Threads {
		server, _, _ := strings.Cut(address, " ")
		threads, _ := join(tb, server, h, opts)
		return threads
	},
}

func TestKilledWorkers(t *testing.T)        { threadtest.Kill(t, onTemporal) }
func BenchmarkTurnsOnTemporal(b *testing.B) { threadtest.Benchmark(b, onTemporal) }

// A rig is a worker whose model follows a script, and whose one tool needs approval.
type rig struct {
	*thread.Threads
	client client.Client
	bought atomic.Int32
}

var key = thread.Key{User: "ada\xff", ID: "chat"}

func newRig(t *testing.T, address string, script ...mcptest.Reply) *rig {
	r, h := new(rig), must(host.New(host.Options{}))
	t.Cleanup(func() { h.Close() })
	buy := must(agent.Func("buy", "", func(context.Context, struct{ Item string }) (string, error) {
		r.bought.Add(1)
		return "secret result", nil
	}))
	r.Threads, r.client = join(t, address, h, thread.Options{Poll: 20 * time.Millisecond, Lease: time.Minute, Agent: agent.Options{
		Provider: mcptest.NewModel(script...), Tools: []agent.Tool{buy},
		Approve: func(context.Context, agent.Call) error { return mcpclient.ErrSuspend },
	}})
	return r
}

// ends waits for the workflow of a turn, and checks its result.
func (r *rig) ends(t *testing.T, turn string, want thread.Status) {
	t.Helper()
	var got thread.Status
	if err := r.client.GetWorkflow(t.Context(), "patchbay-turn-"+turn, "").Get(t.Context(), &got); err != nil || got != want {
		t.Errorf("the workflow ended as %q, %v; want %q", got, err, want)
	}
}

func TestTurns(t *testing.T) {
	address, ctx := startTemporal(t), t.Context()
	buy, message := mcptest.CallTool("buy", `{"Item":"secret item"}`), llm.User("secret message")

	t.Run("an answer is a signal, and the history has no conversation", func(t *testing.T) {
		slow := mcptest.Reply{Func: func(context.Context, *llm.Request) mcptest.Reply {
			time.Sleep(3 * time.Second) // longer than the heartbeat; a second attempt would find the script ended
			return mcptest.Say("secret answer")
		}}
		r := newRig(t, address, buy, slow)
		asked := must(r.Send(ctx, key, message, nil)).Suspension
		var streamed string
		yes := map[string]elicitation.Answer{asked.Questions[0].ID: {Action: elicitation.Accept}}
		res := must(r.Answer(ctx, key, yes, func(e agent.Event) { streamed += e.Text }))
		if res.Text != "secret answer" || streamed != res.Text || r.bought.Load() != 1 {
			t.Errorf("%q, streamed as %q, after %d calls", res.Text, streamed, r.bought.Load())
		}
		r.ends(t, asked.ID, thread.Done)

		var all history.History
		signals := 0
		for events := r.client.GetWorkflowHistory(ctx, "patchbay-turn-"+asked.ID, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			e := must(events.Next())
			if all.Events = append(all.Events, e); e.GetEventType() == enums.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED {
				signals++
			}
		}
		if wire := must(all.Marshal()); signals != 2 || bytes.Contains(wire, []byte("secret")) || !bytes.Contains(wire, []byte(`"waiting"`)) {
			t.Errorf("the history has %d signals: %q", signals, wire)
		}
		if *writeSample != "" {
			check(os.WriteFile(*writeSample, must(temporalproto.CustomJSONMarshalOptions{}.Marshal(&all)), 0o600))
		}
	})

	t.Run("a failed turn is retried", func(t *testing.T) {
		r := newRig(t, address, mcptest.Reply{Err: errors.New("out of order")}, mcptest.Say("fine"))
		res, err := r.Send(ctx, key, message, nil)
		if _, failed := errors.AsType[*thread.Failure](err); !failed {
			t.Fatalf("the turn ended with %v", err)
		}
		r.ends(t, res.Suspension.ID, thread.Failed)
		if text := must(r.Retry(ctx, key, nil)).Text; text != "fine" {
			t.Errorf("the retry says %q", text)
		}
		r.ends(t, res.Suspension.ID, thread.Done)
	})

	for name, stop := range map[string]func(r *rig, turn string) error{
		"Stop": func(r *rig, _ string) error { return r.Stop(ctx, key) },
		"a signal": func(r *rig, turn string) error {
			return r.client.SignalWorkflow(ctx, "patchbay-turn-"+turn, "", "stop", nil)
		},
	} {
		t.Run(name+" ends a turn that runs or waits", func(t *testing.T) {
			r := newRig(t, address, mcptest.Reply{Text: "so far", Hang: true}, buy)
			for range 2 {
				for u := range r.Follow(ctx, key, must(r.Start(ctx, key, thread.Input{Message: message}))) {
					if u.Event.Kind == agent.Text {
						break
					}
				}
				turn := must(r.Load(ctx, key)).Suspension.ID
				check(stop(r, turn))
				r.ends(t, turn, thread.Stopped)
				if status := must(r.Stat(ctx, key)).Status; status != thread.Stopped || r.bought.Load() != 0 {
					t.Errorf("the turn is %s after %d calls", status, r.bought.Load())
				}
			}
		})
	}
}

// A workflow that an earlier release began must go on under this one.
func TestReplaysVersion1(t *testing.T) {
	replayer := worker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(takeTurn, workflow.RegisterOptions{Name: workflowName})
	if err := replayer.ReplayWorkflowHistoryFromJSONFile(quiet, "testdata/history-v1.json"); err != nil {
		t.Error(err)
	}
}
