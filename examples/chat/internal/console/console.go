// Package console is the chat's keyboard and screen.
//
// On a terminal, finished lines scroll away as usual, and below them Bubble Tea
// draws a live area: whatever is still changing, and the line being typed.
// Anywhere else the console reads and writes plain lines.
package console

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
)

// ErrInterrupted is the cause of a context that Ctrl-C ended.
var ErrInterrupted = errors.New("interrupted")

// A View draws the live area at a width. It is called many times a second, and
// must not call the Console.
type View func(width int) []styled.Text

// A device is a screen or a plain pair of streams.
type device interface {
	// print writes finished lines, which with note set are not the output that a script is after.
	print(lines []styled.Text, note bool)
	// read reads a line. While it waits, it steps aside for each channel that it
	// receives on lend, until that is closed.
	read(ctx context.Context, p Prompt, lend <-chan chan struct{}) (string, error)
	// holdInput sets aside what was typed so far. If the device can, giveBack has it read next.
	holdInput() (giveBack func())
	close()
}

// A Console is safe for concurrent use, and must be closed.
type Console struct {
	device
	attended bool
	broken   chan struct{}

	floor chan struct{}      // held by whoever reads the keyboard
	lend  chan chan struct{} // the main prompt takes from it, and waits until that is closed

	mu      sync.Mutex
	cancels map[*context.CancelCauseFunc]struct{}
}

// Open takes over in and out. Remarks and questions go to notes unless there is
// a live area. With plain set there is none, even on a terminal.
func Open(in, out, notes *os.File, plain bool) *Console {
	c := &Console{
		broken: make(chan struct{}), floor: make(chan struct{}, 1), lend: make(chan chan struct{}),
		cancels: map[*context.CancelCauseFunc]struct{}{},
	}
	fail := sync.OnceFunc(func() { close(c.broken) })
	if !plain && isTerminal(in) && isTerminal(out) && os.Getenv("TERM") != "dumb" {
		if s, ok := openScreen(in, out, c.Interrupt, fail); ok {
			c.device, c.attended = s, true
			return c
		}
	}
	c.attended = isTerminal(in) && isTerminal(notes)
	c.device = openStreams(in, out, notes, c.attended, fail)
	return c
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Close leaves the terminal as it was found.
func (c *Console) Close() { c.close() }

// Attended reports whether there is a person to ask.
func (c *Console) Attended() bool { return c.attended }

// Live reports whether there is a live area.
func (c *Console) Live() bool {
	_, live := c.device.(*screen)
	return live
}

// Color reports whether styles are shown.
func (c *Console) Color() bool {
	s, live := c.device.(*screen)
	return live && s.color
}

// Width returns the columns to fit output to, or 0 for no limit.
func (c *Console) Width() int {
	if s, live := c.device.(*screen); live {
		return s.size().Width - 1
	}
	return 0
}

// Print writes finished lines of output.
func (c *Console) Print(lines ...styled.Text) { c.print(lines, false) }

// Note writes finished lines that are not the output a script is after.
func (c *Console) Note(lines ...styled.Text) { c.print(lines, true) }

// Stream writes a piece of output at once, where there is no live area. The
// next Print or Note finishes the line, even if it has none of its own.
func (c *Console) Stream(piece styled.Text) {
	if s, plain := c.device.(*streams); plain {
		s.stream(piece)
	}
}

// Show has view draw the live area from now on. A nil view empties it.
func (c *Console) Show(view View) {
	if s, live := c.device.(*screen); live {
		s.do(func(m *model) { m.view = view })
	}
}

// Broken is closed once output has failed, as when the reader of a pipe has left.
func (c *Console) Broken() <-chan struct{} { return c.broken }

// Interruptible returns a context that also ends at the next Ctrl-C.
func (c *Console) Interruptible(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancels[&cancel] = struct{}{}
	return ctx, func() {
		cancel(nil)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.cancels, &cancel)
	}
}

// Interrupt ends every interruptible context, as Ctrl-C does.
func (c *Console) Interrupt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for cancel := range c.cancels {
		(*cancel)(ErrInterrupted)
	}
}

// render joins lines, with or without their styles.
func render(lines []styled.Text, color bool) string {
	rendered := make([]string, len(lines))
	for i, line := range lines {
		if !color {
			line = line.Strip()
		}
		rendered[i] = string(line)
	}
	return strings.Join(rendered, "\n")
}
