// Package textcall recognises an answer that is a tool call written as text, as
// local models write them when their server lacks the right chat template. It
// only recognises them: text is never run.
package textcall

import (
	"regexp"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

var (
	// A marked call opens with a token of a chat template, and ends as its
	// arguments or its element do.
	marked = regexp.MustCompile(`(?s)^(<tool_calls?>|<toolcall>|<TOOLCALL>|<(\w+:)?(tool_call|function_calls?)>|<function[= ]|<invoke name=|\[TOOL_CALLS\]|\[TOOL_REQUEST\]|functools\[|` +
		`<\|(tool_call|tool_calls_section_begin|tool_call_begin|tool_call_start|python_tag|python_start|START_ACTION)\|?>|<｜tool▁calls?▁begin｜>|` +
		`(<\|start\|>assistant)?(<\|channel\|>\w+)? ?to=functions\.).*[]})>]$`)
	fenced = regexp.MustCompile("(?s)^```\\w*\\s(.*)```$")
	// Python's form, and a name followed by its arguments.
	applied = regexp.MustCompile(`(?s)^(?:\[|print\()?\s*([\w.:-]+)(?:\(.*\)\s*\]?|\s*\{.*\})$`)
)

// Is reports whether the whole of answer is a call. A form that could also be an
// ordinary answer, such as bare JSON, counts only if it names a tool.
func Is(answer string, isTool func(name string) bool) bool {
	answer = strings.TrimSpace(answer)
	if strings.HasPrefix(answer, "```") {
		if m := fenced.FindStringSubmatch(answer); m != nil {
			answer = strings.TrimSpace(m[1])
		}
	}
	if answer == "" || !strings.Contains("]})>", answer[len(answer)-1:]) {
		return false
	}
	if marked.MatchString(answer) {
		return true
	}
	if value := []byte(answer); codec.Valid(value, codec.DefaultMaxDepth) == nil {
		return isJSONCall(value, isTool)
	}
	m := applied.FindStringSubmatch(answer)
	return m != nil && isTool(m[1])
}

func isJSONCall(value []byte, isTool func(string) bool) bool {
	for _, wrapper := range []string{"tool_calls", "tool_call", "function_call"} {
		if inner := codec.Get(value, wrapper); inner != nil {
			value = inner
		}
	}
	for first := range codec.Elements(value) {
		value = first
		break
	}
	if inner := codec.Get(value, "function"); codec.IsObject(inner) {
		value = inner
	}
	name, hasArguments := "", false
	for key, member := range codec.Members(value) {
		switch string(key) {
		case "name", "tool", "tool_name", "function", "action":
			name = codec.Unquote(member)
		case "arguments", "parameters", "args", "input", "action_input":
			hasArguments = true
		case "description":
			return false // a tool's definition
		}
	}
	return hasArguments && name != "" && isTool(name)
}
