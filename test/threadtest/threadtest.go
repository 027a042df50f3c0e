// Package threadtest drives threads on a real store: with replicas that are
// really killed, and for speed. Each store's tests run it.
package threadtest

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/store"
)

// A Backend is where threads are kept and run.
type Backend struct {
	// Create makes a store, and returns its address.
	Create func(testing.TB) string
	// Open connects to it.
	Open func(tb testing.TB, address string) store.Store
	// New, if set, takes the place of [thread.New]. Its turns must go on by themselves.
	New func(tb testing.TB, address string, h *host.Host, opts thread.Options) *thread.Threads
}

func (b Backend) threads(tb testing.TB, address string, h *host.Host, opts thread.Options) *thread.Threads {
	if b.New != nil {
		return b.New(tb, address, h, opts)
	}
	threads, err := thread.New(h, opts)
	check(tb, err)
	tb.Cleanup(func() { check(tb, threads.Close()) })
	return threads
}

func newHost(tb testing.TB, opts host.Options) *host.Host {
	h, err := host.New(opts)
	check(tb, err)
	tb.Cleanup(func() { check(tb, h.Close()) })
	return h
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

type work struct {
	ID string `json:"id"`
}

// A Model makes the calls of its steps, and then answers. It goes by the history,
// so any replica can take any step. Each call's ID is also its argument, and names
// the user's message and the call's place.
type Model [][]string

// Generate implements [llm.Provider].
func (m Model) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	message, step := "", 0
	for _, earlier := range req.Messages {
		switch earlier.Role {
		case llm.RoleUser:
			message, step = earlier.Text(), 0
		case llm.RoleTool:
			step++
		}
	}
	reply := mcptest.Say(strings.Repeat("All is done. ", 20))
	if step < len(m) {
		reply = mcptest.Reply{}
		for i, tool := range m[step] {
			id := fmt.Sprintf("%s.%d.%d", message, step, i)
			reply.ToolCalls = append(reply.ToolCalls, llm.ToolCall{ID: id, Name: "work__" + tool, Arguments: fmt.Sprintf(`{"id":%q}`, id)})
		}
	}
	return mcptest.NewModel(reply).Generate(ctx, req, onDelta)
}

// NewServer returns a server "work" whose tool "plain" returns a kilobyte.
func NewServer(tb testing.TB) *server.Server {
	srv := server.New(server.Options{Name: "work"})
	check(tb, server.AddTool(srv, mcp.Tool{Name: "plain"}, func(context.Context, *server.Request, work) (string, error) {
		return strings.Repeat("0123456789", 100), nil
	}))
	return srv
}

// Benchmark reports turns a second. 16 users for each core take turns of two model
// steps and one call, ten to a thread.
func Benchmark(b *testing.B, backend Backend) {
	address := backend.Create(b)
	h := newHost(b, host.Options{Servers: []host.Server{{Name: "work", InProcess: NewServer(b), Shared: true}}})
	threads := backend.threads(b, address, h, thread.Options{Store: backend.Open(b, address), Agent: agent.Options{Provider: Model{{"plain"}}}})
	var users atomic.Int64
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		user := fmt.Sprint(users.Add(1))
		for n := 0; pb.Next(); n++ {
			res, err := threads.Send(b.Context(), thread.Key{User: user, ID: fmt.Sprint(n / 10)}, llm.User(fmt.Sprint(n)), nil)
			if err != nil || res.Steps != 2 {
				b.Errorf("a turn of %d steps: %v", res.Steps, err)
			}
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "turns/s")
}
