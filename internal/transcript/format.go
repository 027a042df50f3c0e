// Package transcript records what a client and a server say on a byte stream, and
// plays either side of the recording again.
package transcript

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/store"
)

const (
	formatName    = "patchbay-transcript"
	formatVersion = 1

	// MaxBytes is the size of the largest transcript that can be read.
	MaxBytes = 1 << 30
	// maxLine leaves room for the largest message in Base64.
	maxLine = 2 * codec.DefaultMaxBytes
)

// Side is who wrote a line.
type Side string

// The two sides.
const (
	Client Side = "client"
	Server Side = "server"
)

// Ending is why a recording stopped. It is empty if the recorder was killed.
type Ending string

// The endings.
const (
	Closed Ending = "closed" // the client ended the connection
	Exited Ending = "exited" // the server did
	Full   Ending = "full"   // the file reached its size limit
)

type header struct {
	Format   string `json:"format"`
	Version  int    `json:"version"`
	Redacted bool   `json:"redacted,omitzero"`
}

// An entry is one line after the header. It has a side and one of Message, Text,
// Base64 and Cut, or else it is the last and has End.
type entry struct {
	Millis  int64           `json:"ms"`
	From    Side            `json:"from,omitzero"`
	Message json.RawMessage `json:"message,omitzero"`
	Text    *string         `json:"text,omitzero"`
	Base64  []byte          `json:"base64,omitzero"`
	Cut     *cut            `json:"cut,omitzero"`
	Partial bool            `json:"partial,omitzero"` // the stream ended without a newline
	End     Ending          `json:"end,omitzero"`
	Code    *int            `json:"code,omitzero"` // the server's exit code
}

// A cut is what is known of a line that was left out.
type cut struct {
	Bytes   int64           `json:"bytes"`
	ID      json.RawMessage `json:"id,omitzero"`
	Request bool            `json:"request,omitzero"`
}

// Transcript is a recording that has been read. It is never changed, so it may be
// played many times at once.
type Transcript struct {
	Redacted bool
	Ending   Ending
	messages []*message
}

// ReadFile is [Read] for a file.
func ReadFile(path string) (*Transcript, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("transcript: %w", err)
	}
	defer f.Close()
	t, err := Read(f)
	if err != nil {
		return nil, fmt.Errorf("transcript %s: %w", path, err)
	}
	return t, nil
}

// Read reads a transcript. Its error matches [store.ErrDamaged] or
// [store.ErrNewerFormat], or is an *mcp.LimitError, unless r itself failed.
func Read(r io.Reader) (*Transcript, error) {
	bounded := &io.LimitedReader{R: r, N: MaxBytes + 1}
	lines := bufio.NewScanner(bounded)
	lines.Buffer(nil, maxLine)
	var t *Transcript
	for number := 1; lines.Scan(); number++ {
		var err error
		switch data := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))); {
		case bounded.N == 0:
			return nil, &mcp.LimitError{Limit: "transcript size in bytes", Max: MaxBytes}
		case len(data) == 0:
		case t == nil:
			t, err = readHeader(data)
		default:
			if err = t.add(data, number); err != nil {
				err = fmt.Errorf("%w: %w", store.ErrDamaged, err)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, &mcp.LimitError{Limit: "transcript line size in bytes", Max: maxLine}
	case err != nil:
		return nil, err
	case t == nil:
		return nil, fmt.Errorf("%w: it is empty", store.ErrDamaged)
	}
	link(t.messages)
	return t, nil
}

func readHeader(data []byte) (*Transcript, error) {
	var h header
	err := json.Unmarshal(data, &h)
	switch {
	case h.Format == formatName && h.Version > formatVersion:
		return nil, fmt.Errorf("%w: version %d, and this release reads %d", store.ErrNewerFormat, h.Version, formatVersion)
	case err != nil || h.Format != formatName || h.Version != formatVersion:
		return nil, fmt.Errorf("%w: it is not the header of a transcript", store.ErrDamaged)
	}
	return &Transcript{Redacted: h.Redacted}, nil
}

func (t *Transcript) add(data []byte, number int) error {
	var e entry
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	contents := 0
	for _, has := range []bool{e.Message != nil, e.Text != nil, e.Base64 != nil, e.Cut != nil, e.End != ""} {
		if has {
			contents++
		}
	}
	var messages []*message
	switch {
	case t.Ending != "":
		return errors.New("an entry follows the end")
	case contents != 1:
		return errors.New("an entry needs exactly one of message, text, base64, cut and end")
	case e.End == Closed || e.End == Exited || e.End == Full:
		t.Ending = e.End
	case e.End != "":
		return fmt.Errorf("%.40q is no way to end", e.End)
	case e.From != Client && e.From != Server:
		return errors.New(`"from" is neither "client" nor "server"`)
	case e.Cut != nil:
		messages = []*message{e.Cut.message()}
	case e.Text != nil:
		messages = split([]byte(*e.Text))
	case e.Base64 != nil:
		messages = split(e.Base64)
	default:
		messages = split(e.Message)
	}
	for _, m := range messages {
		m.from, m.line, m.millis = e.From, number, e.Millis
	}
	t.messages = append(t.messages, messages...)
	return nil
}
