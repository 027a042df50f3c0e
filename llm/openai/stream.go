package openai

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

// A stream rewrites a response body as one "data:" line for each JSON object in
// it. Comments and empty events are gone, a plain JSON reply is one event, and
// an error event is the error of Read.
type stream struct {
	p      *Provider
	body   io.ReadCloser
	events *sse.Reader
	out    bytes.Buffer
	err    error // to return once out is empty
	done   bool  // the service has said that the answer is whole
}

func (s *stream) Close() error { return s.body.Close() }

func (s *stream) Read(b []byte) (int, error) {
	for s.out.Len() == 0 && s.err == nil {
		s.err = s.fill()
	}
	if s.out.Len() == 0 {
		return 0, s.err
	}
	return s.out.Read(b)
}

func (s *stream) fill() error {
	if s.events == nil {
		return s.open()
	}
	event, err := s.events.Next()
	if err != nil {
		return err
	}
	if codec.Valid(event.Data, codec.DefaultMaxDepth) == nil {
		return s.add(event.Data, event.Type)
	}
	// Some servers leave out the blank line between events.
	for line := range bytes.Lines(event.Data) {
		if err := s.add(line, event.Type); err != nil {
			return err
		}
	}
	return nil
}

// open tells events from a plain reply by the first byte, since the
// Content-Type is often wrong.
func (s *stream) open() error {
	r := bufio.NewReader(&boundedReader{r: s.body, max: s.p.opts.MaxAnswerBytes})
	first, err := r.ReadByte()
	for err == nil && strings.IndexByte(" \t\r\n", first) >= 0 {
		first, err = r.ReadByte()
	}
	if err != nil {
		return err
	}
	_ = r.UnreadByte() // cannot fail after ReadByte
	switch first {
	case '<':
		return errors.New("the reply is a web page, not a model's answer: check the base URL")
	case '{', '[':
		reply, err := io.ReadAll(r)
		if err == nil {
			err = s.add(reply, "")
		}
		if err != nil {
			return err
		}
		s.done = true
		return io.EOF
	}
	// The added blank line ends a last event that lacks its own.
	s.events = sse.NewReader(io.MultiReader(r, strings.NewReader("\n\n")), s.p.opts.MaxAnswerBytes)
	return nil
}

// add queues one event.
func (s *stream) add(data []byte, eventType string) error {
	data = bytes.TrimSpace(data)
	valid := codec.Valid(data, codec.DefaultMaxDepth) == nil
	switch {
	case string(data) == "[DONE]":
		s.done = true
		return io.EOF
	case len(data) == 0 || eventType == "ping":
	case !valid && eventType == "error":
		return &llm.Error{Message: s.p.tidy(string(data))}
	case !valid:
		return fmt.Errorf("%w: an event is not valid JSON", llm.ErrIncomplete)
	case eventType == "error" || isError(data):
		return s.p.serviceError(data)
	case codec.IsObject(data):
		// The library takes a line that starts {"error": for an error, even with
		// null after it, so a space comes first.
		s.out.WriteString("data: { ")
		s.out.Write(codec.AppendRaw(nil, data)[1:])
		s.out.WriteByte('\n')
	}
	return nil
}

func isError(event []byte) bool {
	for first := range codec.Elements(event) {
		event = first
		break
	}
	e := codec.Get(event, "error")
	return codec.IsObject(e) || codec.Unquote(e) != "" || text(event, "type") == "error" || text(event, "object") == "error"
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

// text returns the string at path in valid JSON, or "" if anything else is
// there. Services differ in too many small ways for a strict decoder.
func text(value []byte, path ...string) string { return codec.Unquote(codec.Get(value, path...)) }

// count returns the count at path, or 0.
func count(value []byte, path ...string) int {
	return int(min(max(codec.Int(codec.Get(value, path...)), 0), 1<<30))
}
