package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

func (c *chat) listPrompts(ctx context.Context, _ string) error {
	defer c.board.busy("Listing prompts")()
	prompts, err := c.session.Prompts(ctx)
	var rows [][]styled.Text
	for _, p := range prompts {
		var args []string
		for _, arg := range p.Arguments {
			if arg.Required {
				args = append(args, arg.Name+"=")
			} else {
				args = append(args, "["+arg.Name+"=]")
			}
		}
		rows = append(rows, []styled.Text{styled.Bold.Line(p.QualifiedName), styled.Plain.Line(strings.Join(args, " ")), headline(p.Description)})
	}
	c.table(rows, "No server has a prompt.")
	return err
}

func promptNames(prompts []session.Prompt) (names []string) {
	for _, p := range prompts {
		names = append(names, p.QualifiedName)
	}
	return names
}

// prompt shows a server's prompt, and sends it to the model if there is one.
func (c *chat) prompt(ctx context.Context, text string) error {
	result, err := c.getPrompt(ctx, text)
	if err != nil {
		return err
	}
	if len(result.Messages) == 0 {
		return errors.New("the prompt is empty")
	}
	var messages []llm.Message
	for _, m := range result.Messages {
		role := llm.RoleUser
		if m.Role == mcp.RoleAssistant {
			role = llm.RoleAssistant
		}
		c.ui.Print(styled.Bold.Linef("%s: ", role) + styled.Dim.Block(strings.TrimSpace(describe(m.Content))))
		messages = append(messages, llm.Message{Role: role, Parts: []llm.Part{modelPart(m.Content)}})
	}
	if c.agent == nil {
		return nil
	}
	c.conversation.Messages = append(c.conversation.Messages, messages...)
	if messages[len(messages)-1].Role == llm.RoleAssistant {
		c.keep(&c.conversation)
		return nil // the prompt leaves the next word to the user
	}
	return c.say(ctx, llm.Message{})
}

func (c *chat) getPrompt(ctx context.Context, text string) (*mcp.GetPromptResult, error) {
	defer c.board.busy("Getting the prompt")()
	prompts, err := c.session.Prompts(ctx)
	if err != nil {
		return nil, err
	}
	name, rest := cutName(text, promptNames(prompts))
	args, err := parsePairs(rest)
	if err != nil {
		return nil, err
	}
	return c.session.GetPrompt(ctx, name, args)
}

var pair = regexp.MustCompile(`^([^\s=]+)=("(?:[^"\\]|\\.)*"|[^\s"]\S*|)(?:\s+|$)`)

// parsePairs reads words of the form key=value or key="a value".
func parsePairs(text string) (map[string]string, error) {
	pairs := map[string]string{}
	for text != "" {
		match := pair.FindStringSubmatch(text)
		if match == nil {
			return pairs, fmt.Errorf(`write key=value or key="some words", not %s`, text)
		}
		value := match[2]
		if strings.HasPrefix(value, `"`) {
			var err error
			if value, err = strconv.Unquote(value); err != nil {
				return pairs, fmt.Errorf("the value of %s: %w", match[1], err)
			}
		}
		pairs[match[1]], text = value, text[len(match[0]):]
	}
	return pairs, nil
}
