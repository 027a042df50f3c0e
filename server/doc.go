// Package server serves Go functions as MCP tools, resources and prompts: in process,
// on standard input and output, or over HTTP.
//
// One [Server] speaks every revision from 2024-11-05 to 2026-07-28 at once, and one
// handler serves them all. What an old revision lacks is converted or left out.
//
// # Serving a tool
//
// [AddTool] derives a tool's schemas from the types of its handler, and checks the
// arguments before the handler runs:
//
//	type Query struct {
//		City  string `json:"city" jsonschema:"the name of the city"`
//		Units string `json:"units" enum:"metric,imperial" default:"metric"`
//	}
//
//	srv := server.New(server.Options{Name: "weather", Version: "1.0"})
//	err := server.AddTool(srv, mcp.Tool{Name: "forecast", Description: "Get a forecast"},
//		func(ctx context.Context, req *server.Request, q Query) (Forecast, error) {
//			return lookUp(ctx, q.City, q.Units)
//		})
//	if err != nil {
//		return err
//	}
//	return srv.ServeStdio(ctx)
//
// The client's model reads a handler's error as a tool error. [Server.AddRawTool]
// takes a schema of your own. [Server.AddResource], [Server.AddTemplate],
// [Server.AddPrompt] and [Server.SetSkills] serve the rest. All of them may be called
// while the server runs.
//
// # Other transports
//
// [Server.Handler] serves HTTP, and [HTTPOptions.Auth] makes it ask for a bearer
// token:
//
//	http.Handle("/mcp", srv.Handler())
//
// A host in the same program needs no transport. Give it the Server as InProcess, in a
// host.Server or a client.Endpoint.
//
// # Asking the client
//
// A handler that needs something from the client asks its [Request] for it. The first
// time, that gives an error for the handler to return. The client is then asked, and
// the handler is run again from its start, with the answer:
//
//	order, action, err := server.Form[Order](req, "order", "Which size?")
//	if err != nil {
//		return "", err
//	}
//	if action != mcp.ElicitAccept {
//		return "The order was not placed.", nil
//	}
//	return place(ctx, order)
//
// So a handler should ask all of its questions before it changes anything.
package server
