// Package auth gets, keeps and presents the credentials of one user at one HTTP
// server. A Host does that by itself for each of its servers, so use this package
// directly only with package client or with HTTP code of your own.
//
//	c, err := auth.New(auth.Options{
//		Resource: "https://crm.example/mcp",
//		Store:    files, // keeps the tokens between runs
//		Browser:  auth.Loopback(showURL),
//	})
//	if err != nil {
//		return err
//	}
//	resp, err := c.HTTPClient().Do(req)
//
// Nothing happens until the server refuses a request. Then the Client discovers
// the authorization server, refreshes or logs in, and sends the request again.
//
// # Logging a person in
//
// A program on the user's machine sets [Options.Browser] to [Loopback]. A web
// application sets [Options.RedirectURL] instead, and answers [ErrLoginRequired]
// in two handlers, which may run on different replicas:
//
//	page, err := c.BeginLogin(ctx)          // redirect the user's browser there
//	err = c.FinishLogin(ctx, r.URL.Query()) // at the redirect URL
//
// # Without a person
//
// [Options.Token] is a static token. With [Options.ClientCredentials] or
// [Options.WorkloadToken] the program acts as itself. With [Options.Enterprise] it
// acts as a user whom the company's identity provider vouches for.
//
// Tokens from any OAuth flow can be bound to a key: see [Options.DPoP].
package auth
