package matrix

import (
	"errors"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

// behaviours run in this order on one connection, under the revisions that have them.
var behaviours = []struct {
	name     string
	versions []string
	check    func(probe)
}{
	{"negotiation", versions, func(p probe) { p.same(p.Info().Protocol, p.version) }},
	{"tools and tool errors", versions, func(p probe) {
		p.same(p.Call(p.ctx, "echo", person{"é\n"}).Text(), `{"name":"é\n"}`)
		r := p.Call(p.ctx, "fail", nil)
		p.same(r.Outcome.String()+": "+r.Text(), "tool_error: out of order")
	}},
	{"pagination", versions, func(p probe) { p.same(fmt.Sprint(len(collect(p, p.Tools(p.ctx)))), "16") }},
	{"structured output", versions[2:], func(p probe) {
		r := p.Call(p.ctx, "echo", person{"ada"})
		p.must(r.Err)
		p.same(string(r.Value.StructuredContent), `{"name":"ada"}`)
	}},
	{"resources, templates and the code for a missing one", versions, func(p probe) {
		p.same(collect(p, p.Resources(p.ctx))[0].URI, "m:count")
		p.same(collect(p, p.Templates(p.ctx))[0].Name, "people")
		p.same(p.read("m:people/ada"), "ada")
		missing := &mcp.Error{Code: mcp.CodeResourceNotFound}
		if p.version == mcp.Protocol20260728 {
			missing.Code = mcp.CodeInvalidParams
		}
		if _, err := p.ReadResource(p.ctx, "m:people/nobody"); !errors.Is(err, missing) {
			p.t.Errorf("got %v", err)
		}
	}},
	{"cached results", versions[4:], func(p probe) {
		p.same(p.read("m:count")+p.read("m:count")+p.read("m:count", client.WithoutCache()), "112")
	}},
	{"resource subscriptions", versions, func(p probe) {
		p.must(p.Subscribe(p.ctx, "m:count"))
		p.call("touch", "done")
		p.same(p.await(client.ResourceUpdated).URI, "m:count")
		p.must(p.Unsubscribe(p.ctx, "m:count"))
	}},
	{"changes to the tool list", versions, func(p probe) {
		p.call("remove", "true")
		p.await(client.ToolsChanged)
		p.same(fmt.Sprint(len(collect(p, p.Tools(p.ctx)))), "15")
	}},
	{"prompts", versions, func(p probe) {
		r, err := p.GetPrompt(p.ctx, collect(p, p.Prompts(p.ctx))[0].Name, map[string]string{"name": "ada"})
		p.must(err)
		p.same(r.Messages[0].Content.Text, "hello ada")
	}},
	{"completion", versions, func(p probe) {
		var params mcp.CompleteParams
		params.Ref.Type, params.Ref.Name, params.Argument.Name, params.Argument.Value = "ref/prompt", "greet", "name", "ad"
		r, err := p.Complete(p.ctx, params)
		p.must(err)
		p.same(fmt.Sprint(r.Completion.Values), "[ada]")
	}},
	{"logging by level", versions, func(p probe) {
		p.must(p.SetLogLevel(p.ctx, mcp.LogError))
		p.call("report", "done")
		p.same(string(p.await(client.Log).Log.Data), `"loud"`)
	}},
	{"progress", versions, func(p probe) {
		var seen []float64
		p.call("report", "done", client.WithProgress(func(n mcp.Progress) { seen = append(seen, n.Progress) }))
		p.same(fmt.Sprint(seen), "[7]")
	}},
	{"cancellation", versions, func(p probe) { p.cancel(p.Start(p.ctx, "wait", nil)) }},
	{"ping", versions[:4], func(p probe) { p.must(p.Ping(p.ctx)) }},
	{"custom requests to the server", versions, func(p probe) {
		var got person
		p.must(p.Request(p.ctx, "x/echo", person{"ada"}, &got))
		p.same(got.Name, "ada")
	}},
	{"sampling", versions, func(p probe) { p.call("sample", "re: who?") }},
	{"sampling with tools", versions[3:], func(p probe) { p.call("sample_tools", "lookup") }},
	{"roots", versions, func(p probe) { p.call("roots", "work") }},
	{"changes to the roots", versions[:4], func(p probe) {
		p.must(p.roots.Replace("play"))
		p.call("roots_changed", "it happened")
		p.call("roots", "play")
	}},
	{"form elicitation", versions[2:], func(p probe) { p.call("form", "ada") }},
	{"URL elicitation", versions[3:], func(p probe) { p.call("link", "accept") }},
	{"tasks, with input", versions[3:], func(p probe) {
		h := p.Start(p.ctx, "form_task", nil)
		if p.same(h.Wait(p.ctx).Text(), "ada"); h.Checkpoint() == nil {
			p.t.Error("it was no task")
		}
	}},
	{"canceling a task", versions[3:], func(p probe) {
		h := p.Start(p.ctx, "wait_task", nil)
		for h.Checkpoint() == nil {
			p.must(p.ctx.Err())
			time.Sleep(time.Millisecond)
		}
		p.cancel(h)
	}},
}

// cancel cancels a call once it runs, and sees its handler stop.
func (p probe) cancel(h *client.Handle) {
	p.call("started", "it happened")
	h.Cancel("enough")
	p.same(h.Wait(p.ctx).Outcome.String(), "canceled")
	p.call("stopped", "it happened")
}
