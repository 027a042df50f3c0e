package elicitation

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/mcp"
)

const maxLineBytes = 1 << 20

var errDone = errors.New("the server reported completion")

// lines reads lines from a reader under a context, for one holder at a time.
type lines struct {
	once sync.Once
	turn chan struct{}

	// pending delivers the read in progress, which outlives a holder that gave
	// up. Only the holder touches it.
	pending chan lineResult
}

type lineResult struct {
	text string
	err  error
}

func (l *lines) acquire(ctx context.Context) (release func(), err error) {
	l.once.Do(func() { l.turn = make(chan struct{}, 1) })
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case l.turn <- struct{}{}:
		return func() { <-l.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// dropStale forgets a line that was typed for a question since withdrawn, so
// that a late "yes" cannot answer a different one.
func (l *lines) dropStale() {
	select {
	case <-l.pending:
		l.pending = nil
	default:
	}
}

// next returns the next line, or errDone if done closes first.
func (l *lines) next(ctx context.Context, r io.Reader, done <-chan struct{}) (string, error) {
	if l.pending == nil {
		pending := make(chan lineResult, 1)
		l.pending = pending
		go func() { pending <- readLine(r) }()
	}
	select {
	case res := <-l.pending:
		l.pending = nil
		return res.text, res.err
	case <-done:
		return "", errDone
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// readLine reads byte by byte, so that it takes nothing beyond its own line
// from a reader that others share.
func readLine(r io.Reader) lineResult {
	var line []byte
	var b [1]byte
	for {
		_, err := io.ReadFull(r, b[:])
		switch {
		case err == nil && b[0] != '\n':
			if len(line) <= maxLineBytes {
				line = append(line, b[0])
			}
		case len(line) > maxLineBytes:
			return lineResult{err: &mcp.LimitError{Limit: "bytes in a typed line", Max: maxLineBytes}}
		case err == nil, errors.Is(err, io.EOF) && len(line) > 0:
			return lineResult{text: strings.TrimSuffix(string(line), "\r")}
		default:
			return lineResult{err: err}
		}
	}
}
