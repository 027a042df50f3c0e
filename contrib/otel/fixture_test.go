package otel_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/contrib/otel"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type input struct {
	Do   string `json:"do,omitempty"`
	Text string `json:"text,omitempty"`
}

// act is the tool srv:act. It does as it is told, and quotes the text.
func act(ctx context.Context, req *server.Request, in input) (*mcp.CallToolResult, error) {
	switch in.Do {
	case "fail":
		return nil, errors.New(in.Text)
	case "reject":
		return nil, mcp.Errorf(-32050, "%s", in.Text)
	case "panic":
		panic(in.Text)
	case "hang":
		<-ctx.Done()
		return nil, ctx.Err()
	case "roots":
		if _, err := req.Roots("roots"); err != nil {
			return nil, err
		}
	case "meta":
		in.Text = fmt.Sprintf("%s", req.Meta())
	}
	return &mcp.CallToolResult{Content: []mcp.Content{mcp.Text(in.Text)}, IsError: in.Do == "flag"}, nil
}

// A rig is a Session and a server, recorded by the real SDK. They meet over HTTP,
// so that a context can get across only in the message.
type rig struct {
	*otel.Telemetry
	t       *testing.T
	session *session.Session
	tracer  trace.Tracer
	spans   *tracetest.SpanRecorder
	reader  *sdkmetric.ManualReader
}

func newRig(t *testing.T, opts otel.Options, def host.Server) *rig {
	g := &rig{t: t, spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	opts.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(g.spans))
	opts.MeterProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(g.reader))
	g.Telemetry, g.tracer = must(otel.New(opts)), opts.TracerProvider.Tracer("test")

	srv := server.New(server.Options{ReadResource: func(ctx context.Context, req *server.Request, _ string) (*mcp.ReadResourceResult, error) {
		_, end := g.Serve(ctx, req)
		end(nil)
		return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{URI: req.Name(), Text: "a note"}}}, nil
	}})
	check(srv.AddRawTool(mcp.Tool{Name: "raw"}, otel.Handler(g.Telemetry, rawTool), nil))
	check(server.AddTool(srv, mcp.Tool{Name: "act"}, otel.Handler(g.Telemetry, act)))
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		srv.Handler().ServeHTTP(w, r.WithContext(trace.ContextWithSpanContext(r.Context(), transportSpan)))
	}))
	def.Name, def.URL = "srv", web.URL
	h := must(host.New(host.Options{Servers: []host.Server{def}, Interceptors: []session.Interceptor{g.Interceptor()}}))
	t.Cleanup(func() { h.Close(); srv.Close(); web.Close() })
	g.session = must(h.Connect(t.Context(), nil))
	return g
}

// transportSpan stands for the span of an HTTP middleware.
var transportSpan = trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceFlags: trace.FlagsSampled})

func (g *rig) agent(opts agent.Options) *agent.Agent {
	opts.Hooks = g.Hooks(otel.Agent{Name: "bot", Model: "m1"})
	return must(agent.New(g.session, opts))
}

// ended returns the n spans of a kind and a name, in the order of their ends.
func (g *rig) ended(kind trace.SpanKind, name string, n int) (found []sdktrace.ReadOnlySpan) {
	g.t.Helper()
	for _, span := range g.spans.Ended() {
		if span.SpanKind() == kind && span.Name() == name {
			found = append(found, span)
		}
	}
	if len(found) != n {
		g.t.Fatalf("%d spans are %v %q, want %d", len(found), kind, name, n)
	}
	return found
}

func (g *rig) metrics() map[string]metricdata.Metrics {
	var collected metricdata.ResourceMetrics
	check(g.reader.Collect(g.t.Context(), &collected))
	byName := map[string]metricdata.Metrics{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		byName[m.Name] = m
	}
	return byName
}

// wantAttributes takes "key=value", or "key=" for one that must be absent.
func wantAttributes(t *testing.T, got []attribute.KeyValue, want ...string) {
	t.Helper()
	set := attribute.NewSet(got...)
	for _, pair := range want {
		key, text, _ := strings.Cut(pair, "=")
		value, ok := set.Value(attribute.Key(key))
		if ok != (text != "") || ok && fmt.Sprint(value.AsInterface()) != text {
			t.Errorf("%s is %.100v, want %q", key, value.AsInterface(), text)
		}
	}
}

func wantChild(t *testing.T, child sdktrace.ReadOnlySpan, parent trace.SpanContext) {
	t.Helper()
	if child.Parent().SpanID() != parent.SpanID() || child.SpanContext().TraceID() != parent.TraceID() {
		t.Errorf("%v %q has the wrong parent", child.SpanKind(), child.Name())
	}
}
