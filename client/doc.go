// Package client talks to one MCP server, of any protocol revision and over any
// transport. To use several servers as one, start from package host.
//
// [Connect] starts or reaches the server that an [Endpoint] describes, and finds out
// which revision it speaks:
//
//	c, err := client.Connect(ctx, client.Endpoint{URL: "https://crm.example/mcp"}, nil)
//	if err != nil {
//		return err
//	}
//	defer c.Close()
//
//	for tool, err := range c.Tools(ctx) {
//		if err != nil {
//			return err
//		}
//		fmt.Println(tool.Name, tool.Description)
//	}
//
// # Calling a tool
//
// A call has one [Result] and no second error. Its [Outcome] says which of four things
// happened:
//
//	result := c.Call(ctx, "find", map[string]any{"email": "ada@example.com"})
//	switch result.Outcome {
//	case client.OK:
//		fmt.Println(result.Text())
//	case client.ToolError: // the tool said no, or the arguments do not fit its schema
//		fmt.Println("refused:", result.Text())
//	case client.ProtocolError, client.Canceled:
//		fmt.Println(result.Err, "may have run:", result.MayHaveRun)
//	}
//
// A [CallOption], such as [WithTimeout] or [WithProgress], adjusts one call.
// [Client.Start] returns a [Handle] at once, for a call to wait for or cancel later. A
// call that the server runs as a task looks like any other.
//
// # Answering a server's questions
//
// During a call, a server may ask for a form to be filled in, for a model's answer, or
// for the roots. It is offered only what [Options.Handlers] serves:
//
//	opts := &client.Options{Handlers: client.Handlers{Elicitation: elicitation.Handler{
//		Form: func(ctx context.Context, form *elicitation.Form) (elicitation.Answer, error) {
//			return elicitation.Answer{Action: elicitation.Accept, Values: fillIn(form)}, nil
//		},
//	}}}
//
// The same handlers answer an older server, which sends requests, and a newer one,
// which asks through its results.
//
// # When the server is gone
//
// A Client never starts a dead server again, and never repeats a request that may have
// run. [Client.Done] is closed when the connection has ended, and [Client.Err] says
// why. Package session restarts servers, and knows when a call is safe to repeat.
package client
