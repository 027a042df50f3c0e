package main

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
)

// A command is a line that starts with a slash.
type command struct {
	name, args, help string
	run              func(ctx context.Context, args string) error
	// complete, if set, offers what could follow the arguments typed so far.
	complete func(ctx context.Context, args string) (start int, words []string)
}

func (c *chat) commands() []command {
	return []command{
		{"/servers", "", "each server's state", c.listServers, nil},
		{"/restart", "SERVER", "connect a server afresh", c.restart, c.completeServer},
		{"/login", "[SERVER]", "log in to a server in your browser", c.login, c.completeServer},
		{"/logout", "SERVER", "forget a login", c.logout, c.completeServer},
		{"/tools", "[NAME | WORDS]", "list the tools, describe one, or search", c.listTools, c.completeTool},
		{"/call", "NAME [JSON]", "call a tool yourself", c.call, c.completeTool},
		{"/fanout", "NAME [JSON] ...", "make several calls at once", c.fanOut, c.completeTool},
		{"/resources", "", "list resources and templates", c.listResources, nil},
		{"/read", "[SERVER] URI", "show a resource", c.read, c.completeResource},
		{"/attach", "[SERVER] URI", "send a resource with your next message", c.attach, c.completeResource},
		{"/prompts", "", "list the servers' prompts", c.listPrompts, nil},
		{"/prompt", "NAME [KEY=VALUE ...]", "send a prompt to the model", c.prompt, c.completePrompt},
		{"/roots", "[add|remove DIR]", "the folders that servers are told of", c.editRoots, completeRoots},
		{"/model", "[NAME [URL]]", "show the model, or go on with another", c.changeModel, completeModel},
		{"/compact", "", "have the model go on from a summary", c.compact, nil},
		{"/usage", "", "the tokens used", c.showUsage, nil},
		{"/retry", "", "go on with a turn that failed or was canceled", c.retry, nil},
		{"/save", "[FILE]", "save the conversation", c.save, completePath},
		{"/resume", "[FILE]", "go on with a saved conversation", c.resume, completePath},
		{"/new", "", "start a new conversation", c.startOver, nil},
		{"/help", "", "this list", c.help, nil},
		{"/quit", "", "leave", func(context.Context, string) error { return errQuit }, nil},
	}
}

func (c *chat) command(ctx context.Context, name, args string) error {
	if name == "/exit" {
		name = "/quit"
	}
	for _, cmd := range c.commands() {
		if cmd.name != name {
			continue
		}
		required := cmd.args != "" && (cmd.args[0] != '[' || !strings.HasSuffix(cmd.args, "]"))
		if args == "" && required || args != "" && cmd.args == "" {
			return fmt.Errorf("usage: %s %s", cmd.name, cmd.args)
		}
		return cmd.run(ctx, args)
	}
	return fmt.Errorf("there is no command %s; /help lists them", name)
}

func (c *chat) help(context.Context, string) error {
	var rows [][]styled.Text
	for _, cmd := range c.commands() {
		rows = append(rows, []styled.Text{styled.Bold.Line(cmd.name) + " " + styled.Plain.Line(cmd.args), styled.Dim.Line(cmd.help)})
	}
	c.ui.Print(styled.Columns(rows, c.ui.Width())...)
	c.ui.Print("", "Anything else goes to the model. In it, @FILE attaches text, an image or a PDF.",
		"Tab completes, ↑↓ recall, Alt-Enter adds a line, Ctrl-C cancels, Ctrl-D leaves.")
	return nil
}

// cutWord splits text after its first word.
func cutWord(text string) (word, rest string) {
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}

// cutName splits text after the longest of names that it starts with, since a
// server's name may hold spaces. Failing that, it takes the first word.
func cutName(text string, names []string) (name, rest string) {
	const ends = " \t\n{;"
	end := strings.IndexAny(text+" ", ends)
	for _, known := range names {
		if len(known) > end && strings.HasPrefix(text, known) && strings.ContainsRune(ends, rune((text + " ")[len(known)])) {
			end = len(known)
		}
	}
	return text[:end], strings.TrimSpace(text[end:])
}
