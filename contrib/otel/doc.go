// Package otel records OpenTelemetry spans and metrics for an agent's turns, its
// model calls and its tool calls, after the GenAI and MCP semantic
// conventions. The trace reaches servers in _meta.
//
// Give [Telemetry.Interceptor] to the Host and [Telemetry.Hooks] to the Agent:
//
//	telemetry, err := otel.New(otel.Options{})
//	...
//	h, err := host.New(host.Options{Servers: servers, Interceptors: []session.Interceptor{telemetry.Interceptor()}})
//	...
//	bot, err := agent.New(s, agent.Options{Provider: model, Hooks: telemetry.Hooks(otel.Agent{Name: "helpdesk"})})
//
// In a server, wrap handlers with [Handler].
//
// Only names, counts, times and classes of error are recorded, unless
// [Options.RecordContent] is set.
package otel
