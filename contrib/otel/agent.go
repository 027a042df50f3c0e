package otel

import (
	"cmp"
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
)

// An Agent names an agent and its model, which an [llm.Provider] does not tell.
type Agent struct {
	Name string
	// Provider is a name of the conventions, such as "anthropic" or "groq". The
	// default is "openai", whose API package llm/openai speaks.
	Provider string
	// Model is the one that is asked for.
	Model string
}

// spent counts the tokens of one Run or Resume. A Result's own count includes
// what came before a suspension, which earlier spans have reported.
type spent struct {
	mu    sync.Mutex
	usage llm.Usage
}

type spentKey struct{}

func (s *spent) add(u llm.Usage) llm.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.usage = s.usage.Add(u)
	return s.usage
}

// Hooks returns the hooks for [agent.Options]. Each turn becomes an invoke_agent span.
// In it is a chat span for each model call, and an execute_tool span for each call of
// a tool that belongs to no server, such as a Go function, a sub-agent or a script.
func (t *Telemetry) Hooks(a Agent) agent.Hooks {
	a.Provider = cmp.Or(a.Provider, "openai")
	return agent.Hooks{
		Turn: func(ctx context.Context) (context.Context, func(*agent.Result, error)) { return t.turn(ctx, a) },
		Model: func(ctx context.Context, req *llm.Request) (context.Context, func(*llm.Response, error)) {
			return t.model(ctx, a, req)
		},
		Tool: t.tool,
	}
}

// tool records the calls that no interceptor sees, since they reach no server.
func (t *Telemetry) tool(ctx context.Context, call agent.Call) (context.Context, func(client.Result)) {
	if call.Tool.Server != "" || call.Tool.Name == "" { // the latter is for a server that is down
		return ctx, nil
	}
	ctx, op := t.begin(ctx, trace.SpanKindInternal, "execute_tool", call.Tool.Name,
		names(map[attribute.Key]string{semconv.GenAIToolNameKey: call.Tool.Name}, semconv.GenAIOperationNameExecuteTool))
	op.span.SetAttributes(semconv.GenAIToolCallID(clip(call.ID, nameBytes)))
	op.recordJSON(semconv.GenAIToolCallArgumentsKey, call.Arguments)
	return ctx, func(r client.Result) {
		op.recordResult(r)
		op.end(ctx, t.toolTime, r.Err, toolError)
	}
}

func (t *Telemetry) turn(ctx context.Context, a Agent) (context.Context, func(*agent.Result, error)) {
	tokens := &spent{}
	ctx, op := t.begin(context.WithValue(ctx, spentKey{}, tokens), trace.SpanKindInternal, "invoke_agent", a.Name, names(map[attribute.Key]string{
		semconv.GenAIAgentNameKey: a.Name, semconv.GenAIProviderNameKey: a.Provider, semconv.GenAIRequestModelKey: a.Model,
	}, semconv.GenAIOperationNameInvokeAgent))
	return ctx, func(res *agent.Result, err error) {
		if res != nil {
			op.span.SetAttributes(stepsKey.Int(res.Steps), suspendedKey.Bool(res.Suspension != nil))
			recordAnswer(op.span, res.StopReason, tokens.add(llm.Usage{}))
		}
		op.end(ctx, t.turnTime, err, "")
	}
}

func (t *Telemetry) model(ctx context.Context, a Agent, req *llm.Request) (context.Context, func(*llm.Response, error)) {
	ctx, op := t.begin(ctx, trace.SpanKindClient, "chat", a.Model, names(map[attribute.Key]string{
		semconv.GenAIProviderNameKey: a.Provider, semconv.GenAIRequestModelKey: a.Model,
	}, semconv.GenAIOperationNameChat))
	return ctx, func(res *llm.Response, err error) {
		// Read last, since a hook inside this one may set them.
		if req.MaxTokens > 0 {
			op.span.SetAttributes(semconv.GenAIRequestMaxTokens(req.MaxTokens))
		}
		if req.Temperature != nil {
			op.span.SetAttributes(semconv.GenAIRequestTemperature(*req.Temperature))
		}
		if res != nil {
			op.shared = names(map[attribute.Key]string{semconv.GenAIResponseModelKey: res.Model}, op.shared...)
			recordAnswer(op.span, res.StopReason, res.Usage)
		}
		if res != nil && res.Usage.Total() > 0 { // zero is not a count, but the lack of one
			shared := metric.WithAttributes(op.shared...)
			t.tokens.Record(ctx, int64(res.Usage.InputTokens), shared, metric.WithAttributes(semconv.GenAITokenTypeInput))
			t.tokens.Record(ctx, int64(res.Usage.OutputTokens), shared, metric.WithAttributes(semconv.GenAITokenTypeOutput))
			if tokens, ok := ctx.Value(spentKey{}).(*spent); ok {
				tokens.add(res.Usage)
			}
		}
		op.end(ctx, t.modelTime, err, "")
	}
}

func recordAnswer(span trace.Span, stop llm.StopReason, u llm.Usage) {
	if stop != "" {
		span.SetAttributes(semconv.GenAIResponseFinishReasons(clip(string(stop), nameBytes)))
	}
	if u.Total() > 0 {
		span.SetAttributes(semconv.GenAIUsageInputTokens(u.InputTokens), semconv.GenAIUsageOutputTokens(u.OutputTokens))
	}
	if u.CachedTokens > 0 {
		span.SetAttributes(semconv.GenAIUsageCacheReadInputTokens(u.CachedTokens))
	}
	if u.ReasoningTokens > 0 {
		span.SetAttributes(semconv.GenAIUsageReasoningOutputTokens(u.ReasoningTokens))
	}
}
