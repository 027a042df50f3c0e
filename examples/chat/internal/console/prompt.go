package console

import (
	"context"
	"errors"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
)

// A Prompt says how to read one line.
type Prompt struct {
	Label   styled.Text
	Text    string   // what the line starts as
	Hint    string   // shown while the line is empty
	History *History // may be nil
	Secret  bool     // hide what is typed

	// Complete, if set, is given the text before the cursor when Tab is pressed.
	// It returns where in that text the word starts, and what it could become.
	Complete func(ctx context.Context, text string) (start int, words []string)
}

// ReadLine reads a line at the main prompt, which steps aside for any [Dialog].
// It returns [io.EOF] at the end of input, and after Ctrl-C [ErrInterrupted] with
// what had been typed.
func (c *Console) ReadLine(ctx context.Context, p Prompt) (string, error) {
	select {
	case c.floor <- struct{}{}:
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	defer func() { <-c.floor }()
	ctx, stop := c.Interruptible(ctx)
	defer stop()
	return c.read(ctx, p, c.lend)
}

// A Dialog has the keyboard to itself until it is closed.
type Dialog struct {
	c     *Console
	ctx   context.Context
	close func()
}

// Dialog waits for its turn to put questions. Nothing typed before it opens can
// answer them.
func (c *Console) Dialog(ctx context.Context) (*Dialog, error) {
	if !c.attended {
		return nil, errors.New("there is no terminal to ask at")
	}
	ctx, stop := c.Interruptible(ctx)
	back := make(chan struct{})
	leave := func() { close(back) }
	select {
	case c.floor <- struct{}{}:
		leave = func() { <-c.floor }
	case c.lend <- back:
	case <-ctx.Done():
		stop()
		return nil, context.Cause(ctx)
	}
	giveBack := c.holdInput()
	return &Dialog{c: c, ctx: ctx, close: func() {
		if !errors.Is(context.Cause(ctx), ErrInterrupted) {
			giveBack()
		}
		stop()
		leave()
	}}, nil
}

// Ask reads one answer. It fails as [Console.ReadLine] does, or when the
// Dialog's context ends.
func (d *Dialog) Ask(p Prompt) (string, error) { return d.c.read(d.ctx, p, nil) }

// AskUntil is Ask, but gives an empty answer as soon as done is closed.
func (d *Dialog) AskUntil(p Prompt, done <-chan struct{}) (string, error) {
	ctx, cancel := context.WithCancel(d.ctx)
	defer cancel()
	go func() {
		select {
		case <-done:
			cancel()
		case <-ctx.Done():
		}
	}()
	text, err := d.c.read(ctx, p, nil)
	if ctx.Err() != nil && d.ctx.Err() == nil {
		return "", nil
	}
	return text, err
}

// Close gives the keyboard back.
func (d *Dialog) Close() { d.close() }
