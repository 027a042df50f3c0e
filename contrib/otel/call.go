package otel

import (
	"context"
	"encoding/json"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// Interceptor returns the interceptor for a Host or a Session. Each tool call
// becomes a tools/call span, which also stands for the GenAI conventions'
// execute_tool, and carries its context to the server.
func (t *Telemetry) Interceptor() session.Interceptor {
	return func(ctx context.Context, call *session.Call, next session.Invoker) client.Result {
		name := clip(call.Tool.Name, nameBytes)
		ctx, op := t.begin(ctx, trace.SpanKindClient, mcp.MethodCallTool, name, names(map[attribute.Key]string{
			semconv.GenAIToolNameKey: name, serverKey: call.Tool.Server,
		}, semconv.McpMethodNameToolsCall, semconv.GenAIOperationNameExecuteTool))
		op.recordJSON(semconv.GenAIToolCallArgumentsKey, call.Arguments)

		// A copy, so that an outer interceptor that retries finds its call unchanged.
		traced := *call
		traced.Options = append(slices.Clip(call.Options), client.WithMeta(t.Meta(ctx)))
		r := next(ctx, &traced)

		op.recordResult(r)
		op.end(ctx, t.callTime, r.Err, "")
		return r
	}
}

// Meta returns the trace context of ctx as _meta. With [client.WithMeta] it carries
// the trace on a request that no interceptor sees, such as reading a resource.
func (t *Telemetry) Meta(ctx context.Context) mcp.Meta {
	carrier := propagation.MapCarrier{}
	t.propagator.Inject(ctx, carrier)
	var meta mcp.Meta
	for key, value := range carrier {
		_ = meta.Set(key, value) // a string always encodes
	}
	return meta
}

// recordResult records how a tool call ended.
func (op *operation) recordResult(r client.Result) {
	op.span.SetAttributes(outcomeKey.String(r.Outcome.String()), mayHaveRunKey.Bool(r.MayHaveRun))
	if r.Outcome == client.OK {
		op.recordJSON(semconv.GenAIToolCallResultKey, r.Value)
	}
}

// recordJSON records content, if that was asked for.
func (op *operation) recordJSON(key attribute.Key, value any) {
	if !op.content {
		return
	}
	if encoded, err := json.Marshal(value); err == nil {
		op.span.SetAttributes(key.String(clip(string(encoded), contentBytes)))
	}
}
