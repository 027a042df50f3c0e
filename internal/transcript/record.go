package transcript

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// The default limits of a [Recorder].
const (
	DefaultFileBytes    = 64 << 20
	DefaultMessageBytes = 4 << 20
)

const (
	endRoom   = 80  // is kept free for the last entry
	edgeBytes = 256 // of each end of a long line are searched for its id
)

// RecordOptions configure a [Recorder]. A zero limit has its default.
type RecordOptions struct {
	FileBytes    int64
	MessageBytes int
	Redactor     *Redactor // nil keeps everything
	// OnStop is told once if recording stops early: the file is full, or a write
	// failed. It may be nil.
	OnStop func(error)
}

// Recorder writes a transcript, an entry with each Write, so that what it leaves
// can be read even if it is killed. It is safe for concurrent use.
type Recorder struct {
	opts  RecordOptions
	start time.Time

	mu      sync.Mutex
	out     io.Writer
	size    int64
	stopped bool
	partial map[Side]*partial
}

// A partial is a line so far. Past the limit only its two ends are kept.
type partial struct {
	head, tail []byte
	size       int64
}

// NewRecorder writes the header to out.
func NewRecorder(out io.Writer, opts RecordOptions) (*Recorder, error) {
	opts.FileBytes = cmp.Or(opts.FileBytes, DefaultFileBytes)
	opts.MessageBytes = cmp.Or(opts.MessageBytes, DefaultMessageBytes)
	r := &Recorder{opts: opts, start: time.Now(), out: out, partial: map[Side]*partial{Client: {}, Server: {}}}
	return r, r.write(encode(header{formatName, formatVersion, opts.Redactor != nil}))
}

// Record takes the next bytes of one side, cut anywhere. Call it before they are
// passed on, so that no answer is recorded ahead of its cause.
func (r *Recorder) Record(from Side, data []byte) {
	if err := r.record(from, data); err != nil && r.opts.OnStop != nil {
		r.opts.OnStop(err)
	}
}

func (r *Recorder) record(from Side, data []byte) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for p := r.partial[from]; len(data) > 0 && !r.stopped; {
		piece, rest, whole := bytes.Cut(data, []byte{'\n'})
		p.size += int64(len(piece))
		p.head = append(p.head, piece[:min(len(piece), max(r.opts.MessageBytes, edgeBytes)-len(p.head))]...)
		p.tail = append(p.tail, piece[max(len(piece)-edgeBytes, 0):]...)
		p.tail = p.tail[max(len(p.tail)-edgeBytes, 0):]
		if data = rest; whole {
			err = r.flush(from, false)
		}
	}
	return err
}

// Close records the lines that were left unfinished, and how the connection ended.
func (r *Recorder) Close(ending Ending, exitCode int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, from := range []Side{Client, Server} {
		if !r.stopped && r.partial[from].size > 0 {
			if err := r.flush(from, true); err != nil {
				return err
			}
		}
	}
	if r.stopped {
		return nil
	}
	r.stopped = true
	return r.write(encode(entry{Millis: time.Since(r.start).Milliseconds(), End: ending, Code: &exitCode}))
}

func (r *Recorder) flush(from Side, unfinished bool) error {
	p := r.partial[from]
	e := entry{Millis: time.Since(r.start).Milliseconds(), From: from, Partial: unfinished}
	var data []byte
	if whole := e; p.size <= int64(r.opts.MessageBytes) && r.fill(&whole, p.head) {
		data = encode(whole)
	}
	if data == nil || len(data) >= maxLine {
		e.Cut = &cut{Bytes: p.size}
		if codec.IsObject(p.head) {
			e.Cut.ID, e.Cut.Request = codec.Salvage(p.head, p.tail)
		}
		if len(e.Cut.ID) > edgeBytes || !json.Valid(e.Cut.ID) {
			e.Cut.ID = nil
		}
		data = encode(e)
	}
	*p = partial{head: p.head[:0]}
	if r.size+int64(len(data))+endRoom <= r.opts.FileBytes {
		return r.write(data)
	}
	r.stopped = true
	if err := r.write(encode(entry{Millis: e.Millis, End: Full})); err != nil {
		return err
	}
	return &mcp.LimitError{Limit: "transcript size in bytes", Max: r.opts.FileBytes}
}

// fill puts a line into e, unless it should be redacted and cannot be.
func (r *Recorder) fill(e *entry, data []byte) bool {
	isJSON := codec.Valid(data, codec.DefaultMaxDepth) == nil
	if r.opts.Redactor != nil && len(bytes.TrimSpace(data)) > 0 {
		if !isJSON {
			return false
		}
		data = r.opts.Redactor.redact(bytes.TrimSpace(data))
	}
	switch {
	case !utf8.Valid(data):
		e.Base64 = data
	case isJSON && (codec.IsObject(data) || codec.IsArray(data)):
		e.Message = data
	default:
		e.Text = new(string(data))
	}
	return true
}

func (r *Recorder) write(data []byte) error {
	n, err := r.out.Write(data)
	r.size += int64(n)
	r.stopped = r.stopped || err != nil
	return err
}

func encode[T header | entry](v T) []byte {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // the raw JSON in it has been checked
	return out.Bytes()
}
