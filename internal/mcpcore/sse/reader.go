// Package sse reads and writes server-sent events.
package sse

import (
	"bytes"
	"io"
	"strconv"
	"time"

	"github.com/patchbay/patchbay/mcp"
)

const (
	bufferBytes = 4 << 10
	// bulkBytes is the size of the reads, and of the pieces kept, in a large event.
	bulkBytes = 64 << 10
	// fieldBytes bounds the lines other than data and comments.
	fieldBytes = 2 << 10
)

// Event is one event of a stream.
type Event struct {
	// Type is empty or "message" for an ordinary event.
	Type string
	// ID is the last id that the stream has set, in this event or before it.
	ID string
	// Data is the event's data lines, joined by line feeds. When it comes from
	// a Reader, the caller owns it.
	Data []byte
	// Retry is the last reconnection delay that the stream has set, or zero.
	Retry time.Duration
}

// Reader parses a stream. Whatever the stream holds, it keeps at most one
// event of the allowed size in memory.
type Reader struct {
	src io.Reader
	max int
	err error

	small    [bufferBytes]byte
	bulk     []byte // replaces small while a large event is read
	unread   []byte
	afterCR  bool // a line feed that comes next belongs to the previous line
	pastBOM  bool
	field    []byte // the line so far, unless it is data or a comment
	state    lineState
	pieces   [][]byte // the event's data so far, before data
	data     []byte
	size     int
	hasData  bool
	kind     string
	nextID   string
	lastID   string
	retry    time.Duration
	overflow bool
}

type lineState int

const (
	inField lineState = iota
	atData            // just after "data:", where one space is dropped
	inData
	inIgnored
)

// NewReader returns a Reader that refuses events of more than maxBytes of data.
func NewReader(r io.Reader, maxBytes int) *Reader {
	return &Reader{src: r, max: maxBytes}
}

// Reset makes the Reader read a new stream, with lastID as the id so far.
func (r *Reader) Reset(src io.Reader, maxBytes int, lastID string) {
	// A literal with fields would be built on the stack, buffer and all, and make
	// the goroutine of every idle stream keep a large one.
	field := r.field[:0]
	*r = Reader{}
	r.src, r.max, r.field, r.nextID, r.lastID = src, maxBytes, field, lastID, lastID
}

// LastID returns the id to resume from. Events without data count too.
func (r *Reader) LastID() string { return r.lastID }

// Retry returns the last reconnection delay that the stream has set, or zero.
func (r *Reader) Retry() time.Duration { return r.retry }

// Next returns the next event that has data other than white space. At the end
// of the stream it returns io.EOF and drops an unfinished event. An event over
// the limit gives a *mcp.LimitError as soon as it is known to be. Errors are final.
func (r *Reader) Next() (Event, error) {
	for !r.overflow {
		if len(r.unread) == 0 {
			if r.err != nil {
				return Event{}, r.err
			}
			r.fill()
			continue
		}
		if r.afterCR {
			r.afterCR = false
			r.unread = bytes.TrimPrefix(r.unread, []byte("\n"))
			continue
		}
		end := lineEnd(r.unread)
		r.take(r.unread[:end])
		if end == len(r.unread) {
			r.unread = nil
			continue
		}
		r.afterCR = r.unread[end] == '\r'
		r.unread = r.unread[end+1:]
		if blank := r.endLine(); blank && !r.overflow {
			if event, ok := r.dispatch(); ok {
				return event, nil
			}
		}
	}
	r.pieces, r.data = nil, nil
	return Event{}, &mcp.LimitError{Limit: "message size in bytes", Max: int64(r.max)}
}

func (r *Reader) fill() {
	buf := r.small[:]
	if r.size < bulkBytes {
		r.bulk = nil
	} else {
		if r.bulk == nil {
			r.bulk = make([]byte, bulkBytes)
		}
		buf = r.bulk
	}
	var n int
	n, r.err = r.src.Read(buf)
	r.unread = buf[:n]
}

// lineEnd returns the index of the first CR or LF in b, or len(b).
func lineEnd(b []byte) int {
	if i := bytes.IndexByte(b, '\n'); i >= 0 {
		b = b[:i]
	}
	if i := bytes.IndexByte(b, '\r'); i >= 0 {
		return i
	}
	return len(b)
}

// take consumes a part of the current line.
func (r *Reader) take(part []byte) {
	for r.state == inField && len(part) > 0 {
		r.field, part = append(r.field, part[0]), part[1:]
		switch {
		case !r.pastBOM && string(r.field) == "\ufeff":
			r.field, r.pastBOM = r.field[:0], true
		case string(r.field) == "data:":
			r.startData()
			r.state = atData
		case r.field[0] == ':' || len(r.field) > fieldBytes:
			r.state = inIgnored
		}
	}
	if r.state == atData && len(part) > 0 {
		part, r.state = bytes.TrimPrefix(part, []byte(" ")), inData
	}
	if r.state == inData {
		r.addData(part)
	}
}

func (r *Reader) startData() {
	if r.hasData {
		r.addData([]byte("\n"))
	}
	r.hasData = true
}

// addData gathers a large event in pieces: growing one slice would allocate
// several times its final size.
func (r *Reader) addData(part []byte) {
	if r.size += len(part); r.size > r.max {
		r.overflow = true
		return
	}
	if free := cap(r.data) - len(r.data); len(part) > free && len(r.data)+len(part) > bufferBytes {
		r.pieces = append(r.pieces, append(r.data, part[:free]...))
		r.data, part = make([]byte, 0, min(r.size, bulkBytes)), part[free:]
	}
	r.data = append(r.data, part...)
}

// endLine applies the line just read and reports whether it was blank.
func (r *Reader) endLine() (blank bool) {
	line, state := r.field, r.state
	r.field, r.state, r.pastBOM = r.field[:0], inField, true
	if state != inField {
		return false
	}
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(name) {
	case "data":
		r.startData()
	case "event":
		if r.kind = "message"; string(value) != r.kind {
			r.kind = string(value)
		}
	case "id":
		if bytes.IndexByte(value, 0) < 0 {
			r.nextID = string(value)
		}
	case "retry":
		if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
			r.retry = time.Duration(ms) * time.Millisecond
		}
	}
	return len(line) == 0
}

func (r *Reader) dispatch() (Event, bool) {
	r.lastID = r.nextID
	event := Event{Type: r.kind, ID: r.lastID, Data: r.data, Retry: r.retry}
	if r.pieces != nil {
		event.Data = bytes.Join(append(r.pieces, r.data), nil)
	}
	r.kind, r.pieces, r.data, r.size, r.hasData = "", nil, nil, 0, false
	return event, len(bytes.TrimSpace(event.Data)) > 0
}
