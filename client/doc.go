// Package client talks to one MCP server, of any protocol revision and over any
// transport. To use several servers as one, start from package host.
//
// A tool call has one [Result] and no second error. Its [Outcome] says which of
// four things happened, and MayHaveRun whether the server may have acted.
// [Client.Call] waits for it; [Client.Start] returns a [Handle] at once.
//
// The client hides the differences among revisions. The same [Handlers] answer a
// server that sends requests and one that asks for input through results, and a
// call that the server runs as a task looks like any other.
//
// A Client never starts a dead server again, and never repeats a request that
// may have run. Package session does the first, and knows when the second is safe.
package client
