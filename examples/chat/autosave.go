package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/llm"
)

// An autosave is the file in which a conversation is kept as it goes.
type autosave struct {
	path    string // empty until there is something to keep
	sum     checksum
	failing bool // the last write failed, and the user knows
}

// autosaveDir is beside the logins, or among them if the user has named their place.
func autosaveDir() (string, error) {
	if dir := os.Getenv("PATCHBAY_STORE"); dir != "" {
		return filepath.Join(dir, "saved-chats"), nil
	}
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "patchbay", "saved-chats"), err
}

func (a *autosave) write(conversation *agent.Conversation) error {
	// A file that another chat has continued meanwhile is left to that one.
	if data, err := os.ReadFile(a.path); err != nil || sha256.Sum256(data) != a.sum {
		dir, err := autosaveDir()
		if err == nil {
			err = os.MkdirAll(dir, 0o700)
		}
		if err != nil {
			return err
		}
		a.path = filepath.Join(dir, time.Now().Format("2006-01-02-150405-")+rand.Text()[:6]+".json")
	}
	sum, err := writeConversation(a.path, conversation)
	if err == nil {
		a.sum = sum
	}
	return err
}

// lastAutosave returns the file that was written last, or "" if there is none.
func lastAutosave() (path string, err error) {
	dir, err := autosaveDir()
	if err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	var latest time.Time
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == ".json" && !info.ModTime().Before(latest) {
			path, latest = filepath.Join(dir, entry.Name()), info.ModTime()
		}
	}
	return path, err
}

// keep saves a conversation for --continue. The chat goes on even if that fails.
func (c *chat) keep(conversation *agent.Conversation) {
	if c.noSave || len(conversation.Messages) == 0 {
		return
	}
	err := c.autosave.write(conversation)
	if err != nil && !c.autosave.failing {
		c.ui.Note(styled.Yellow.Linef("The conversation is not being saved: %v", err))
	}
	c.autosave.failing = err != nil
}

// A turnRecord is the conversation with the steps of the turn under way, which
// the agent adds only when the turn ends. It is what a chat that is killed leaves.
type turnRecord struct {
	conversation agent.Conversation
	called       bool // a call has finished since the last step was added
}

func (c *chat) keepSoFar(messages ...llm.Message) {
	soFar := &c.underWay.conversation
	soFar.Messages = slices.Concat(soFar.Messages, messages)
	c.keep(soFar)
}

// keepStep is the agent's Model hook. It saves the calls and results that req
// ends with, so that /retry does not run them again after a crash.
func (c *chat) keepStep(ctx context.Context, req *llm.Request) (context.Context, func(*llm.Response, error)) {
	results := len(req.Messages)
	for results > 1 && req.Messages[results-1].Role == llm.RoleTool {
		results--
	}
	if c.underWay.called && results < len(req.Messages) {
		c.underWay.called = false
		c.keepSoFar(req.Messages[results-1:]...)
	}
	return ctx, nil
}

// continueLast takes up the conversation that was kept last.
func (c *chat) continueLast() error {
	path, err := lastAutosave()
	if err != nil {
		return err
	}
	if path == "" {
		c.ui.Note(styled.Yellow.Line("There is no conversation to continue, so this is a new one."))
		return nil
	}
	conversation, sum, err := readConversation(path)
	if err == nil {
		c.conversation, c.autosave = *conversation, autosave{path: path, sum: sum}
	}
	return err
}
