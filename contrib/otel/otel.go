package otel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0" // the last to include GenAI and MCP
	"go.opentelemetry.io/otel/trace"
)

const (
	scope = "github.com/patchbay/patchbay/contrib/otel"

	contentBytes = 16 << 10
	nameBytes    = 256
)

// What the conventions have no name for.
const (
	serverKey     = attribute.Key("patchbay.server.name")
	outcomeKey    = attribute.Key("patchbay.call.outcome")
	mayHaveRunKey = attribute.Key("patchbay.call.may_have_run")
	stepsKey      = attribute.Key("patchbay.turn.steps")
	suspendedKey  = attribute.Key("patchbay.suspended")
)

// Options configure a [Telemetry]. The zero value works.
type Options struct {
	// TracerProvider and MeterProvider default to the global ones.
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider

	// Propagator writes and reads the context in _meta. The default is W3C Trace
	// Context alone. It is not the global one, which often carries baggage that
	// other people's servers should not get.
	Propagator propagation.TextMapPropagator

	// RecordContent puts tools' arguments and results, and the text of errors, into
	// spans. Any of them may hold secrets or personal data; none is redacted.
	RecordContent bool
}

// Telemetry makes the hooks that record. It is safe for concurrent use and needs
// no closing: its providers own the exporters.
type Telemetry struct {
	tracer     trace.Tracer
	propagator propagation.TextMapPropagator
	content    bool

	turnTime, modelTime, toolTime, callTime, serveTime metric.Float64Histogram
	tokens                                             metric.Int64Histogram
}

// New returns a Telemetry. It fails only if the MeterProvider refuses an instrument.
func New(opts Options) (*Telemetry, error) {
	if opts.TracerProvider == nil {
		opts.TracerProvider = global.GetTracerProvider()
	}
	if opts.MeterProvider == nil {
		opts.MeterProvider = global.GetMeterProvider()
	}
	if opts.Propagator == nil {
		opts.Propagator = propagation.TraceContext{}
	}
	t := &Telemetry{
		tracer:     opts.TracerProvider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		propagator: opts.Propagator, content: opts.RecordContent,
	}
	meter := opts.MeterProvider.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
	var errs []error
	seconds := func(name, description string, buckets []float64) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(buckets...))
		errs = append(errs, err)
		return h
	}
	// The buckets are those that the conventions advise.
	mcpBuckets := []float64{0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300}
	t.turnTime = seconds("gen_ai.invoke_agent.duration", "How long a turn took.", geometric(0.1, 2, 13))
	t.modelTime = seconds("gen_ai.client.operation.duration", "How long a model call took.", geometric(0.01, 2, 14))
	t.toolTime = seconds("gen_ai.execute_tool.duration", "How long a call of one of an agent's own tools took.", geometric(0.01, 2, 14))
	t.callTime = seconds("mcp.client.operation.duration", "How long a request took for its sender.", mcpBuckets)
	t.serveTime = seconds("mcp.server.operation.duration", "How long a handler ran.", mcpBuckets)
	var err error
	t.tokens, err = meter.Int64Histogram("gen_ai.client.token.usage", metric.WithUnit("{token}"),
		metric.WithDescription("The tokens of a model call."), metric.WithExplicitBucketBoundaries(geometric(1, 4, 14)...))
	if err = errors.Join(append(errs, err)...); err != nil {
		return nil, fmt.Errorf("otel: %w", err)
	}
	return t, nil
}

func geometric(first, factor float64, n int) (bounds []float64) {
	for range n {
		bounds = append(bounds, first)
		first *= factor
	}
	return bounds
}

// An operation is a span and its measurement of time, which must agree.
type operation struct {
	span    trace.Span
	start   time.Time
	content bool
	// shared are the attributes with few values, which metrics get too.
	shared []attribute.KeyValue
}

// begin starts the span "verb target".
func (t *Telemetry) begin(ctx context.Context, kind trace.SpanKind, verb, target string, shared []attribute.KeyValue, opts ...trace.SpanStartOption) (context.Context, *operation) {
	op := &operation{start: time.Now(), shared: shared}
	ctx, op.span = t.tracer.Start(ctx, strings.TrimSpace(verb+" "+target),
		append(opts, trace.WithSpanKind(kind), trace.WithTimestamp(op.start), trace.WithAttributes(shared...))...)
	op.content = t.content && op.span.IsRecording()
	return ctx, op
}

// end ends the span and records its time. Otherwise is the class for an error of
// no known kind, if there is a better one than _OTHER.
func (op *operation) end(ctx context.Context, duration metric.Float64Histogram, err error, otherwise string) {
	now := time.Now()
	if suspends(err) {
		op.span.SetAttributes(suspendedKey.Bool(true))
	} else if err != nil {
		class, code := classify(err)
		op.shared = append(op.shared, semconv.ErrorTypeKey.String(cmp.Or(class, otherwise, "_OTHER")))
		if code {
			op.shared = append(op.shared, semconv.RPCResponseStatusCodeKey.String(class))
		}
		description := ""
		if op.content { // an error often quotes the arguments
			description = clip(err.Error(), contentBytes)
		}
		op.span.SetStatus(codes.Error, description)
	}
	op.span.SetAttributes(op.shared...)
	duration.Record(ctx, now.Sub(op.start).Seconds(), metric.WithAttributes(op.shared...))
	op.span.End(trace.WithTimestamp(now))
}

// names makes attributes of those names that are known.
func names(values map[attribute.Key]string, more ...attribute.KeyValue) []attribute.KeyValue {
	more = slices.Clip(more)
	for key, value := range values {
		if value != "" {
			more = append(more, key.String(clip(value, nameBytes)))
		}
	}
	return more
}

// clip bounds a peer's text and makes it valid UTF-8, without which an exporter
// may drop the whole batch.
func clip(text string, most int) string {
	if len(text) > most {
		text = text[:most] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
