package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

func (c *chat) listTools(ctx context.Context, query string) error {
	if tool, err := c.session.Tool(query); err == nil {
		c.ui.Print(styled.Bold.Line(tool.QualifiedName)+styled.Dim.Linef("  alias %s", tool.Alias),
			styled.Plain.Block(strings.TrimSpace(tool.Description)), styled.Cyan.Block(indentJSON(tool.InputSchema)))
		return nil
	}
	tools, err := c.findTools(ctx, query)
	if err != nil {
		return err
	}
	var rows [][]styled.Text
	for _, tool := range tools {
		rows = append(rows, []styled.Text{styled.Bold.Line(tool.QualifiedName), headline(tool.Description)})
	}
	c.table(rows, "No tool was found. /servers shows how the servers are.")
	if withheld := c.session.Withheld(); query == "" && len(withheld) > 0 {
		c.ui.Note(styled.Dim.Linef("The config's policy withholds %s.", count(len(withheld), "tool")))
	}
	return nil
}

func (c *chat) findTools(ctx context.Context, query string) (tools []session.Tool, err error) {
	if query == "" {
		return c.session.Tools(ctx)
	}
	matches, err := c.session.Search(ctx, query, 0)
	for _, match := range matches {
		tools = append(tools, match.Tool)
	}
	return tools, err
}

func (c *chat) toolNames(ctx context.Context) (names []string) {
	tools, _ := c.session.Tools(ctx) // names only help with typing
	for _, tool := range tools {
		names = append(names, tool.QualifiedName)
	}
	return names
}

// A typedCall is a call as the user wrote it.
type typedCall struct {
	name string
	args json.RawMessage
}

// parseCalls reads names, each with an optional JSON object. Semicolons may part them.
func parseCalls(text string, names []string) (calls []typedCall, err error) {
	for text = strings.TrimLeft(text, "; \t\n"); text != ""; text = strings.TrimLeft(text, "; \t\n") {
		call := typedCall{args: json.RawMessage("{}")}
		if call.name, text = cutName(text, names); call.name == "" {
			return nil, errors.New("a tool's name must come before its arguments")
		}
		if text != "" && strings.ContainsRune(`{["'`, rune(text[0])) {
			decoder := json.NewDecoder(strings.NewReader(text))
			if err := decoder.Decode(&call.args); err != nil {
				return nil, fmt.Errorf("the arguments of %s are not valid JSON: %w", call.name, err)
			}
			if text[0] != '{' {
				return nil, notAnObject(call.name)
			}
			text = text[decoder.InputOffset():]
		}
		calls = append(calls, call)
	}
	if len(calls) == 0 {
		return nil, errors.New("name a tool; /tools lists them")
	}
	return calls, nil
}

func notAnObject(tool string) error {
	return fmt.Errorf(`the arguments of %s must be one JSON object, such as {"text": "hi"}`, tool)
}

func (c *chat) call(ctx context.Context, text string) error {
	calls, err := parseCalls(text, c.toolNames(ctx))
	if err != nil {
		return err
	}
	if len(calls) > 1 {
		return notAnObject(calls[0].name)
	}
	c.runCalls(ctx, calls)
	return ctx.Err()
}

func (c *chat) fanOut(ctx context.Context, text string) error {
	calls, err := parseCalls(text, c.toolNames(ctx))
	if err != nil {
		return err
	}
	ok := c.runCalls(ctx, calls)
	c.ui.Print(styled.Dim.Linef("%d of %s ok", ok, count(len(calls), "call")))
	return ctx.Err()
}

// runCalls starts every call, shows each result as it comes, and counts those that were ok.
func (c *chat) runCalls(ctx context.Context, calls []typedCall) (ok int) {
	running, handles := make([]*runningCall, len(calls)), make([]*client.Handle, len(calls))
	for i, call := range calls {
		if tool, err := c.session.Tool(call.name); err == nil {
			call.name = tool.QualifiedName
		}
		running[i] = c.board.start(call.name, call.args)
		handles[i] = c.session.Start(ctx, call.name, call.args, client.WithProgress(func(p mcp.Progress) {
			c.board.advance(running[i], p)
		}))
	}
	for i, result := range session.Completed(ctx, handles...) {
		c.board.finish(running[i])
		lines := fullResult(running[i], result)
		if len(calls) > 1 {
			lines[0] += styled.Dim.Linef(" (call %d)", i+1)
		}
		c.ui.Print(lines...)
		if result.Outcome == client.OK {
			ok++
		}
	}
	return ok
}
