// Package gateway serves the servers of a [host.Host] as one MCP server, under the
// Host's policy. A client of any revision can use upstreams of any other.
//
// A [Gateway] is an [net/http.Handler]. With an identity provider, each user gets a
// Session of their own, with their own processes and logins:
//
//	config, err := host.LoadConfig("mcp.json", nil)
//	if err != nil {
//		return err
//	}
//	h, err := host.New(config)
//	if err != nil {
//		return err
//	}
//	defer h.Close()
//
//	const url = "https://mcp.example.com/mcp"
//	g, err := gateway.New(h, gateway.Options{
//		URL:  url,
//		OIDC: &gateway.OIDC{Issuer: "https://id.example.com", Audience: url},
//	})
//	if err != nil {
//		return err
//	}
//	defer g.Close()
//	return http.ListenAndServeTLS(":443", "cert.pem", "key.pem", g)
//
// # Who may do what
//
// [Options.Identify] takes the place of the provider in a program that knows its users
// already. Without either, all clients act as the operator, and share one Session.
// [Options.Tokens] then keeps strangers out. [Gateway.ServeStdio] serves one such
// client on standard input and output.
//
// [host.Options.UserPolicies] narrow the policy by a user's groups or scopes:
//
//	config.UserPolicies = []host.UserPolicy{
//		{Groups: []string{"finance"}},
//		{Policy: session.Policy{ReadOnly: true}}, // everybody else
//	}
//
// A call that needs approval goes to the Host's Approver, or with
// [Options.ApprovalForms] to the client's user. [Gateway.Reload] changes the servers,
// the policies and the tokens while the gateway runs.
//
// No message is forwarded. The gateway mirrors each Session's catalogue and makes
// requests of its own, so nothing of a client's envelope or credentials can reach an
// upstream.
package gateway

// The types, from the outside in:
//
//   - A Gateway routes HTTP requests, and has what all users share.
//   - The doorman says who a client is, with the help of the issuer.
//   - desks finds that user's desk, which serves one Session through a server core
//     of its own. Nothing can pass between users, since they share no core.
//   - A caller is one client of a desk, and a relayed is one of its requests.
//   - logins has the pages that take a browser through an upstream's login.
