// Package line frames messages as lines on a byte stream, as the stdio
// transport does.
package line

import (
	"bytes"
	"io"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

const (
	smallSize = 8 << 10  // the buffer that an idle Reader keeps
	chunkSize = 64 << 10 // the pieces in which a longer line is gathered
	tailSize  = 256      // what is kept of the end of a line that is too long

	// patience is how much of a line that is too long is passed over in the hope
	// of an id at its end, before it is reported without one.
	patience = 256 << 20
)

// chunks holds spare memory only; the garbage collector empties it.
var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// TooLongError reports a line over the limit. The Reader passes over that line
// and stays usable. It unwraps to an *mcp.LimitError.
type TooLongError struct {
	ID      []byte // the id of the message, if it could be found
	Request bool   // it was seen to have a method
	limit   error
}

func (e *TooLongError) Error() string { return e.limit.Error() }
func (e *TooLongError) Unwrap() error { return e.limit }

// Reader reads lines of bounded length. It is for one goroutine.
type Reader struct {
	src      io.Reader
	maxBytes int
	err      error

	small   []byte
	buf     []byte // small or a chunk; what was read into it
	start   int    // where in buf the current line starts
	scanned int    // how much of buf has been searched for a newline

	parts    [][]byte // the full buffers that hold the earlier part of the line
	size     int      // their total length
	skipping bool     // the current line was reported as too long
}

// NewReader returns a Reader for lines of at most maxBytes.
func NewReader(src io.Reader, maxBytes int) *Reader {
	small := make([]byte, 0, smallSize)
	return &Reader{src: fastReader(src), maxBytes: maxBytes, small: small, buf: small}
}

// Next returns the next line that is not blank, without white space around it or
// the byte order mark that .NET and PowerShell put before their first.
// If owned is false, the line is valid only until the next call. The error is a
// *TooLongError, after which reading may go on, or else that of the stream.
func (r *Reader) Next() (line []byte, owned bool, err error) {
	for {
		if r.skipping {
			r.skip(nil, -1)
		}
		i := bytes.IndexByte(r.buf[r.scanned:], '\n')
		end := r.scanned + i
		if i < 0 {
			end = len(r.buf)
		}
		if r.size+end-r.start > r.maxBytes {
			return nil, false, r.tooLong(end)
		}
		if i < 0 && r.err == nil {
			r.scanned = end
			r.fill()
			continue
		}
		line, owned = r.buf[r.start:end], len(r.parts) > 0
		if owned {
			line = bytes.Join(append(r.parts, line), nil)
			r.dropParts()
		}
		r.start = min(end+1, len(r.buf))
		r.scanned = r.start
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			return line, owned, nil
		}
		if i < 0 {
			return nil, false, r.err
		}
	}
}

// fill makes room after the current line and reads once.
func (r *Reader) fill() {
	switch {
	case r.start == len(r.buf) && len(r.parts) == 0:
		recycle(r.buf)
		r.buf, r.start = r.small, 0
	case len(r.buf) < cap(r.buf):
	case r.start > 0:
		r.buf, r.start = r.buf[:copy(r.buf, r.buf[r.start:])], 0
	default:
		r.parts, r.size = append(r.parts, r.buf), r.size+len(r.buf)
		r.buf = chunks.Get().(*[chunkSize]byte)[:0]
	}
	r.scanned = len(r.buf)
	n, err := r.src.Read(r.buf[len(r.buf):cap(r.buf)])
	r.buf, r.err = r.buf[:len(r.buf)+n], err
}

func (r *Reader) dropParts() {
	for _, part := range r.parts {
		recycle(part)
	}
	r.parts, r.size = nil, 0
}

func recycle(buf []byte) {
	if cap(buf) == chunkSize {
		chunks.Put((*[chunkSize]byte)(buf[:chunkSize]))
	}
}

// tooLong describes the current line, which reaches at least to offset end.
func (r *Reader) tooLong(end int) error {
	head, tail := r.buf[r.start:end], []byte(nil)
	if n := len(r.parts); n > 0 {
		head, tail = r.parts[0], keepTail(nil, r.parts[n-1])
	}
	head = bytes.Clone(head)
	r.dropParts()
	r.skipping = true
	e := &TooLongError{limit: codec.TooLarge(r.maxBytes)}
	if e.ID, e.Request = codec.Salvage(head, nil); e.ID == nil && codec.IsObject(head) {
		e.ID, e.Request = codec.Salvage(head, r.skip(tail, patience))
	}
	return e
}

// skip passes over the rest of the current line, and returns tail extended to
// its last bytes. Unless budget is negative, it gives up after so many bytes.
func (r *Reader) skip(tail []byte, budget int) []byte {
	for skipped := 0; budget < 0 || skipped < budget; r.fill() {
		rest, _, found := bytes.Cut(r.buf[r.start:], []byte{'\n'})
		tail = keepTail(tail, rest)
		skipped += len(rest)
		r.start += len(rest)
		r.scanned = r.start
		if found || r.err != nil {
			r.skipping = false
			return tail
		}
	}
	return nil
}

func keepTail(tail, more []byte) []byte {
	tail = append(tail, more[max(0, len(more)-tailSize):]...)
	return tail[:copy(tail, tail[max(0, len(tail)-tailSize):])]
}
