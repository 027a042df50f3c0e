package mcptest

import (
	"bytes"
	"context"
	"net/http"
	"slices"

	"github.com/patchbay/patchbay/internal/mcpcore/header"
	"github.com/patchbay/patchbay/internal/mcpcore/sse"
)

// faultyResponse finds the messages in what a handler writes, and gives each its
// fate: those of an event stream as they come, and a JSON body once it is whole.
type faultyResponse struct {
	http.ResponseWriter
	handler *faultyHandler
	request *http.Request
	link    *link
	pipe    *pipe
	abort   context.CancelCauseFunc

	started      bool
	events, json bool
	pending      []byte // the body so far, or the stream's unfinished line
	fields       []byte // the lines of the unfinished event, other than data
	event        []byte // all its lines
}

// Unwrap lets the handler set deadlines.
func (w *faultyResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *faultyResponse) WriteHeader(status int) {
	if w.started || status < http.StatusOK {
		return
	}
	w.started = true
	h := w.Header()
	if session := h.Get(header.SessionID); session != "" && session != w.request.Header.Get(header.SessionID) {
		w.handler.remember(session, w.link)
	}
	if status == http.StatusOK {
		w.events, w.json = hasType(h, eventStream), hasType(h, "application/json") && w.request.Method == http.MethodPost
	}
	if w.events || w.json {
		h.Del("Content-Length")
	}
	if !w.json {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *faultyResponse) Flush() {
	if w.WriteHeader(http.StatusOK); !w.json {
		w.pipe.write(nil)
	}
}

func (w *faultyResponse) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	switch {
	case w.json:
		w.pending = append(w.pending, p...)
	case w.events:
		for line := range bytes.Lines(p) {
			if w.pending = append(w.pending, line...); line[len(line)-1] == '\n' {
				w.takeLine(w.pending)
				w.pending = nil
			}
		}
	default:
		w.pipe.write(p)
	}
	return len(p), context.Cause(w.pipe.ctx)
}

func (w *faultyResponse) takeLine(line []byte) {
	w.event = append(w.event, line...)
	if len(bytes.TrimRight(line, "\r\n")) > 0 {
		if !bytes.HasPrefix(line, []byte("data:")) {
			w.fields = append(w.fields, line...)
		}
		return
	}
	raw, fields := w.event, w.fields
	w.event, w.fields = nil, nil
	event, err := sse.NewReader(bytes.NewReader(raw), len(raw)).Next()
	if event.Type == "endpoint" {
		if to, err := w.request.URL.Parse(string(bytes.TrimSpace(event.Data))); err == nil && to.RequestURI() != w.request.URL.RequestURI() {
			w.handler.remember(to.RequestURI(), w.link)
		}
	}
	if err != nil || event.Type != "" && event.Type != "message" {
		w.pipe.write(raw)
		return
	}
	w.carry(w.roll(event.Data), event.Data, func(data []byte) []byte {
		if bytes.Equal(data, event.Data) {
			return raw
		}
		return slices.Concat(fields, asEvent(data))
	})
}

func asEvent(data []byte) []byte { return sse.AppendEvent(nil, sse.Event{Data: data}) }

func (w *faultyResponse) roll(message []byte) fate {
	return w.pipe.roll(w.link.method(message, false), message)
}

// carry adds to a pipe's faults what differs over HTTP.
func (w *faultyResponse) carry(f fate, message []byte, frame func([]byte) []byte) {
	if f.fault == FaultStall {
		f.fault = ""
		w.handler.stall(w.pipe.lane)
	}
	w.handler.awaitStall(w.pipe.ctx, w.pipe.lane)
	if f.fault == FaultTruncate && f.heads {
		w.pipe.write(bytes.TrimRight(frame(f.cut(message)), "\n"))
		w.abort(errCrashed)
		return
	}
	w.pipe.carry(f, message, frame)
}

// finish sends what is left once the handler has returned.
func (w *faultyResponse) finish() {
	if !w.json || len(bytes.TrimSpace(w.pending)) == 0 {
		if rest := append(w.event, w.pending...); len(rest) > 0 {
			w.pipe.write(rest)
		}
		return
	}
	message, frame := bytes.TrimSpace(w.pending), slices.Clone[[]byte]
	f := w.roll(message)
	if f.fault == FaultDuplicate || f.fault == FaultGarbage {
		// A body holds one message, but a server may as well answer with a stream.
		w.Header().Set("Content-Type", eventStream)
		frame = asEvent
	}
	w.carry(f, message, frame)
}

// flushing sends each write at once.
type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(p []byte) (n int, err error) {
	if len(p) > 0 {
		if n, err = f.w.Write(p); err != nil {
			return n, err
		}
	}
	return n, http.NewResponseController(f.w).Flush()
}
