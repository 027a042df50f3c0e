package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/llm"
)

const defaultFile = "chat.json"

// savedFile is the file that the conversation last went to or came from.
type savedFile struct {
	path     string
	sum      checksum // of its bytes then
	messages int      // how many it had
}

func (c *chat) save(ctx context.Context, path string) error {
	path = cmp.Or(typedPath(path), c.file.path, defaultFile)
	switch _, sum, err := readConversation(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("%w; it was left as it is, so save under another name", err)
	case sum != c.file.sum:
		if !c.ui.Attended() {
			return fmt.Errorf("%s holds another conversation; it was left as it is, so save under another name", path)
		}
		if yes, err := c.person.confirm(ctx, path+" holds another conversation.", "Replace it?"); !yes {
			return err
		}
	}
	sum, err := writeConversation(path, &c.conversation)
	if err != nil {
		return fmt.Errorf("saving to %s: %w", path, err)
	}
	c.file = savedFile{path, sum, len(c.conversation.Messages)}
	c.ui.Print(styled.Plain.Linef("Saved %s to %s.", count(c.file.messages, "message"), path))
	return nil
}

func (c *chat) resume(ctx context.Context, path string) error {
	path = cmp.Or(typedPath(path), c.file.path, defaultFile)
	conversation, sum, err := readConversation(path)
	if err != nil {
		return err
	}
	if ok, err := c.replace(ctx, *conversation); !ok {
		return err
	}
	messages := conversation.Messages
	c.file = savedFile{path, sum, len(messages)}
	c.keep(&c.conversation)
	c.ui.Print(styled.Plain.Linef("Resumed %s from %s.", count(len(messages), "message"), path))
	c.ui.Print(c.recap()...)
	return nil
}

// recap returns a line for each of the last messages.
func (c *chat) recap() (lines []styled.Text) {
	messages := c.conversation.Messages
	for _, m := range messages[max(len(messages)-6, 0):] {
		if text := strings.Join(strings.Fields(m.Text()), " "); text != "" {
			lines = append(lines, styled.Dim.Linef("  %s: %s", m.Role, gist(text)).Cut(cmp.Or(c.ui.Width(), gistBytes)))
		}
	}
	return lines
}

func (c *chat) startOver(ctx context.Context, _ string) error {
	ok, err := c.replace(ctx, agent.Conversation{})
	if ok {
		c.ui.Print("This is a new conversation.")
	}
	return err
}

// replace changes the conversation, unless a person wants to keep an unsaved one.
func (c *chat) replace(ctx context.Context, next agent.Conversation) (ok bool, err error) {
	if c.ui.Attended() && (c.noSave || c.autosave.failing) && len(c.conversation.Messages) > c.file.messages {
		if yes, err := c.person.confirm(ctx, "This conversation is not saved.", "Leave it?"); !yes {
			return false, err
		}
	}
	c.conversation, c.file, c.autosave, c.attached, c.lastTurn = next, savedFile{}, autosave{}, nil, llm.Usage{}
	return true, nil
}
