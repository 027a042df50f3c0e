// Package mcptest helps to test an MCP host offline, with stand-ins for models and
// servers, and faults to put in front of any server.
//
// # A scripted model
//
// A [Model] gives one [Reply] to each request, and records what it was asked:
//
//	model := mcptest.NewModel(
//		mcptest.CallTool("shop__quote", `{"item":"tea"}`),
//		mcptest.Say("Tea costs 42."),
//	)
//	bot, err := agent.New(s, agent.Options{Provider: model})
//	res, err := bot.Run(ctx, nil, llm.User("How much is tea?"), nil)
//	asked := model.Requests()
//
// # A scripted server
//
// A [Server] answers each tool with a [Script], which may also do what no real
// server should. A [Transcript] replays what a real server once said.
//
//	shop := &mcptest.Server{Tools: map[string]mcptest.Script{
//		"quote": mcptest.Respond("42"),
//		"order": mcptest.Hang,
//	}}
//	h, err := host.New(host.Options{Servers: []host.Server{{Name: "shop", InProcess: shop}}})
//
// # Faults
//
// [Faults] lose, delay and damage messages, the same ones for the same seed. Here
// the server dies after it has acted, before its answer gets out:
//
//	faults := mcptest.Faults{ToClient: mcptest.Rates{mcptest.FaultCrash: 1}, Methods: []string{mcp.MethodCallTool}}
//	flaky := host.Server{Name: "shop", InProcess: faults.Stream(shop)}
package mcptest
