// Package rest serves the operations of an HTTP API as MCP tools, from plain data: a
// method, a path template and an input schema for each.
//
// Most programs put an [API] in a host.Server, or declare it in the config file:
//
//	h, err := host.New(host.Options{Servers: []host.Server{{
//		Name: "billing",
//		Auth: host.Auth{Token: token},
//		REST: &rest.API{URL: "https://billing.example/v1", Tools: []rest.Tool{{
//			Name: "invoice", Method: "GET", Path: "/invoices/{id}", Mutating: new(false),
//			InputSchema: []byte(`{"properties": {"id": {"type": "string"}}}`),
//		}}},
//	}}})
//
// A call of "billing:invoice" with {"id": "2026/17"} then requests
// /v1/invoices/2026%2F17, and the body of the response is its result. [Tool] says
// where the other arguments go.
//
// [New] makes the server for a program that serves it by itself.
package rest
