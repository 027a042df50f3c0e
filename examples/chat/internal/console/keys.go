package console

import (
	"bufio"
	"context"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/termtext"
)

// maxLineBytes bounds a line of input, and a paste.
const maxLineBytes = 64 << 20

// A key is one keystroke as the terminal sends it, or else text to insert.
type key struct {
	stroke string
	insert string
}

const (
	ctrlC = "\x03"
	ctrlL = "\x0c"
	ctrlZ = "\x1a"
)

// sameKeys maps the other spellings of keys to those that package term knows.
var sameKeys = map[string]string{
	"\n": "\r", "\x1b\x7f": "\x17",
	"\x1bOA": "\x1b[A", "\x1bOB": "\x1b[B", "\x1bOC": "\x1b[C", "\x1bOD": "\x1b[D",
	"\x1bOH": "\x1b[H", "\x1b[1~": "\x1b[H", "\x1b[7~": "\x1b[H",
	"\x1bOF": "\x1b[F", "\x1b[4~": "\x1b[F", "\x1b[8~": "\x1b[F",
	"\x1bb": "\x1b[1;3D", "\x1b[1;5D": "\x1b[1;3D",
	"\x1bf": "\x1b[1;3C", "\x1b[1;5C": "\x1b[1;3C",
}

// readKeys queues keystrokes. It runs all the time, so that Ctrl-C is seen while
// nobody reads.
func (c *Console) readKeys() {
	r := bufio.NewReader(c.in)
	for {
		k, err := readKey(r)
		switch k.stroke {
		case ctrlC:
			c.Interrupt()
		case ctrlL:
			c.clear()
		case ctrlZ:
			c.suspend()
		default:
			c.mu.Lock()
			if c.readErr = err; k != (key{}) {
				c.keys = append(c.keys, k)
			}
			c.mu.Unlock()
			select {
			case c.arrived <- struct{}{}:
			default:
			}
		}
		if err != nil {
			return
		}
	}
}

// readKey returns the zero key for one that means nothing here.
func readKey(r *bufio.Reader) (key, error) {
	first, _, err := r.ReadRune()
	if err != nil {
		return key{}, err
	}
	stroke := string(first)
	if first == ansi.ESC {
		if stroke = readEscape(r); stroke == ansi.BracketedPasteStart {
			return readPaste(r)
		}
	}
	if same, ok := sameKeys[stroke]; ok {
		return key{stroke: same}, nil
	}
	switch {
	case stroke == "\x1b\r": // Alt-Enter
		return key{insert: "\n"}, nil
	case first == ansi.ESC && !editingKey(stroke):
		return key{}, nil
	case first >= ' ' && first != ansi.DEL:
		return key{insert: termtext.Clean(stroke)}, nil
	}
	return key{stroke: stroke}, nil
}

func editingKey(stroke string) bool {
	switch strings.TrimPrefix(stroke, "\x1b[") {
	case "A", "B", "C", "D", "H", "F", "3~", "1;3C", "1;3D":
		return true
	}
	return false
}

// readEscape reads the rest of a sequence. An ESC that comes alone is that key.
func readEscape(r *bufio.Reader) string {
	seq := []byte{ansi.ESC}
	for len(seq) < 32 && (len(seq) > 1 || r.Buffered() > 0) {
		b, err := r.ReadByte()
		if err != nil {
			break
		}
		seq = append(seq, b)
		if len(seq) == 2 && b != '[' && b != 'O' || len(seq) > 2 && (b >= '@' || b < ' ') {
			break
		}
	}
	return string(seq)
}

// readPaste makes pasted text one insertion, so that its lines are not each sent.
func readPaste(r *bufio.Reader) (key, error) {
	var text strings.Builder
	for !strings.HasSuffix(text.String(), ansi.BracketedPasteEnd) {
		b, err := r.ReadByte()
		if err != nil {
			return key{}, err
		}
		if text.Len() > maxLineBytes {
			return key{}, lineTooLong()
		}
		text.WriteByte(b)
	}
	pasted := strings.NewReplacer(ansi.BracketedPasteEnd, "", "\r\n", "\n", "\r", "\n").Replace(text.String())
	return key{insert: termtext.Clean(pasted)}, nil
}

func lineTooLong() error {
	return &mcp.LimitError{Limit: "bytes in a line of input", Max: maxLineBytes}
}

// nextKey waits for a key, and shows in meanwhile. While it waits it lends the
// keyboard to any dialog that it receives on lend.
func (c *Console) nextKey(ctx context.Context, in input, lend <-chan chan struct{}) (key, error) {
	for {
		c.mu.Lock()
		err := context.Cause(ctx)
		if err == nil && len(c.keys) > 0 {
			k := c.keys[0]
			c.keys = c.keys[1:]
			c.mu.Unlock()
			return k, nil
		}
		if err == nil {
			err = c.readErr
		}
		c.screen.input = &in
		c.paint("")
		c.mu.Unlock()
		if err != nil {
			return key{}, err
		}
		select {
		case <-c.arrived:
		case <-ctx.Done():
		case back := <-lend:
			<-back
		}
	}
}

// readLines is readKeys for input that is not a raw terminal.
func (c *Console) readLines() {
	defer close(c.lines)
	for r := bufio.NewReader(c.in); ; {
		line, err := readLine(r)
		if err != nil {
			c.readErr = err // read only after lines is closed
			return
		}
		select {
		case c.lines <- strings.TrimPrefix(line, "\ufeff"):
		case <-c.closed:
			return
		}
	}
}

// readLine stands in for a [bufio.Scanner], which would search a long line from
// its start after each read.
func readLine(r *bufio.Reader) (string, error) {
	var line strings.Builder
	for more := true; more; {
		piece, prefix, err := r.ReadLine()
		if err != nil && line.Len() == 0 {
			return "", err
		}
		if line.Len()+len(piece) > maxLineBytes {
			return "", lineTooLong()
		}
		line.Write(piece)
		more = prefix
	}
	return line.String(), nil
}
