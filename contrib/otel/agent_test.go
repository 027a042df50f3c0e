package otel_test

import (
	"context"
	"errors"
	"testing"

	"go.opentelemetry.io/otel/trace"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/contrib/otel"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
)

func TestToolsOfNoServer(t *testing.T) {
	g := newRig(t, otel.Options{}, host.Server{})
	lookup := must(agent.Func("lookup", "", func(ctx context.Context, _ input) (string, error) {
		_, span := g.tracer.Start(ctx, "query")
		span.End()
		return "", errors.New("secret")
	}))
	sub := g.agent(agent.Options{Provider: mcptest.NewModel(mcptest.CallTool("srv__act", "{}"), mcptest.Say("found"))})
	bot := g.agent(agent.Options{
		Tools:    []agent.Tool{lookup, sub.AsTool("research", "")},
		Provider: mcptest.NewModel(mcptest.CallTool("lookup", `{"text":"secret"}`), mcptest.CallTool("research", `{"task":"dig"}`), mcptest.Say("ok")),
	})
	must(bot.Run(t.Context(), nil, llm.User("hello"), nil))

	turns := g.ended(trace.SpanKindInternal, "invoke_agent bot", 2)
	function, research := g.ended(trace.SpanKindInternal, "execute_tool lookup", 1)[0], g.ended(trace.SpanKindInternal, "execute_tool research", 1)[0]
	wantChild(t, function, turns[1].SpanContext())
	wantChild(t, g.ended(trace.SpanKindInternal, "query", 1)[0], function.SpanContext())
	wantChild(t, turns[0], research.SpanContext())
	wantChild(t, g.ended(trace.SpanKindClient, "tools/call act", 1)[0], turns[0].SpanContext())
	g.ended(trace.SpanKindInternal, "execute_tool act", 0)
	wantAttributes(t, function.Attributes(), "gen_ai.tool.name=lookup", "gen_ai.tool.call.id=call_1_1", "error.type=tool_error", "gen_ai.tool.call.arguments=")
	if _, ok := g.metrics()["gen_ai.execute_tool.duration"]; !ok || function.Status().Description != "" {
		t.Errorf("the metric is missing, or the status says %q", function.Status().Description)
	}
}
