// Package host is the front door of Patchbay. A [Host] knows a set of servers, from
// code or from a config file, and opens Sessions on them: one for a desktop program,
// or one for each user of a service.
//
// # Calling a tool
//
// [LoadConfig] reads the config file that an editor or another MCP host already has.
// [Host.Connect] starts its servers and returns a [session.Session], which calls their
// tools by qualified name:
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
//	s, err := h.Connect(ctx, nil)
//	if err != nil {
//		return err
//	}
//	result := s.Call(ctx, "fs:read_text_file", map[string]any{"path": "README.md"})
//	fmt.Println(result.Outcome, result.Text())
//
// A server that fails does not fail Connect, unless it is [Server.Required].
// [session.Session.Status] says what is wrong with it. Closing the Host closes its
// Sessions and stops every process.
//
// # Defining servers in code
//
// A [Server] is a command, a URL, a server in this process or a REST API:
//
//	h, err := host.New(host.Options{
//		Servers: []host.Server{
//			{Name: "fs", Command: "npx", Args: []string{"-y", "@modelcontextprotocol/server-filesystem", "."}},
//			{Name: "crm", URL: "https://crm.example/mcp"},
//		},
//		Policy: session.Policy{Deny: []string{"fs:move_*"}},
//	})
//
// [Host.Apply] changes the servers and the policy while Sessions are open.
//
// # Serving many users
//
// Each Session has its own processes, connections and logins, except at a server that
// is [Server.Shared]. [SessionOptions] names the user, and gives their secrets and a
// policy of their own:
//
//	s, err := h.Connect(ctx, &host.SessionOptions{
//		User:        "ada",
//		Credentials: map[string]host.Credentials{"crm": {Token: token}},
//		Policy:      session.Policy{ReadOnly: true},
//	})
//	if err != nil {
//		return err
//	}
//	defer s.Close()
//
// For a token that expires, set [Credentials.Fetch]. A [Pool] keeps the Sessions of
// recent users open between their requests, and closes the others.
//
// # Logging in
//
// A server that asks for OAuth is in the state [session.NeedsLogin] until its user has
// logged in. A desktop program sets [Options.Browser], or calls [Host.Login]. A web
// application sends the browser to the URL from [Host.BeginLogin], and passes what
// comes back to [Host.FinishLogin]. Logins are kept in [Options.Store], which is
// memory unless you set it or [Options.StoreDir].
package host
