package agui

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// heartbeat keeps proxies from closing a quiet stream, and lets a client tell
	// it from a dead one.
	heartbeat = 15 * time.Second
	// transferBytes is how much a client must take within [Options.Transfer].
	transferBytes = 64 << 10
)

// A stream sends server-sent events. It queues nothing: a slow reader holds up
// only its own run, which then reads on from the store.
type stream struct {
	transfer time.Duration
	cancel   context.CancelFunc
	beating  sync.WaitGroup

	mu     sync.Mutex
	w      http.ResponseWriter
	broken bool
}

// openStream also returns a context that ends when the client is gone or too slow.
func openStream(ctx context.Context, w http.ResponseWriter, transfer time.Duration) (*stream, context.Context) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	ctx, cancel := context.WithCancel(ctx)
	s := &stream{w: w, transfer: transfer, cancel: cancel}
	s.beating.Go(func() {
		for tick := time.Tick(heartbeat); ; {
			select {
			case <-tick:
				s.write([]byte(":\n\n"))
			case <-ctx.Done():
				return
			}
		}
	})
	return s, ctx
}

func (s *stream) send(e event) {
	data, err := json.Marshal(e)
	if err != nil {
		data = []byte(`{"type":"RUN_ERROR","code":"internal","message":"An event could not be encoded."}`)
		defer s.cancel()
	}
	s.write(slices.Concat([]byte("data: "), data, []byte("\n\n")))
}

func (s *stream) write(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	control := http.NewResponseController(s.w)
	for piece := range slices.Chunk(data, transferBytes) {
		if s.broken {
			return
		}
		_ = control.SetWriteDeadline(time.Now().Add(s.transfer)) // a wrapped writer may have none
		if _, err := s.w.Write(piece); err != nil {
			s.broken = true
			s.cancel()
		}
	}
	_ = control.Flush() // if it fails, so does the next write
	// On HTTP/2 a deadline also ends a stream that is only quiet.
	_ = control.SetWriteDeadline(time.Time{})
}

func (s *stream) close() {
	s.cancel()
	s.beating.Wait()
}
