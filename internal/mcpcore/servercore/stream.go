package servercore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/line"
	"github.com/patchbay/patchbay/mcp"
)

// A stream is a connection on which each message is a line.
type stream struct {
	conn   *Conn
	writer *line.Writer
	excess atomic.Int64 // bytes of news queued since the writer became full
}

// busyLoad is the number of calls from which it pays to gather their responses.
const busyLoad = 4

// Send implements Reply. It holds up a handler whose client has stopped reading.
func (st *stream) Send(frame []byte) error {
	if err := st.awaitRoom(); err != nil {
		return err
	}
	return st.writer.Send(frame)
}

// Finish implements Reply. A failed write ends the connection by another way.
func (st *stream) Finish(frame []byte, _ Status) {
	switch {
	case frame == nil:
	case st.conn.load.Load() >= busyLoad:
		_ = st.writer.SendBusy(frame)
	default:
		_ = st.writer.Send(frame)
	}
}

func (st *stream) awaitRoom() error {
	for full := st.writer.Full(); full != nil; full = st.writer.Full() {
		select {
		case <-full:
		case <-st.conn.ctx.Done():
			return context.Cause(st.conn.ctx)
		}
	}
	return nil
}

// news is the Sink for what belongs to no request. It cannot wait for a client
// that has stopped reading, so after a while it drops.
type news struct{ *stream }

const mostNews = 4 << 20

func (n news) Send(frame []byte) error {
	if n.writer.Full() == nil {
		n.excess.Store(0)
	} else if n.excess.Add(int64(len(frame))) > mostNews {
		return &mcp.LimitError{Limit: "unread notifications in bytes", Max: mostNews}
	}
	return n.writer.Send(frame)
}

// ServeStdio is [Server.ServeStream] on standard input and output.
func (s *Server) ServeStdio(ctx context.Context) error {
	in, out := os.Stdin, os.Stdout
	if f := line.Pollable(in, false); f != nil {
		defer f.Close()
		in = f
	}
	if f := line.Pollable(out, true); f != nil {
		defer f.Close()
		out = f
	}
	return s.ServeStream(ctx, in, out)
}

// ServeStream serves one connection until in ends, a write fails, ctx ends or the
// server stops. If in is an io.Closer it is closed, to end the read.
func (s *Server) ServeStream(ctx context.Context, in io.Reader, out io.Writer) error {
	failed, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	st := &stream{writer: line.NewWriter(out, fail)}
	conn, err := s.Open(ctx, news{st})
	if err != nil {
		return err
	}
	st.conn = conn
	ended := make(chan error, 1)
	go func() { ended <- st.read(in) }()

	cause := ErrDisconnected
	select {
	case err = <-ended:
		st.linger(ctx, failed)
	case <-failed.Done():
		err = fmt.Errorf("writing to the client: %w", context.Cause(failed))
	case <-ctx.Done():
		err, cause = ctx.Err(), ErrClosed
	case <-conn.ctx.Done():
	}
	conn.Close(cause)
	if closer, ok := in.(io.Closer); ok {
		closer.Close()
	}
	st.wrapUp(ctx)
	return err
}

// linger gives the calls under way a little time once the input has ended: a
// client may close its end as soon as it has sent its last request.
func (st *stream) linger(ctx, failed context.Context) {
	conn := st.conn
	conn.hangUp()
	grace, cancel := context.WithTimeout(failed, conn.srv.cfg.Limits.Linger)
	go func() {
		defer cancel()
		conn.pool.Close()
	}()
	select {
	case <-grace.Done():
	case <-ctx.Done():
	case <-conn.ctx.Done():
	}
}

// flushTime is how long a client may take to read the last responses.
const flushTime = 30 * time.Second

// wrapUp waits for the handlers of a closed connection, and for what they wrote.
func (st *stream) wrapUp(ctx context.Context) {
	cfg := &st.conn.srv.cfg
	grace, cancel := context.WithTimeout(context.Background(), cfg.Limits.Linger)
	defer cancel()
	select {
	case <-st.conn.released:
	case <-grace.Done():
		cfg.Logger.Warn("a handler goes on although its context has ended")
	}
	patient, cancel := context.WithTimeout(ctx, flushTime)
	defer cancel()
	if st.writer.Flush(grace) == nil || st.writer.Flush(patient) == nil {
		st.writer.Close()
	}
}

// read passes on messages until in ends. It runs no code of a user's.
func (st *stream) read(in io.Reader) error {
	conn, srv := st.conn, st.conn.srv
	reader := line.NewReader(in, srv.cfg.Limits.MessageBytes)
	// Not reading while the client does not read bounds what it can cost.
	for st.awaitRoom() == nil && conn.ctx.Err() == nil {
		data, owned, err := reader.Next()
		var m Message
		if err == nil {
			if !owned {
				data = bytes.Clone(data)
			}
			if codec.IsArray(data) {
				if _, err = conn.ReceiveBatch(data, m, st); err != nil && st.rejectEach(data, err) {
					continue
				}
			} else if err = srv.Parse(data, &m); err == nil {
				conn.Receive(&m, st)
			}
		} else if long, ok := errors.AsType[*line.TooLongError](err); ok {
			if m.ID = long.ID; long.Request {
				m.Method = []byte{}
			}
		} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) {
			return nil
		} else {
			return fmt.Errorf("reading from the client: %w", err)
		}
		if err != nil {
			st.Finish(conn.Reject(&m, err), Malformed)
		}
	}
	return nil
}

// rejectEach gives err to each request of a batch that was refused, since an error
// without an id would leave the client waiting. It reports whether there was any.
func (st *stream) rejectEach(batch []byte, err error) (found bool) {
	if codec.Valid(batch, st.conn.srv.cfg.Limits.Depth+1) != nil {
		return false
	}
	for element := range codec.Elements(batch) {
		var m Message
		if st.conn.srv.Parse(element, &m) == nil && m.ID != nil && m.Method != nil {
			found = true
			if st.Send(codec.AppendError(nil, m.ID, Rejection(err))) != nil {
				break
			}
		}
	}
	return found
}
