// Package upstream is one server through all of its connections. A [Server] is
// made of parts that each have one job, and at most one lock:
//
//   - lifecycle says what state the server is in, and lends its connection;
//   - supervisor is the goroutine that connects, watches and reconnects;
//   - [Catalog] keeps the server's tools, and knows when they need listing;
//   - [Lists] keeps the resources, templates and prompts that it listed last;
//   - [Settings] is what a new connection must be told again;
//   - audience passes news on to the Sessions that use the server;
//   - memory is the server's place in the Store.
//
// A part may call the audience while it holds its own lock, and no other part.
// Each Session that uses the server is a [Member] of it.
package upstream
