// Package gateway serves the servers of a [host.Host] as one MCP server, under the
// Host's policy. A client of any revision can use upstreams of any other.
//
// A [Gateway] is an [net/http.Handler]. With an identity provider, each user gets a
// Session of their own, with their own processes and logins:
//
//	h, err := host.New(config)
//	…
//	defer h.Close()
//	g, err := gateway.New(h, gateway.Options{
//		URL:  "https://mcp.example.com/mcp",
//		OIDC: &gateway.OIDC{Issuer: "https://id.example.com", Audience: "https://mcp.example.com/mcp"},
//	})
//	…
//	defer g.Close()
//	err = http.ListenAndServeTLS(":443", "cert.pem", "key.pem", g)
//
// [Options.Identify] takes the place of the provider in a program that knows its
// users already. Without either, all clients share one Session, as the operator.
// [Gateway.ServeStdio] serves one client on standard input and output.
//
// No message is forwarded. The gateway mirrors each Session's catalogue and makes
// requests of its own, so nothing of a client's envelope or credentials can reach
// an upstream. docs/gateway.md says what is relayed, and how.
package gateway

// The types, from the outside in:
//
//   - A Gateway routes HTTP requests, and has what all users share.
//   - The doorman says who a client is, with the help of the issuer.
//   - desks finds that user's desk, which serves one Session through a server core
//     of its own. Nothing can pass between users, since they share no core.
//   - A caller is one client of a desk, and a relayed is one of its requests.
//   - logins has the pages that take a browser through an upstream's login.
