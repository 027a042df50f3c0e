package codemode_test

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/codemode"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

func TestMain(m *testing.M) {
	codemode.Main()
	if job := os.Getenv(replicaVariable); job != "" {
		replica(job)
	}
	goleak.VerifyTestMain(m)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// A bank is a server that records the writes that reach it.
type bank struct {
	*server.Server
	hanging chan struct{} // gets a value when hang has begun

	mu     sync.Mutex
	writes []string
}

type entry struct {
	Memo string `json:"memo"`
}

type account struct {
	ID int64 `json:"id"`
}

func newBank() *bank {
	b := &bank{Server: server.New(server.Options{Name: "bank", Version: "1"}), hanging: make(chan struct{}, 1)}
	write := func(_ context.Context, _ *server.Request, in entry) (string, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.writes = append(b.writes, in.Memo)
		return "wrote " + in.Memo, nil
	}
	for _, name := range []string{"note", "pay", "wipe"} {
		check(server.AddTool(b.Server, mcp.Tool{Name: name}, write))
	}
	check(server.AddTool(b.Server, mcp.Tool{Name: "hang"}, func(ctx context.Context, req *server.Request, in entry) (string, error) {
		must(write(ctx, req, in))
		b.hanging <- struct{}{}
		<-ctx.Done()
		return "", ctx.Err()
	}))
	check(server.AddTool(b.Server, mcp.Tool{Name: "ask"}, func(ctx context.Context, req *server.Request, _ struct{}) (string, error) {
		in, _, err := server.Form[entry](req, "memo", "What for?")
		if err != nil {
			return "", err
		}
		return write(ctx, req, in)
	}))
	check(server.AddTool(b.Server, mcp.Tool{Name: "next", Description: "Give the next account"}, func(_ context.Context, _ *server.Request, in account) (account, error) {
		return account{in.ID + 1}, nil
	}))
	return b
}

func (b *bank) wantWrites(t *testing.T, want ...string) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if got := slices.Sorted(slices.Values(b.writes)); !slices.Equal(got, want) {
		t.Errorf("the bank got %q, want %q", got, want)
	}
}

// rules withhold wipe, and suspend the turn at pay and at any form.
func rules() *session.Options {
	return &session.Options{
		Policy:   session.Policy{Deny: []string{"wipe"}, Approve: []string{"pay"}},
		Approver: func(context.Context, *session.Call) error { return client.ErrSuspend },
		Handlers: client.Handlers{Elicitation: agent.SuspendElicitation(elicitation.Handler{})},
	}
}

func (b *bank) connect(tb testing.TB, opts *session.Options) *session.Session {
	s := must(session.Connect(tb.Context(), []session.Server{{Name: "bank", Required: true, Endpoint: client.Endpoint{InProcess: b.Server}}}, opts))
	tb.Cleanup(func() { s.Close() })
	return s
}

// writer is a model that writes one script, and then repeats what it reads.
type writer string

func (w writer) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	reply := runCode(string(w))
	if read := req.Messages[len(req.Messages)-1].Parts[0].ToolResult; read != nil {
		reply = mcptest.Say(read.Text())
	}
	return mcptest.NewModel(reply).Generate(ctx, req, onDelta)
}

func runCode(code string) mcptest.Reply {
	return mcptest.CallTool("run_code", string(must(json.Marshal(map[string]string{"code": code}))))
}

func newAgent(s *session.Session, opts agent.Options) *agent.Agent {
	opts.Tools = append(opts.Tools, must(codemode.New(codemode.Options{})))
	return must(agent.New(s, opts))
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func acceptAll(s *agent.Suspension) map[string]elicitation.Answer {
	answers := map[string]elicitation.Answer{}
	for _, q := range s.Questions {
		answers[q.ID] = elicitation.Answer{Action: elicitation.Accept}
	}
	return answers
}
