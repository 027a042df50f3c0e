package httpserver

import (
	"net/http"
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

// write sends data, and gives up on a client that has stopped reading.
func (x *exchange) write(data []byte) error {
	for len(data) > 0 {
		n := min(len(data), pieceSize)
		_ = x.control.SetWriteDeadline(time.Now().Add(x.cfg.Limits.Transfer)) // not every writer has deadlines
		if _, err := x.w.Write(data[:n]); err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

// startEvents makes the response a stream of events.
func (x *exchange) startEvents() {
	h := x.w.Header()
	h.Set("Content-Type", typeEvents)
	h.Set("Cache-Control", "no-cache")
	h.Set("X-Accel-Buffering", "no")
	x.w.WriteHeader(http.StatusOK)
}

// push sends encoded events at once.
func (x *exchange) push(events []byte) error {
	if err := x.write(events); err != nil {
		return err
	}
	defer x.control.SetWriteDeadline(time.Time{}) //nolint:errcheck // as in write
	return x.control.Flush()
}

// ping sends a comment, which clients pass over.
func (x *exchange) ping() error { return x.push([]byte(":\n\n")) }
