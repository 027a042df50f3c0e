// Package mcptest helps to test an MCP host offline. It has a scripted [Model]
// that stands in for a language model, scripted servers that stand in for real
// ones, and faults to put in front of any server.
package mcptest
