package httpserver

import (
	"net/http"
	"strconv"
	"time"
)

const (
	typeJSON   = "application/json"
	typeEvents = "text/event-stream"

	smallBody = 1 << 10 // fits the buffer of net/http
	pieceSize = 1 << 20 // what a client must take within the transfer limit

	// keepAlive is the longest silence on a stream, which proxies would cut.
	keepAlive = 15 * time.Second
)

// reserve finds room in the backlog for data that is about to be written.
func (x *exchange) reserve(data []byte) (*load, error) {
	if len(data) < largeFrame {
		return nil, nil
	}
	return x.backlog.add(x.user(), len(data), x.cfg.Limits.Transfer, func() {
		_ = x.control.SetWriteDeadline(time.Unix(1, 0)) // not every writer has deadlines
	})
}

// write sends data, and gives up on a client that has stopped reading.
func (x *exchange) write(data []byte, l *load) error {
	defer l.end()
	for len(data) > 0 {
		n := min(len(data), pieceSize)
		_ = x.control.SetWriteDeadline(time.Now().Add(x.cfg.Limits.Transfer)) // as in reserve
		if _, err := x.w.Write(data[:n]); err != nil {
			return err
		}
		data = data[n:]
		l.advance()
	}
	return nil
}

func (x *exchange) writeJSON(status int, frame []byte) {
	l, err := x.reserve(frame)
	if err != nil {
		frame = withheld(frame, err)
	}
	h := x.w.Header()
	h["Content-Type"] = []string{typeJSON}
	if len(frame) > smallBody { // net/http measures a short body itself
		h["Content-Length"] = []string{strconv.Itoa(len(frame))}
	}
	if status == http.StatusServiceUnavailable {
		h.Set("Retry-After", "1")
	}
	x.w.WriteHeader(status)
	_ = x.write(frame, l) // there is nobody left to tell
}

// startEvents makes the response a stream of events.
func (x *exchange) startEvents() {
	h := x.w.Header()
	h.Set("Content-Type", typeEvents)
	h.Set("Cache-Control", "no-cache")
	h.Set("X-Accel-Buffering", "no")
	x.w.WriteHeader(http.StatusOK)
}

// push sends encoded events at once. A [*mcp.LimitError] says that they found no
// room, and that nothing was written.
func (x *exchange) push(events []byte) error {
	l, err := x.reserve(events)
	if err == nil {
		err = x.write(events, l)
	}
	if err != nil {
		return err
	}
	defer x.control.SetWriteDeadline(time.Time{}) //nolint:errcheck // as in reserve
	return x.control.Flush()
}

// ping sends a comment, which clients pass over.
func (x *exchange) ping() error { return x.push([]byte(":\n\n")) }
