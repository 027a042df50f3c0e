// Package session makes many MCP servers look like one.
//
// A [Session] keeps a catalogue of their tools, routes each call by qualified
// name ("fs:read") or by the alias that models use ("fs__read"), restarts
// servers that fail, and enforces a [Policy] on every call. One server's
// failure never reaches another's calls.
//
// Most programs get their Sessions from package host, which adds config files,
// logins and shared connections. [Connect] builds one without it.
package session
