// Package session makes many MCP servers look like one.
//
// A [Session] keeps a catalogue of their tools, routes each call, restarts servers
// that fail, and enforces a [Policy]. One server's failure never reaches another's
// calls. Most programs get their Sessions from package host, which adds config files,
// logins and shared connections. [Connect] builds one without it:
//
//	s, err := session.Connect(ctx, []session.Server{
//		{Name: "crm", Endpoint: client.Endpoint{URL: "https://crm.example/mcp"}},
//	}, nil)
//	if err != nil {
//		return err
//	}
//	defer s.Close()
//
// # Finding and calling tools
//
// [Session.Tools] lists the tools that policy permits, and [Session.Search] ranks them
// against a query in plain words. Each has a qualified name, such as "crm:find", and
// an alias that models accept, such as "crm__find". [Session.Call] takes either:
//
//	result := s.Call(ctx, "crm:find", map[string]any{"email": "ada@example.com"})
//	if result.Err != nil {
//		return result.Err // result.MayHaveRun says whether the server may have acted
//	}
//	var customer Customer
//	err = result.Decode(&customer)
//
// [Session.Batch] makes several calls at once and returns their results in order.
// [Session.Start] returns a handle at once, and [Completed] yields handles as they
// finish. Resources and prompts have methods of their own, such as
// [Session.ReadResource] and [Session.GetPrompt].
//
// # Policy and approval
//
// A [Policy] withholds tools, or has their calls put to an [Approver] first:
//
//	opts := &session.Options{
//		Policy: session.Policy{Deny: []string{"crm:delete_*"}, Approve: []string{"crm:refund"}},
//		Approver: func(ctx context.Context, call *session.Call) error {
//			if !confirm(call.Tool.QualifiedName, call.Arguments) {
//				return client.ErrRefused
//			}
//			return nil
//		},
//	}
//
// Every call takes the same steps, in this order:
//
//   - The tool is found, and refused if policy withholds it.
//   - Each [Interceptor] may change the arguments, or answer by itself.
//   - The arguments are checked against the tool's schema.
//   - The Approver is asked, if policy says so. It sees exactly what will be sent.
//   - The call waits for its server, and is sent.
//   - The [Audit] records how it ended.
//
// # Watching servers
//
// [Session.Status] gives each server's state, and the error of one that is down.
// [Session.Events] reports changes as they happen:
//
//	for e := range s.Events(ctx) {
//		if e.Kind == session.StateChanged {
//			log.Println(e.Server, e.State, e.Err)
//		}
//	}
//
// [Supervision] says when a server is started, restarted and stopped.
package session
