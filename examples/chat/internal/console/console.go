// Package console is the chat's keyboard and screen.
//
// On a terminal, finished lines scroll away as usual, and below them a live area
// is redrawn: whatever is still changing, and the line being typed. Anywhere
// else the console reads and writes plain lines.
package console

import (
	"context"
	"errors"
	"os"
	"sync"

	"golang.org/x/term"
)

// ErrInterrupted is the cause of a context that Ctrl-C ended.
var ErrInterrupted = errors.New("interrupted")

// A Console is safe for concurrent use, and must be closed.
type Console struct {
	in, out, notes *os.File
	attended       bool
	color          bool
	cooked         *term.State // the terminal as it was found; nil unless it is raw now
	closed         chan struct{}
	broken         chan struct{}
	ticking        sync.WaitGroup

	floor chan struct{}      // held by whoever reads the keyboard
	lend  chan chan struct{} // the main prompt takes from it, and waits until that is closed

	reading sync.Once
	lines   chan string   // if not raw; closed at the end of input
	arrived chan struct{} // if raw: there may be new keys

	mu      sync.Mutex
	keys    []key
	readErr error
	cancels map[*context.CancelCauseFunc]struct{}
	screen  screen
}

// Open takes over in and out. Remarks and questions go to notes unless there is
// a live area. With plain set there is none, even on a terminal.
func Open(in, out, notes *os.File, plain bool) *Console {
	c := &Console{
		in: in, out: out, notes: notes,
		closed: make(chan struct{}), broken: make(chan struct{}),
		floor: make(chan struct{}, 1), lend: make(chan chan struct{}),
		lines: make(chan string), arrived: make(chan struct{}, 1),
		cancels: map[*context.CancelCauseFunc]struct{}{},
	}
	c.attended = isTerminal(in) && isTerminal(notes)
	if plain || !isTerminal(in) || !isTerminal(out) || os.Getenv("TERM") == "dumb" || !enableEscapes(out) {
		return c
	}
	cooked, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return c
	}
	c.cooked, c.attended, c.notes = cooked, true, out
	c.color = os.Getenv("NO_COLOR") == ""
	c.write(out, pasteOn)
	c.ticking.Go(c.tick)
	go c.readKeys() // a read of a terminal cannot be interrupted: this ends with the process
	return c
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Close leaves the terminal as it was found.
func (c *Console) Close() {
	close(c.closed)
	c.ticking.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Live() {
		c.release()
		c.screen.released = true
	}
}

// release removes the live area and leaves raw mode. The caller holds mu.
func (c *Console) release() {
	c.write(c.out, c.screen.erase(c.size())+pasteOff+showCursor)
	_ = term.Restore(int(c.in.Fd()), c.cooked) // it fails only if the terminal is gone
}

// Attended reports whether there is a person to ask.
func (c *Console) Attended() bool { return c.attended }

// Live reports whether there is a live area.
func (c *Console) Live() bool { return c.cooked != nil }

// Color reports whether styles are shown.
func (c *Console) Color() bool { return c.color }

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

// Interrupt does what Ctrl-C does: it ends every interruptible context and
// forgets what was typed ahead.
func (c *Console) Interrupt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keys = nil
	for cancel := range c.cancels {
		(*cancel)(ErrInterrupted)
	}
}
