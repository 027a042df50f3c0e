//go:build capped && !race

package limits

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/store"
)

// fetcher is a model that calls "fetch" once in each turn, and remembers nothing.
type fetcher struct{}

func (fetcher) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	reply := mcptest.CallTool("fetch", "{}")
	if req.Messages[len(req.Messages)-1].Role == llm.RoleTool {
		reply = mcptest.Say("ok")
	}
	return mcptest.NewModel(reply).Generate(ctx, req, onDelta)
}

func fetching(size int) agent.Options {
	return agent.Options{Provider: fetcher{}, Tools: []agent.Tool{must(agent.Func("fetch", "", func(context.Context, struct{}) (string, error) {
		return strings.Repeat("a line\n", size/7+1)[:size], nil
	}))}}
}

func TestWhatAgentsAndThreadsKeep(t *testing.T) {
	newBot := func(t *testing.T, size int) *agent.Agent {
		return must(agent.New(connect(t, scripted(stateless, mcptest.Hang), host.Options{}), fetching(size)))
	}
	capped(t, "one result", 400*mib, func(t *testing.T) {
		for size, want := range map[int]string{16 * mib: "kept whole", 200 * mib: "limit on kept bytes (16777216)"} {
			conv := must(newBot(t, size).Run(t.Context(), nil, llm.User("hi"), nil)).Conversation
			if reply := conv.Messages[2].Parts[0].ToolResult.Text(); !strings.Contains(reply, want) || len(reply) > 64*kib {
				t.Errorf("of %d bytes the model read %d, without %q", size, len(reply), want)
			}
		}
	})
	capped(t, "many results without a store", 300*mib, func(t *testing.T) {
		bot := newBot(t, 8*mib)
		for range 128 {
			must(bot.Run(t.Context(), nil, llm.User("hi"), nil))
		}
		runtime.KeepAlive(bot)
	})
	capped(t, "many long threads", 128*mib, func(t *testing.T) {
		threads := threadsOn(t, must(store.OpenDir(t.TempDir())), fetching(10))
		for i := range 512 {
			key := thread.Key{ID: fmt.Sprint(i)}
			check(threads.Import(t.Context(), key, &agent.Conversation{Messages: []llm.Message{llm.User(text(256 * kib))}}))
			must(threads.Load(t.Context(), key))
		}
	})
}
