package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/examples/chat/internal/console"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/session"
)

// chat is the state of the program. The main loop's goroutine owns it; person,
// board, roots, sampled and model are also reached from servers' requests.
type chat struct {
	ui      *console.Console
	board   board
	person  *person
	roots   roots.Set
	sampled samplingUsage

	host    *host.Host
	session *session.Session
	agent   *agent.Agent // nil without a model
	options agent.Options
	model   modelChoice

	conversation agent.Conversation
	attached     []llm.Part // for the next message
	lastTurn     llm.Usage
	file         savedFile
	autosave     autosave
	underWay     turnRecord
	noSave       bool
	omitted      map[string]bool // tools that the model cannot be offered, once reported
}

var errQuit = errors.New("quit")

func (c *chat) greet(ctx context.Context, demos bool) {
	if c.ui.Attended() {
		name := "no model"
		if model := c.model.get(); model != nil {
			name = cmp.Or(model.Model(), model.String())
		}
		tools, _ := c.session.Tools(ctx) // an error here leaves a count of 0
		c.ui.Note(styled.Bold.Line("Patchbay chat") + styled.Dim.Linef(" · %s · %s, %s · /help for commands",
			name, count(len(c.session.Status()), "server"), count(len(tools), "tool")))
	}
	if n := len(c.conversation.Messages); n > 0 {
		c.ui.Note(styled.Plain.Linef("Continuing a conversation of %s.", count(n, "message")))
		c.ui.Note(c.recap()...)
	}
	if c.agent == nil {
		c.ui.Note(
			styled.Yellow.Line("No model is set, but the slash commands work. To chat, set OPENAI_API_KEY,"),
			styled.Yellow.Line("ANTHROPIC_API_KEY or GEMINI_API_KEY, or pass --base-url URL --model NAME."))
		if demos && c.ui.Attended() {
			c.ui.Note(styled.Dim.Line(`Try /tools, /call demo:order, or /fanout demo:slow demo:echo {"text":"hi"}`))
		}
	}
}

// loop runs the lines of input in order, each to its end.
func (c *chat) loop(ctx context.Context) error {
	prompt := console.Prompt{Label: styled.Bold.And(styled.Cyan).Line("› "), History: new(console.History), Complete: c.complete}
	for leaving := false; ; {
		if c.ui.Attended() && !leaving {
			c.ui.Note("")
		}
		line, err := c.ui.ReadLine(ctx, prompt)
		switch interrupted := errors.Is(err, console.ErrInterrupted); {
		case errors.Is(err, io.EOF), interrupted && line == "" && leaving:
			return nil
		case interrupted:
			if leaving = line == ""; leaving {
				c.ui.Note(styled.Dim.Line("Press Ctrl-C again, or Ctrl-D, to leave."))
			}
			continue
		case err != nil:
			return err
		}
		leaving = false
		if err := c.handle(ctx, strings.TrimSpace(line)); errors.Is(err, errQuit) {
			return nil
		} else if errors.Is(err, console.ErrInterrupted) {
			c.ui.Note(styled.Yellow.Line("Canceled."))
		} else if err != nil && ctx.Err() == nil {
			c.ui.Note(styled.Indent(styled.Red.Block(err.Error()).Lines(), styled.Red.Line("error: "), "  ")...)
		}
	}
}

// handle runs one line, which Ctrl-C cancels.
func (c *chat) handle(ctx context.Context, line string) (err error) {
	ctx, stop := c.ui.Interruptible(ctx)
	defer stop()
	name, rest := cutWord(line)
	switch {
	case line == "":
	case name[0] == '/' && !strings.Contains(name[1:], "/"): // a path is not a command
		err = c.command(ctx, name, rest)
	default:
		var message llm.Message
		if message, err = c.message(line); err == nil {
			err = c.say(ctx, message)
		}
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
