// Package patchbay is a Go SDK for hosts of the Model Context Protocol (MCP):
// chatbots and agents that use many MCP servers at once. This package has no code.
// It is a map of the others.
//
// Most programs need three of them. Package host connects the servers into a
// Session, package llm/models picks a model, and package agent lets that model use
// the Session's tools. Without the checks of errors:
//
//	h, err := host.New(host.Options{Servers: []host.Server{{Name: "crm", URL: "https://crm.example/mcp"}}})
//	defer h.Close()
//	s, err := h.Connect(ctx, nil)
//	model, err := models.FromEnv(models.Options{Model: "anthropic:claude-sonnet-5-5"})
//	bot, err := agent.New(s, agent.Options{Provider: model})
//	res, err := bot.Run(ctx, nil, llm.User("Which tickets are open?"), nil)
//	fmt.Println(res.Text)
//
// To learn by doing, follow docs/tutorial.md in the repository.
//
// # Using servers
//
//   - [github.com/patchbay/patchbay/host] is where to start. It knows the servers, from code or a config file, and opens Sessions.
//   - [github.com/patchbay/patchbay/session] makes many servers look like one, and enforces policy on every call.
//   - [github.com/patchbay/patchbay/client] talks to one server, and defines the Result of a call.
//   - [github.com/patchbay/patchbay/auth] logs in to a server with OAuth.
//   - [github.com/patchbay/patchbay/rest] turns the endpoints of an HTTP API into tools.
//   - [github.com/patchbay/patchbay/session/search] finds tools in a large catalogue.
//   - [github.com/patchbay/patchbay/session/apps] hosts MCP Apps, the web pages that servers attach to tools.
//
// # Answering what servers ask
//
//   - [github.com/patchbay/patchbay/elicitation] puts a server's forms and links to a person.
//   - [github.com/patchbay/patchbay/sampling] lets a server ask your model, within a budget.
//   - [github.com/patchbay/patchbay/roots] tells servers which directories are in use.
//
// # Models and agents
//
//   - [github.com/patchbay/patchbay/llm] has the messages and the Provider interface that all models share.
//   - [github.com/patchbay/patchbay/llm/models] picks a provider by name: [github.com/patchbay/patchbay/llm/anthropic],
//     [github.com/patchbay/patchbay/llm/gemini] or [github.com/patchbay/patchbay/llm/openai].
//   - [github.com/patchbay/patchbay/agent] is the loop between a model and its tools, with approvals, sub-agents and typed answers.
//   - [github.com/patchbay/patchbay/agent/thread] stores the conversations of many users and runs their turns.
//   - [github.com/patchbay/patchbay/agent/agui] serves those conversations to a web page.
//   - [github.com/patchbay/patchbay/agent/codemode] lets the model call tools from a script.
//
// # Being a server
//
//   - [github.com/patchbay/patchbay/server] serves Go functions as tools, resources and prompts.
//   - [github.com/patchbay/patchbay/gateway] serves all of a Host's servers as one.
//
// # Support
//
//   - [github.com/patchbay/patchbay/mcp] has the protocol's data types.
//   - [github.com/patchbay/patchbay/store] keeps logins and conversations, in memory or in files.
//   - [github.com/patchbay/patchbay/store/storetest] checks a store of your own.
//   - [github.com/patchbay/patchbay/mcptest] has scripted models, scripted servers and faults, for your tests.
//   - [github.com/patchbay/patchbay/termtext] makes text from servers and models safe to print.
//
// # Separate modules
//
// These have dependencies that other programs should not inherit, so each needs its own "go get".
//
//   - [github.com/patchbay/patchbay/contrib/sqlstore] is a store on PostgreSQL or SQLite.
//   - [github.com/patchbay/patchbay/contrib/redis] is a store on Redis.
//   - [github.com/patchbay/patchbay/contrib/temporal] runs the turns of threads as Temporal workflows.
//   - [github.com/patchbay/patchbay/contrib/otel] records OpenTelemetry spans and metrics.
//
// # Programs
//
// The command in cmd/patchbay inspects, calls and records servers, and runs a gateway.
// The folder examples has a terminal chat, a web chatbot and a file server.
package patchbay
