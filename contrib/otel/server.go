package otel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

var errPanicked = errors.New("the handler panicked")

// Extract returns ctx with the trace context in a request's _meta, so that the
// spans started from it are children of the caller's. What is missing or
// malformed there changes nothing. [Handler] and [Telemetry.Serve] do this too.
func (t *Telemetry) Extract(ctx context.Context, meta mcp.Meta) context.Context {
	carrier := propagation.MapCarrier{}
	for key := range meta {
		var value string
		if meta.Get(key, &value) {
			carrier[key] = value
		}
	}
	return t.propagator.Extract(ctx, carrier)
}

// Handler wraps a handler for [server.AddTool] or [server.Server.AddRawTool] in a
// span whose parent is the caller's. A handler that asks for input has a span
// for each time that it is run.
func Handler[In, Out any](t *Telemetry, handler func(context.Context, *server.Request, In) (Out, error)) func(context.Context, *server.Request, In) (Out, error) {
	return func(ctx context.Context, req *server.Request, in In) (Out, error) {
		ctx, op := t.serve(ctx, req)
		failure, otherwise := errPanicked, "panic"
		defer func() { op.end(ctx, t.serveTime, failure, otherwise) }()
		isTool := req.Method() == mcp.MethodCallTool
		if isTool {
			op.recordJSON(semconv.GenAIToolCallArgumentsKey, in)
		}
		out, err := handler(ctx, req, in)
		failure, otherwise = err, failureClass(req)
		if result, _ := any(out).(*mcp.CallToolResult); err == nil && result != nil && result.IsError {
			failure = client.ErrToolFailed
		}
		if isTool && failure == nil {
			op.recordJSON(semconv.GenAIToolCallResultKey, out)
		}
		return out, err
	}
}

// Serve is [Handler] for a handler of another shape, such as a resource's. It
// starts the span; call end, once, with the handler's error.
func (t *Telemetry) Serve(ctx context.Context, req *server.Request) (_ context.Context, end func(error)) {
	ctx, op := t.serve(ctx, req)
	return ctx, func(err error) { op.end(ctx, t.serveTime, err, failureClass(req)) }
}

// failureClass is what a handler's plain error comes to.
func failureClass(req *server.Request) string {
	if req.Method() == mcp.MethodCallTool {
		return toolError
	}
	return ""
}

func (t *Telemetry) serve(ctx context.Context, req *server.Request) (context.Context, *operation) {
	// A span that is here already is the transport's, such as an HTTP request's.
	ambient := trace.SpanContextFromContext(ctx)
	ctx = t.Extract(ctx, req.Meta())
	var opts []trace.SpanStartOption
	if ambient.IsValid() && !ambient.Equal(trace.SpanContextFromContext(ctx)) {
		opts = append(opts, trace.WithLinks(trace.Link{SpanContext: ambient}))
	}
	method, target := clip(req.Method(), nameBytes), ""
	known := map[attribute.Key]string{semconv.McpMethodNameKey: method, semconv.McpProtocolVersionKey: req.Protocol()}
	switch method {
	case mcp.MethodCallTool:
		target = clip(req.Name(), nameBytes)
		known[semconv.GenAIToolNameKey], known[semconv.GenAIOperationNameKey] = target, "execute_tool"
	case mcp.MethodGetPrompt:
		target = clip(req.Name(), nameBytes)
		known[semconv.GenAIPromptNameKey] = target
	case mcp.MethodReadResource:
		if t.content { // a URI is the request's argument
			opts = append(opts, trace.WithAttributes(semconv.McpResourceURI(clip(req.Name(), contentBytes))))
		}
	}
	return t.begin(ctx, trace.SpanKindServer, method, target, names(known), opts...)
}
