package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/examples/chat/internal/markdown"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/llm"
)

// proseWidth keeps answers readable in a very wide window.
const proseWidth = 110

var errCutShort = errors.New("the answer was cut short at the model's token limit")

// say takes a turn, and shows the answer as it comes.
func (c *chat) say(ctx context.Context, message llm.Message) error {
	if c.agent == nil {
		return errNoModel
	}
	message.Role, message.Parts, c.attached = llm.RoleUser, append(c.attached, message.Parts...), nil
	answer := &answerView{chat: c, markdown: markdown.NewStream(min(c.ui.Width(), proseWidth))}
	res, err := c.turn(ctx, message, answer)
	switch {
	case err != nil:
		return fmt.Errorf("%w\n/retry goes on from here", err)
	case res.StopReason == llm.StopMaxTokens:
		return errCutShort
	case strings.TrimSpace(res.Text) == "":
		c.ui.Note(styled.Dim.Line("The model answered without text."))
	}
	return nil
}

// answerOnce is the whole program under -p.
func (c *chat) answerOnce(ctx context.Context, prompt llm.Message) error {
	res, err := c.turn(ctx, prompt, nil)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	c.ui.Print(styled.Plain.Block(strings.TrimSuffix(res.Text, "\n")))
	if res.StopReason == llm.StopMaxTokens {
		return errCutShort
	}
	return nil
}

// turn runs the agent. Its calls are always shown, and its words if answer is not nil.
func (c *chat) turn(ctx context.Context, message llm.Message, answer *answerView) (*agent.Result, error) {
	defer c.board.busy("Thinking")()
	c.underWay = turnRecord{conversation: c.conversation}
	if len(message.Parts) > 0 {
		c.keepSoFar(message)
	}
	defer c.keep(&c.conversation)
	calls := map[string]*runningCall{}
	res, err := c.agent.Run(ctx, &c.conversation, message, func(e agent.Event) {
		switch e.Kind {
		case agent.Text:
			answer.write(e.Text)
		case agent.Reasoning:
			c.board.think(e.Text)
		case agent.Usage: // the model has stopped, and approvals may follow
			answer.flush()
		case agent.ToolStarted:
			answer.flush()
			calls[e.Call.ID] = c.board.start(e.Call.Name, e.Call.Arguments)
		case agent.Progress:
			c.board.advance(calls[e.Call.ID], e.Progress)
		case agent.ToolFinished:
			c.underWay.called = true
			c.board.finish(calls[e.Call.ID])
			c.ui.Note(briefResult(calls[e.Call.ID], e.Result, c.ui.Width())...)
		case agent.ToolOmitted:
			c.reportOmitted(e.Call.Name, e.Text)
		case agent.Compacted:
			c.ui.Note(styled.Dim.Line("The earlier conversation was shortened to fit the model's window."))
		case agent.CompactionFailed:
			c.ui.Note(styled.Yellow.Linef("The oldest messages are left out, since there is no summary of them: %s", e.Text))
		}
	})
	answer.flush()
	c.lastTurn = res.Usage
	return res, err
}

func (c *chat) reportOmitted(tool, why string) {
	if c.omitted == nil {
		c.omitted = map[string]bool{}
	}
	if !c.omitted[tool] {
		c.omitted[tool] = true
		c.ui.Note(styled.Yellow.Linef("The model cannot be offered %s: %s", tool, why))
	}
}

// An answerView shows the model's words: as Markdown if there are styles to show
// it with, and otherwise as they were written. A nil answerView shows nothing.
type answerView struct {
	*chat
	markdown *markdown.Stream
	line     string // unfinished, where there is a live area but no styles
	begun    bool
}

func (a *answerView) write(piece string) {
	if a == nil {
		return
	}
	if !a.begun && strings.TrimSpace(piece) != "" {
		if a.begun = true; a.ui.Live() {
			a.ui.Print("")
		}
	}
	switch {
	case a.ui.Color():
		finished := a.markdown.Write(piece)
		a.show(finished, a.markdown.Tail())
	case a.ui.Live():
		a.line += piece
		end := strings.LastIndexByte(a.line, '\n') + 1
		lines := styled.Plain.Block(a.line[:end]).Lines()
		a.line = a.line[end:]
		a.show(lines[:len(lines)-1], styled.Plain.Block(a.line).Wrap(a.ui.Width()))
	default:
		a.ui.Stream(styled.Plain.Block(piece))
	}
}

func (a *answerView) flush() {
	if a == nil {
		return
	}
	finished := a.markdown.Flush()
	if a.line != "" {
		finished = append(finished, styled.Plain.Block(a.line))
	}
	a.line, a.begun = "", false
	a.board.setTail(nil)
	a.ui.Print(finished...)
}

func (a *answerView) show(finished, tail []styled.Text) {
	a.board.setTail(tail)
	if len(finished) > 0 {
		a.ui.Print(finished...)
	}
}

func (c *chat) compact(ctx context.Context, _ string) error {
	messages := len(c.conversation.Messages)
	switch {
	case c.agent == nil:
		return errNoModel
	case messages == c.conversation.Memory.Summarized:
		return errors.New("there is nothing new to compact")
	}
	defer c.board.busy("Summarising")()
	defer c.keep(&c.conversation)
	if err := c.agent.Compact(ctx, &c.conversation); err != nil {
		return err
	}
	c.ui.Print(styled.Plain.Linef("Compacted %s. The model goes on from this summary:", count(messages, "message")))
	c.ui.Print(styled.Indent(styled.Dim.Block(c.conversation.Memory.Summary).Wrap(min(c.ui.Width(), proseWidth)-2), "  ", "  ")...)
	return nil
}

func (c *chat) retry(ctx context.Context, _ string) error {
	answers := func(m llm.Message) bool {
		return m.Role == llm.RoleAssistant && !strings.HasSuffix(m.Text(), "\n[interrupted]")
	}
	if messages := c.conversation.Messages; len(messages) == 0 || answers(messages[len(messages)-1]) {
		return errors.New("the last turn is complete, so there is nothing to retry")
	}
	// A new answer takes the place of one that broke off, and is not saved yet.
	c.file.messages = min(c.file.messages, len(c.conversation.Messages)-1)
	return c.say(ctx, llm.Message{})
}
