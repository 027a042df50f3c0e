package limits

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/store"
)

func threadsOn(t *testing.T, st store.Store, opts agent.Options) *thread.Threads {
	h := must(host.New(host.Options{Store: st}))
	threads := must(thread.New(h, thread.Options{Agent: opts}))
	t.Cleanup(func() { check(errors.Join(threads.Close(), h.Close())) })
	return threads
}

func TestThreadLimits(t *testing.T) {
	started := func(t *testing.T, id, messageID string) (*thread.Threads, error) {
		threads := threadsOn(t, nil, agent.Options{Provider: mcptest.NewModel(mcptest.Say("ok"))})
		_, err := threads.Start(t.Context(), thread.Key{ID: id}, thread.Input{ID: messageID, Message: llm.User("hi")})
		return threads, err
	}
	try(t,
		trial{"a thread's ID", 16 * kib, 16 * kib, 8 * mib, func(t *testing.T, n int) error {
			_, err := started(t, text(n), "")
			return err
		}},
		trial{"a message's ID", 256, 256, 8 * mib, func(t *testing.T, n int) error {
			_, err := started(t, "", text(n))
			return err
		}},
		trial{"a title", kib, kib, 8 * mib, func(t *testing.T, n int) error {
			return must(started(t, "", "")).Rename(t.Context(), thread.Key{}, text(n))
		}},
		trial{"threads in a page", 1000, 1000, gib, func(t *testing.T, n int) error {
			_, err := must(started(t, "", "")).List(t.Context(), "", thread.ListOptions{Limit: n})
			return err
		}},
	)
}

func TestLimitsOnSubAgentsAnswersAndEdits(t *testing.T) {
	// failure returns the first limit that a call of the turn meets.
	failure := func(t *testing.T, opts agent.Options) (err error) {
		bot := must(agent.New(connect(t, scripted(stateless, mcptest.Respond("ok")), host.Options{}), opts))
		must(bot.Run(t.Context(), nil, llm.User("hi"), func(e agent.Event) {
			if err == nil && e.Result.Outcome != client.OK {
				err = e.Result.Err
			}
		}))
		return err
	}
	try(t,
		trial{"depth of sub-agents", 4, 4, 100, func(t *testing.T, n int) error {
			opts := agent.Options{Provider: mcptest.NewModel(mcptest.Say("ok"))}
			for range n {
				opts = agent.Options{
					Provider: mcptest.NewModel(mcptest.CallTool("below", `{"task":"go on"}`), mcptest.Say("ok")),
					Tools:    []agent.Tool{must(agent.SubAgent("below", "", opts))},
				}
			}
			return failure(t, opts)
		}},
		trial{"edits of a call", 8, 8, 1000, func(t *testing.T, n int) error {
			return failure(t, agent.Options{Provider: mcptest.NewModel(calling(1), mcptest.Say("ok")), Approve: func(context.Context, agent.Call) error {
				if n--; n < 0 {
					return nil
				}
				return agent.Edit(fmt.Appendf(nil, `{"n":%d}`, n))
			}})
		}},
		trial{"corrections", 3, 3, 1000, func(t *testing.T, n int) error {
			model := mcptest.NewModel(append(slices.Repeat([]mcptest.Reply{mcptest.Say("many")}, n), mcptest.Say("7"))...)
			bot := must(agent.New(connect(t, scripted(stateless, mcptest.Hang), host.Options{}), agent.Options{Provider: model}))
			_, _, err := agent.Extract[int](t.Context(), bot, agent.Turn{Input: llm.User("How many?")})
			return err
		}},
	)
}
