package sessiontest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/patchbay/patchbay/server"
)

// A Rig serves in process, keeps what the client sent, and fails on request.
type Rig struct {
	*server.Server
	Starts, Running atomic.Int32
	Broken          atomic.Bool

	mu    sync.Mutex
	sent  bytes.Buffer
	kills []func()
}

// NewRig returns a Rig around NewServer.
func NewRig(name string, more ...string) *Rig { return &Rig{Server: NewServer(name, more...)} }

// WriterFunc makes a Writer of a function.
type WriterFunc func([]byte) (int, error)

func (f WriterFunc) Write(p []byte) (int, error) { return f(p) }

// Serve serves one connection.
func (r *Rig) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	r.Starts.Add(1)
	if r.Broken.Load() {
		return errors.New("broken on purpose")
	}
	r.Running.Add(1)
	defer r.Running.Add(-1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var dead atomic.Bool
	r.mu.Lock()
	r.kills = append(r.kills, func() { dead.Store(true); cancel() })
	r.mu.Unlock()
	keep := WriterFunc(func(p []byte) (int, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.sent.Write(p)
	})
	err := r.Server.Serve(ctx, io.TeeReader(in, keep), WriterFunc(func(p []byte) (int, error) {
		if dead.Load() {
			return len(p), nil // a crash has no last words
		}
		return out.Write(p)
	}))
	if dead.Load() {
		return errors.New("killed")
	}
	return err
}

// Kill ends every connection without a word.
func (r *Rig) Kill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, kill := range r.kills {
		kill()
	}
	r.kills = nil
}

// Got counts the requests of a method that have arrived.
func (r *Rig) Got(method string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes.Count(r.sent.Bytes(), []byte(`"method":"`+method+`"`))
}

// Sent returns all that the client has sent.
func (r *Rig) Sent() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sent.String()
}
