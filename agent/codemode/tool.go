package codemode

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay/patchbay/agent/internal/tool"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/clip"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/script"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// runCode joins the script runner to the agent's loop, which makes a script's
// calls and keeps their results and its journal with the turn.
type runCode struct {
	runner *script.Runner
	direct []string
	budget int
}

func (*runCode) Definition() tool.Definition { return quiet(script.Definitions(nil, 0)[0]) }

// Shape offers run_code in place of the tools that a script can call.
func (r *runCode) Shape(_ context.Context, o *tool.Offer) error {
	hidden := map[string]bool{}
	for _, t := range slices.Concat(o.Servers, o.Own) {
		hidden[t.Alias] = !slices.Contains(r.direct, t.Alias) && !t.Matches(r.direct...)
	}
	o.Shown = slices.DeleteFunc(o.Shown, func(t llm.Tool) bool { return hidden[t.Name] })

	offered := script.Definitions(script.ByAlias(o.Servers), min(r.budget, o.MaxBytes))
	if len(o.Own) > 0 { // which no search finds
		offered[0].Description += "\n\n" + script.Declare(script.ByAlias(o.Own))
	}
	o.Add(tool.New(quiet(offered[0]), r.Run))
	if len(offered) > 1 {
		o.Add(tool.New(quiet(offered[1]), search))
		o.Prompt = append(o.Prompt, sources(o.Servers))
	}
	return nil
}

func (r *runCode) Run(ctx context.Context, call *tool.Call) client.Result {
	s := script.Script{
		Code: codec.Unquote(codec.Get(call.Arguments, "code")), Journal: call.Notes,
		Start: func(ctx context.Context, c script.Call) *client.Handle {
			return call.Host.Start(ctx, strconv.Itoa(c.N), c.Name, c.Arguments)
		},
	}
	for _, t := range slices.Concat(call.Offer.Servers, call.Offer.Own) {
		s.Tools = append(s.Tools, t.Alias)
	}
	if call.CanWait {
		s.Note = call.Host.Note
	}
	return r.runner.Run(ctx, s)
}

func search(ctx context.Context, call *tool.Call) client.Result {
	return tool.Text(script.Search(ctx, call.Arguments, call.Offer.Search))
}

// sources tells the model roughly what there is to find.
func sources(tools []session.Tool) string {
	servers := make([]string, len(tools))
	for i, t := range tools {
		servers[i] = t.Server
	}
	return "The tools that search_tools finds come from these servers: " + clip.Prefix(strings.Join(slices.Compact(servers), ", "), 1500)
}

// quiet defines a tool that needs no approval of its own.
func quiet(t mcp.Tool) tool.Definition {
	d := tool.Define(t.Name, t.Description, t.InputSchema)
	d.Quiet = true
	return d
}
