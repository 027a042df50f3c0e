package otel_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/trace"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/contrib/otel"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

func rawTool(context.Context, *server.Request, json.RawMessage) (*mcp.CallToolResult, error) {
	return nil, nil
}

// twoSteps calls srv:act, and then answers.
func twoSteps(arguments string) *mcptest.Model {
	call, answer := mcptest.CallTool("srv__act", arguments), mcptest.Say("a s3cret answer")
	call.Usage = llm.Usage{InputTokens: 10, OutputTokens: 3, ReasoningTokens: 2}
	answer.Usage = llm.Usage{InputTokens: 20, OutputTokens: 4, CachedTokens: 8}
	return mcptest.NewModel(call, answer)
}

func TestATurnIsOneTrace(t *testing.T) {
	for _, era := range []string{"2026-07-28", "2025-11-25", "2024-11-05"} {
		g := newRig(t, otel.Options{}, host.Server{Protocol: era})
		must(g.agent(agent.Options{Provider: twoSteps("{}"), Limits: agent.Limits{AnswerTokens: 99}}).Run(t.Context(), nil, llm.User("go"), nil))

		turn, chats := g.ended(trace.SpanKindInternal, "invoke_agent bot", 1)[0], g.ended(trace.SpanKindClient, "chat m1", 2)
		call, served := g.ended(trace.SpanKindClient, "tools/call act", 1)[0], g.ended(trace.SpanKindServer, "tools/call act", 1)[0]
		for _, child := range append(chats, call) {
			wantChild(t, child, turn.SpanContext())
		}
		wantChild(t, served, call.SpanContext())
		if links := served.Links(); era == "2026-07-28" && (len(links) != 1 || !links[0].SpanContext.Equal(transportSpan)) {
			t.Errorf("the server's span links to %v", links)
		}
		wantAttributes(t, turn.Attributes(), "gen_ai.operation.name=invoke_agent", "gen_ai.agent.name=bot", "gen_ai.usage.input_tokens=30",
			"gen_ai.usage.output_tokens=7", "patchbay.turn.steps=2", "error.type=")
		wantAttributes(t, chats[0].Attributes(), "gen_ai.operation.name=chat", "gen_ai.provider.name=openai", "gen_ai.request.model=m1",
			"gen_ai.request.max_tokens=99", "gen_ai.response.finish_reasons=[tool_calls]", "gen_ai.usage.reasoning.output_tokens=2")
		wantAttributes(t, chats[1].Attributes(), "gen_ai.usage.input_tokens=20", "gen_ai.usage.cache_read.input_tokens=8")
		tool := []string{"mcp.method.name=tools/call", "gen_ai.operation.name=execute_tool", "gen_ai.tool.name=act", "error.type="}
		wantAttributes(t, call.Attributes(), append(tool, "patchbay.server.name=srv", "patchbay.call.outcome=ok")...)
		wantAttributes(t, served.Attributes(), append(tool, "mcp.protocol.version="+era)...)

		metrics := g.metrics()
		for name, count := range map[string]uint64{
			"gen_ai.invoke_agent.duration": 1, "gen_ai.client.operation.duration": 2, "mcp.client.operation.duration": 1, "mcp.server.operation.duration": 1,
		} {
			if points := metrics[name].Data.(metricdata.Histogram[float64]).DataPoints; len(points) != 1 || points[0].Count != count || metrics[name].Unit != "s" {
				t.Errorf("%s is %+v", name, metrics[name])
			}
		}
		tokens := map[string]int64{}
		for _, point := range metrics["gen_ai.client.token.usage"].Data.(metricdata.Histogram[int64]).DataPoints {
			kind, _ := point.Attributes.Value("gen_ai.token.type")
			tokens[kind.AsString()] += point.Sum
			wantAttributes(t, point.Attributes.ToSlice(), "gen_ai.operation.name=chat", "gen_ai.provider.name=openai")
		}
		if tokens["input"] != 30 || tokens["output"] != 7 {
			t.Errorf("the tokens are %v", tokens)
		}
	}
}

func TestFailedCalls(t *testing.T) {
	for _, c := range []struct{ args, client, server, code string }{
		{`{"do":"fail"}`, "tool_error", "tool_error", ""},
		{`{"do":"flag"}`, "tool_error", "tool_error", ""},
		{`{"do":"reject"}`, "-32050", "-32050", "-32050"},
		{`{"do":"panic"}`, "-32603", "panic", "-32603"},
		{`{"do":7}`, "invalid", "", ""},
		{`{"do":"hang"}`, "timeout", "", ""},
		{`{"do":"unapproved"}`, "refused", "", ""},
	} {
		g := newRig(t, otel.Options{}, host.Server{Policy: session.Policy{ApproveMutating: c.client == "refused"}})
		var opts []client.CallOption
		if c.client == "timeout" {
			opts = append(opts, client.WithTimeout(time.Millisecond))
		}
		g.session.Call(t.Context(), "srv:act", c.args, opts...)
		span := g.ended(trace.SpanKindClient, "tools/call act", 1)[0]
		point := g.metrics()["mcp.client.operation.duration"].Data.(metricdata.Histogram[float64]).DataPoints[0]
		wantAttributes(t, span.Attributes(), "error.type="+c.client, "rpc.response.status_code="+c.code)
		wantAttributes(t, point.Attributes.ToSlice(), "error.type="+c.client, "gen_ai.tool.name=act")
		if span.Status().Code != codes.Error {
			t.Errorf("%s: the status is %v", c.args, span.Status())
		}
		if c.server != "" {
			wantAttributes(t, g.ended(trace.SpanKindServer, "tools/call act", 1)[0].Attributes(), "error.type="+c.server)
		}
	}
}

func TestFailedModelCall(t *testing.T) {
	g := newRig(t, otel.Options{}, host.Server{})
	model := mcptest.NewModel(mcptest.Reply{Err: &llm.Error{Status: 401, Message: "bad key s3cret"}})
	if _, err := g.agent(agent.Options{Provider: model}).Run(t.Context(), nil, llm.User("go"), nil); err == nil {
		t.Fatal("the turn did not fail")
	}
	for _, span := range append(g.ended(trace.SpanKindClient, "chat m1", 1), g.ended(trace.SpanKindInternal, "invoke_agent bot", 1)...) {
		wantAttributes(t, span.Attributes(), "error.type=401", "gen_ai.usage.input_tokens=")
		if status := span.Status(); status.Code != codes.Error || status.Description != "" {
			t.Errorf("the status is %v", status)
		}
	}
	if m, ok := g.metrics()["gen_ai.client.token.usage"]; ok {
		t.Errorf("tokens that nobody reported: %v", m)
	}
}

func TestContentOnlyIfAskedFor(t *testing.T) {
	for _, do := range []string{"echo", "fail", "reject"} {
		for _, asked := range []bool{false, true} {
			g := newRig(t, otel.Options{RecordContent: asked}, host.Server{Auth: host.Auth{Token: "s3cret-token"}})
			args := fmt.Sprintf(`{"do":%q,"text":"s3cret"}`, do)
			must(g.agent(agent.Options{Provider: twoSteps(args), System: "s3cret"}).Run(t.Context(), nil, llm.User("s3cret"), nil))
			must(g.session.ReadResource(t.Context(), "srv", "note:s3cret"))
			for _, span := range g.spans.Ended() {
				text := fmt.Sprint(span.Name(), span.Status(), span.Events())
				for _, kv := range span.Attributes() {
					text += fmt.Sprint(kv.Value.AsInterface())
				}
				_, isMCP := map[string]bool{"tools/call act": true, "resources/read": true}[span.Name()]
				if strings.Contains(text, "s3cret") != (asked && isMCP) {
					t.Errorf("%s, asked %v: %s", do, asked, text)
				}
			}
			if text := fmt.Sprint(g.metrics()); strings.Contains(text, "s3cret") || !strings.Contains(text, "tools/call") {
				t.Errorf("the metrics are %s", text)
			}
			if asked && do == "echo" {
				wantAttributes(t, g.ended(trace.SpanKindClient, "tools/call act", 1)[0].Attributes(),
					"gen_ai.tool.call.arguments="+args, `gen_ai.tool.call.result=`+string(must(json.Marshal(g.session.Call(t.Context(), "srv:act", args).Value))))
			}
		}
	}
}

func TestContentIsBounded(t *testing.T) {
	g := newRig(t, otel.Options{RecordContent: true}, host.Server{})
	g.session.Call(t.Context(), "srv:raw", input{Text: strings.Repeat("€", 100_000)})
	longest := ""
	for _, kv := range g.ended(trace.SpanKindServer, "tools/call raw", 1)[0].Attributes() {
		if text := kv.Value.AsString(); len(text) > len(longest) {
			longest = text
		}
	}
	if len(longest) < 16<<10-4 || len(longest) > 16<<10+4 || !utf8.ValidString(longest) {
		t.Errorf("%d bytes were recorded", len(longest))
	}
}

func TestWaitingIsNoFailure(t *testing.T) {
	g := newRig(t, otel.Options{}, host.Server{Handlers: client.Handlers{Roots: new(roots.Set).Handler()}})
	a := g.agent(agent.Options{
		Provider: twoSteps(`{"do":"roots"}`), Store: store.NewMemory(),
		Approve: func(context.Context, agent.Call) error { return client.ErrSuspend },
	})
	waiting := must(a.Run(t.Context(), nil, llm.User("go"), nil)).Suspension
	must(a.Resume(t.Context(), waiting.ID, map[string]elicitation.Answer{waiting.Questions[0].ID: {Action: elicitation.Accept}}, nil))

	turns := g.ended(trace.SpanKindInternal, "invoke_agent bot", 2)
	wantAttributes(t, turns[0].Attributes(), "patchbay.suspended=true", "error.type=", "gen_ai.usage.input_tokens=10")
	wantAttributes(t, turns[1].Attributes(), "patchbay.suspended=false", "gen_ai.usage.input_tokens=20")
	rounds := g.ended(trace.SpanKindServer, "tools/call act", 2)
	wantAttributes(t, rounds[0].Attributes(), "patchbay.suspended=true", "error.type=")
	wantChild(t, rounds[1], g.ended(trace.SpanKindClient, "tools/call act", 1)[0].SpanContext())
}

func TestWhatMetaCarries(t *testing.T) {
	withBaggage := propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})
	for _, propagator := range []propagation.TextMapPropagator{nil, withBaggage} {
		g := newRig(t, otel.Options{Propagator: propagator}, host.Server{})
		ctx := baggage.ContextWithBaggage(t.Context(), must(baggage.Parse("tenant=7")))
		meta := g.session.Call(ctx, "srv:act", input{Do: "meta"}, client.WithMeta(mcp.Meta{"example.test/own": []byte("1")})).Text()
		sent := g.ended(trace.SpanKindClient, "tools/call act", 1)[0].SpanContext()
		if !strings.Contains(meta, fmt.Sprintf(`traceparent:"00-%s-%s-`, sent.TraceID(), sent.SpanID())) ||
			!strings.Contains(meta, "example.test/own:1") || strings.Contains(meta, `baggage:"tenant=7"`) != (propagator != nil) {
			t.Errorf("the server got %s", meta)
		}
	}
}

func TestOtherRequestsCarryTheTraceByHand(t *testing.T) {
	g := newRig(t, otel.Options{}, host.Server{})
	ctx, span := g.tracer.Start(t.Context(), "page")
	defer span.End()
	must(g.session.ReadResource(ctx, "srv", "note:1", client.WithMeta(g.Meta(ctx))))
	wantChild(t, g.ended(trace.SpanKindServer, "resources/read", 1)[0], span.SpanContext())
}

func TestExtractIgnoresWhatIsMalformed(t *testing.T) {
	telemetry := must(otel.New(otel.Options{}))
	for value, valid := range map[string]bool{
		`"00-000102030405060708090a0b0c0d0e0f-0001020304050607-01"`: true, `"00-zz"`: false, `7`: false, `null`: false, `{}`: false,
	} {
		if got := trace.SpanContextFromContext(telemetry.Extract(t.Context(), mcp.Meta{"traceparent": []byte(value)})); got.IsValid() != valid {
			t.Errorf("%s gave %v", value, got)
		}
	}
}
