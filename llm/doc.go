// Package llm describes language models without tying a program to one
// vendor: messages that are plain data, and [Provider], the one method that a
// model must have.
//
// Package llm/openai implements Provider for OpenAI and compatible endpoints,
// and package mcptest has a scripted one for tests.
package llm
