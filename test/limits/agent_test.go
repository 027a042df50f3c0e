package limits

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/sampling"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/store"
)

func calling(times int) mcptest.Reply {
	return mcptest.Reply{ToolCalls: slices.Repeat([]llm.ToolCall{{Name: "s__t", Arguments: "{}"}}, times)}
}

// turn runs one turn, and returns the last request that the model got.
func turn(t *testing.T, s host.Server, opts agent.Options, input string, replies ...mcptest.Reply) (*llm.Request, error) {
	model := mcptest.NewModel(append(replies, mcptest.Reply{Text: "done"})...)
	opts.Provider = model
	_, err := must(agent.New(connect(t, s, host.Options{}), opts)).Run(t.Context(), nil, llm.User(input), nil)
	if requests := model.Requests(); len(requests) > 0 {
		return requests[len(requests)-1], err
	}
	return nil, err
}

// shown returns the limit that a turn's last request tells the model of, if any.
func shown(req *llm.Request, err error) error {
	if err != nil {
		return err
	}
	if said := req.System + lastResult(req).Text(); strings.Contains(said, "limit on") {
		return limitIn(errors.New(said))
	}
	return nil
}

func lastResult(req *llm.Request) *llm.ToolResult {
	parts := req.Messages[len(req.Messages)-1].Parts
	return cmp.Or(parts[len(parts)-1].ToolResult, new(llm.ToolResult))
}

func TestAgentDefaults(t *testing.T) {
	answering := func(result any) host.Server { return scripted(stateless, mcptest.Respond(result)) }
	try(t,
		trial{"agent steps", 25, 25, 1000, func(t *testing.T, n int) error {
			return shown(turn(t, answering("ok"), agent.Options{}, "hi", slices.Repeat([]mcptest.Reply{calling(1)}, n-1)...))
		}},
		trial{"calls in", 128, 128, 1000, func(t *testing.T, n int) error {
			return shown(turn(t, answering("ok"), agent.Options{}, "hi", calling(n)))
		}},
		trial{"result bytes", 64 * kib, 64 * kib, 8 * mib, func(t *testing.T, n int) error {
			return shown(turn(t, answering(text(n)), agent.Options{}, "hi", calling(1)))
		}},
		trial{"context tokens", 100_000, 290_000, 8 * mib, func(t *testing.T, n int) error {
			return shown(turn(t, answering("ok"), agent.Options{}, text(n)))
		}},
	)

	for _, size := range []int{32 * kib, 4 * mib} {
		system := must(turn(t, host.Server{InProcess: server.New(server.Options{Instructions: text(size)})}, agent.Options{}, "hi")).System
		if !strings.Contains(system, text(32*kib)) || len(system) > 33*kib || strings.Contains(system, "limit on instruction bytes") != (size > 32*kib) {
			t.Errorf("%d bytes of instructions gave a system prompt of %d", size, len(system))
		}
	}

	for _, c := range []struct{ images, size, want int }{{20, 200 * kib, 20}, {1000, 100, 20}, {1, 4 * mib, 1}, {3, 3 * mib, 1}} {
		image := mcp.Image([]byte("\x89PNG\r\n\x1a\n"+text(c.size-8)), "image/png")
		req := must(turn(t, answering(mcp.CallToolResult{Content: slices.Repeat([]mcp.Content{image}, c.images)}), agent.Options{}, "hi", calling(1)))
		reply := lastResult(req)
		got := len(slices.DeleteFunc(slices.Clone(reply.Parts), func(p llm.Part) bool { return p.Data == nil }))
		if got != c.want || strings.Contains(reply.Text(), "limit on media") != (c.want < c.images) {
			t.Errorf("of %d images of %d bytes the model got %d, and %.200q", c.images, c.size, got, reply.Text())
		}
	}

	for _, c := range []struct {
		tools, size int
		offered     bool
	}{{128, 1, true}, {2000, 1, false}, {1, 95 * kib, true}, {20, 95 * kib, false}} {
		srv := &mcptest.Server{Tools: map[string]mcptest.Script{}}
		for i := range c.tools {
			srv.Tools[fmt.Sprint("t", i)] = mcptest.Hang
			srv.Definitions = append(srv.Definitions, mcp.Tool{Name: fmt.Sprint("t", i), Description: text(c.size)})
		}
		req := must(turn(t, host.Server{InProcess: srv}, agent.Options{Limits: agent.Limits{AnswerTokens: 77}}, "hi"))
		if searches := slices.ContainsFunc(req.Tools, func(t llm.Tool) bool { return t.Name == "search_tools" }); searches == c.offered || req.MaxTokens != 77 {
			t.Errorf("of %d tools of %d bytes the model got %d, and may use %d tokens", c.tools, c.size, len(req.Tools), req.MaxTokens)
		}
	}

	onFakeClock(t, "a stored turn", func(t *testing.T) {
		opts := agent.Options{Store: store.NewMemory(), Approve: func(context.Context, agent.Call) error { return client.ErrSuspend }}
		_, _ = turn(t, answering("ok"), opts, "hi", calling(1)) // the store shows whether it was suspended
		wantLife(t, opts.Store, 7*24*time.Hour)
	})
}

func TestSamplingDefaults(t *testing.T) {
	sample := func(t *testing.T, requests, tokens int, prompt, stop string) (*llm.Request, error) {
		model := mcptest.NewModel(slices.Repeat([]mcptest.Reply{{Text: "a"}}, requests)...)
		bridge := must(sampling.NewBridge(sampling.Options{Models: []sampling.Model{{Name: "m", Provider: model}}}))
		var params mcp.CreateMessageParams
		check(json.Unmarshal(fmt.Appendf(nil, `{"maxTokens":%d,"stopSequences":[%q],"messages":[{"role":"user","content":{"type":"text","text":%q}}]}`, tokens, stop, prompt), &params))
		for range requests {
			if _, err := bridge.Handler().Sample(t.Context(), &sampling.Request{Params: &params}); err != nil {
				return nil, limitIn(err)
			}
		}
		return model.Requests()[0], nil
	}
	failure := func(_ *llm.Request, err error) error { return err }
	try(t,
		trial{"requests per minute", 60, 60, 1000, func(t *testing.T, n int) error { return failure(sample(t, n, 1, "?", ".")) }},
		trial{"tokens per minute", 200_000, 590_000, 8 * mib, func(t *testing.T, n int) error { return failure(sample(t, 1, 1, text(n), ".")) }},
		trial{"stop sequences", 4 * kib, 4 * kib, mib, func(t *testing.T, n int) error { return failure(sample(t, 1, 1, "?", text(n))) }},
	)
	for _, asked := range []int{8192, 1 << 30} {
		if got := must(sample(t, 1, asked, "?", ".")).MaxTokens; got != 8192 {
			t.Errorf("a request for %d tokens may use %d", asked, got)
		}
	}
}
