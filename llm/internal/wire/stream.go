package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/sse"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// Receive passes each JSON object of the reply to handle, which may keep it,
// until the reply ends, handle fails or x.Done is set. Comments and empty events
// are left out, a plain JSON reply is one event, and an error event is an error.
func (x *Exchange) Receive(handle func(event []byte) error) error {
	// The first byte tells events from a plain reply, since the Content-Type is
	// often wrong.
	r := bufio.NewReader(&boundedReader{r: x.body, max: x.service.MaxAnswerBytes})
	first, err := r.ReadByte()
	for err == nil && strings.IndexByte(" \t\r\n", first) >= 0 {
		first, err = r.ReadByte()
	}
	if err != nil {
		return exceptEOF(err)
	}
	_ = r.UnreadByte() // cannot fail after ReadByte
	switch first {
	case '<':
		return errors.New("the reply is a web page, not a model's answer: check the base URL")
	case '{', '[':
		reply, err := io.ReadAll(r)
		if err == nil {
			err = x.dispatch(reply, "", handle)
		}
		x.Done = err == nil
		return err
	}
	// The added blank line ends a last event that lacks its own.
	events := sse.NewReader(io.MultiReader(r, strings.NewReader("\n\n")), x.service.MaxAnswerBytes)
	for !x.Done {
		event, err := events.Next()
		if err != nil {
			return exceptEOF(err)
		}
		if err := x.dispatch(event.Data, event.Type, handle); err != nil {
			return err
		}
	}
	return nil
}

// dispatch deals with the data of one event.
func (x *Exchange) dispatch(data []byte, eventType string, handle func([]byte) error) error {
	data = bytes.TrimSpace(data)
	switch {
	case len(data) == 0 || eventType == "ping" || x.Done:
	case string(data) == "[DONE]":
		x.Done = true
	case eventType == "error":
		return x.service.EventError(data)
	case valid(data):
		for element := range codec.Elements(data) {
			if err := x.deliver(element, handle); err != nil {
				return err
			}
		}
		return x.deliver(data, handle)
	case bytes.IndexByte(data, '\n') < 0:
		return fmt.Errorf("%w: an event is not valid JSON", llm.ErrIncomplete)
	default:
		// Some servers leave out the blank line between events.
		for line := range bytes.Lines(data) {
			if err := x.dispatch(line, eventType, handle); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *Exchange) deliver(event []byte, handle func([]byte) error) error {
	switch {
	case !codec.IsObject(event):
		return nil
	case IsError(event):
		return x.service.EventError(event)
	}
	x.idle.Stop() // a slow consumer is not a silent service
	defer x.idle.Reset(x.service.IdleTimeout)
	return handle(event)
}

// IsError reports whether an object says that something failed.
func IsError(object []byte) bool {
	if !bytes.Contains(object, []byte(`"error"`)) { // far cheaper than walking it
		return false
	}
	e := codec.Get(object, "error")
	return codec.IsObject(e) || codec.Unquote(e) != "" || Text(object, "type") == "error" || Text(object, "object") == "error"
}

func exceptEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// A boundedReader fails when there is too much to read, and reports every other
// failure as a cut answer.
type boundedReader struct {
	r         io.Reader
	read, max int
}

func (b *boundedReader) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	if b.read += n; b.read > b.max {
		return 0, &mcp.LimitError{Limit: "a model's answer in bytes", Max: int64(b.max)}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", llm.ErrIncomplete, err)
	}
	return n, err
}

// Text returns the string at path in valid JSON, or "" if anything else is
// there. Services differ in too many small ways for a strict decoder.
func Text(value []byte, path ...string) string { return codec.Unquote(codec.Get(value, path...)) }

// Count returns the count at path, or 0.
func Count(value []byte, path ...string) int {
	return int(min(max(codec.Int(codec.Get(value, path...)), 0), 1<<30))
}

// Arguments reads a call's arguments, whether they are a string or an object.
func Arguments(value []byte) string {
	if codec.IsNull(value) || codec.IsString(value) {
		return codec.Unquote(value)
	}
	return strings.ToValidUTF8(string(value), "\uFFFD")
}
