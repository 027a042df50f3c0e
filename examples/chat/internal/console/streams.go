package console

import (
	"bufio"
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/mcp"
)

// maxLineBytes bounds a line of input.
const maxLineBytes = 64 << 20

// streams is the device that reads and writes plain lines.
type streams struct {
	in, out, notes *os.File
	attended       bool
	fail           func() // out cannot be written
	closed         chan struct{}

	lines   func() <-chan string // starts to read at its first call; closed at the end of input
	readErr error                // set before that

	mu     sync.Mutex
	inLine bool // the last line of out is unfinished
}

func openStreams(in, out, notes *os.File, attended bool, fail func()) *streams {
	s := &streams{in: in, out: out, notes: notes, attended: attended, fail: fail, closed: make(chan struct{})}
	s.lines = sync.OnceValue(func() <-chan string {
		lines := make(chan string)
		go s.readLines(lines) // a read cannot be interrupted: this may end only with the process
		return lines
	})
	return s
}

func (s *streams) close() { close(s.closed) }

func (s *streams) print(lines []styled.Text, note bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inLine {
		s.inLine = false
		s.write(s.out, "\n")
	}
	to := s.out
	if note {
		to = s.notes
	}
	if len(lines) > 0 {
		s.write(to, render(lines, false)+"\n")
	}
}

func (s *streams) stream(piece styled.Text) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if text := string(piece.Strip()); text != "" {
		s.write(s.out, text)
		s.inLine = !strings.HasSuffix(text, "\n")
	}
}

func (s *streams) write(to *os.File, text string) {
	if _, err := to.WriteString(text); err != nil && to == s.out {
		s.fail()
	}
}

func (s *streams) read(ctx context.Context, p Prompt, lend <-chan chan struct{}) (string, error) {
	if p.Secret {
		return "", errors.New("a secret cannot be hidden here")
	}
	for ctx.Err() == nil {
		s.print(nil, true)
		if s.attended {
			s.write(s.notes, string(p.Label.Strip()))
		}
		select {
		case line, ok := <-s.lines():
			if !ok {
				return "", s.readErr
			}
			return line, nil
		case back := <-lend:
			<-back
		case <-ctx.Done():
			if s.attended {
				s.write(s.notes, "\n")
			}
		}
	}
	return "", context.Cause(ctx)
}

// holdInput drops the lines that are waiting.
func (s *streams) holdInput() (giveBack func()) {
	for waiting := true; waiting; {
		select {
		case _, waiting = <-s.lines():
		case <-time.After(20 * time.Millisecond):
			waiting = false
		}
	}
	return func() {}
}

func (s *streams) readLines(lines chan<- string) {
	defer close(lines)
	for r := bufio.NewReader(s.in); ; {
		var line string
		if line, s.readErr = readLine(r); s.readErr != nil {
			return
		}
		select {
		case lines <- strings.TrimPrefix(line, "\ufeff"):
		case <-s.closed:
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
			return "", &mcp.LimitError{Limit: "bytes in a line of input", Max: maxLineBytes}
		}
		line.Write(piece)
		more = prefix
	}
	return line.String(), nil
}
