package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/llm"
)

// pipeWait is how long -p waits for piped input to begin. Many scripts leave a pipe open that nobody writes to.
const pipeWait = 3 * time.Second

// promptMessage returns the message of -p: the prompt with its files, and what was piped in.
func (c *chat) promptMessage(ctx context.Context, prompt string) (llm.Message, error) {
	message, err := c.message(prompt)
	if err != nil {
		return message, err
	}
	data, err := c.readPiped(ctx, os.Stdin)
	if err != nil {
		return message, fmt.Errorf("reading the piped input: %w", err)
	}
	switch part, err := c.attachment("the piped input", data); {
	case errors.Is(err, errEmpty):
	case err != nil:
		return message, err
	case part.MIMEType != "text/plain":
		message.Parts = append(message.Parts, part)
	case len(bytes.TrimSpace(part.Data)) > 0:
		message.Parts[len(message.Parts)-1].Text += "\n\n" + string(part.Data)
	}
	return message, nil
}

// readPiped reads in to its end, unless it is a terminal or stays silent.
func (c *chat) readPiped(ctx context.Context, in *os.File) ([]byte, error) {
	if info, err := in.Stat(); err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return nil, nil //nolint:nilerr // an input that is closed has nothing to add
	}
	var data []byte
	begun, done := make(chan struct{}), make(chan error, 1)
	go func() { // a read cannot be interrupted: this may end only with the process
		r := bufio.NewReader(in)
		_, _ = r.Peek(1) // an error comes again below
		close(begun)
		var err error
		data, err = readAtMost(r, maxAttachmentBytes)
		done <- err
	}()
	for silence := time.After(pipeWait); ; {
		select {
		case <-begun:
			begun, silence = nil, nil
		case <-silence:
			c.ui.Note(styled.Yellow.Linef("Nothing was piped in for %v, so the prompt goes alone. Add </dev/null to skip this wait.", pipeWait))
			return nil, nil
		case err := <-done:
			return data, err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
