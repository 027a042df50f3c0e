package otel_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/contrib/otel"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
)

func Example() {
	ctx := context.Background()
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	model := mcptest.NewModel(mcptest.CallTool("sky__forecast", "{}"), mcptest.Say("It will rain."))
	forecast := func(context.Context, *server.Request, struct{}) (string, error) { return "rain", nil }

	telemetry, err := otel.New(otel.Options{TracerProvider: provider})
	if err != nil {
		log.Fatal(err)
	}
	srv := server.New(server.Options{Name: "sky"})
	if err := server.AddTool(srv, mcp.Tool{Name: "forecast"}, otel.Handler(telemetry, forecast)); err != nil {
		log.Fatal(err)
	}
	opts := host.Options{Servers: []host.Server{{Name: "sky", InProcess: srv}}}
	opts.Interceptors = append(opts.Interceptors, telemetry.Interceptor())
	hooks := telemetry.Hooks(otel.Agent{Name: "helpdesk", Provider: "openai", Model: "gpt-5"})

	h, err := host.New(opts)
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
	s, err := h.Connect(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	a, err := agent.New(s, agent.Options{Provider: model, Hooks: hooks})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := a.Run(ctx, nil, llm.User("Will it rain?"), nil); err != nil {
		log.Fatal(err)
	}
	for _, span := range spans.Started() {
		fmt.Println(span.SpanKind(), span.Name())
	}
	// Output:
	// internal invoke_agent helpdesk
	// client chat gpt-5
	// client tools/call forecast
	// server tools/call forecast
	// client chat gpt-5
}
