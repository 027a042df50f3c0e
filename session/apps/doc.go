// Package apps hosts MCP Apps: the pages that servers attach to their tools,
// under the extension io.modelcontextprotocol/ui. It is the part of a host that
// stays on the server, and it suits any front end.
//
// Announce the extension, since some servers offer their apps only then:
//
//	h, err := host.New(host.Options{Servers: servers, Extensions: apps.Extensions()})
//
// When a tool that has a [URI] is called, read its app:
//
//	app, err := apps.Open(ctx, s, "weather:forecast")
//
// A web page shows the app in a frame that [Sandbox] serves from another origin.
// The page answers the app's ui/ requests itself, and sends the others here:
//
//	result, err := apps.Forward(ctx, s, "weather:forecast", method, params, nil)
//
// An app reaches only its own server, and there only the tools that are visible
// to apps. Its calls pass the Session's policy, approval and audit like any
// others. Nothing is kept between requests, so any replica can serve each.
package apps
