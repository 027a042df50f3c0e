package clientcore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/line"
	"github.com/patchbay/patchbay/internal/mcpcore/proc"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/mcp"
)

const (
	// busy is the number of calls in flight from which writes are gathered.
	busy = 4
	// lastWords is how long a stream that is ending waits for its queued lines to
	// be written, or for the server to exit and so explain itself.
	lastWords = 250 * time.Millisecond
)

// stream is the transport over a pair of byte streams.
type stream struct {
	receiver receiver
	out      *line.Writer
	stop     func()              // ends the peer, and with it reads and writes
	explain  func(error) error   // says why the streams broke
	quote    func(string) string // makes the server's text safe to show
	broken   sync.Once
	running  sync.WaitGroup
}

// DialProcess returns a Dialer that starts a child process, and tells started.
func DialProcess(spec proc.Spec, started func(*proc.Process)) Dialer {
	return func(_ context.Context, r transport.Receiver) (transport.Conn, error) {
		p, err := proc.Start(spec)
		if err != nil {
			return nil, err
		}
		started(p)
		s := newStream(r, p.Stdout, p.Stdin, p.Stop, func(err error) error {
			if _, exited := receiveWithin(p.Exited(), lastWords); exited {
				err = p.Err()
			}
			return WithStderr(err, p.Stderr())
		})
		s.quote = p.Quote
		return s, nil
	}
}

// WithStderr adds a server's last lines of standard error to err.
func WithStderr(err error, lines []string) error {
	if len(lines) == 0 {
		return err
	}
	return fmt.Errorf("%w%s%s", err, stderrMark, strings.Join(lines, "\n  "))
}

const stderrMark = "; its last output:\n  "

// WithoutStderr returns an error that matches what err does, and whose text lacks
// the lines that WithStderr added, and any others of the server's own output.
func WithoutStderr(err error) error {
	if err == nil {
		return nil
	}
	text, _, _ := strings.Cut(err.Error(), stderrMark)
	if text, _, _ = strings.Cut(text, sentMark); text != err.Error() {
		return &reworded{text, err}
	}
	return err
}

type reworded struct {
	text string
	err  error
}

func (e *reworded) Error() string { return e.text }
func (e *reworded) Unwrap() error { return e.err }

// DialInProcess returns a Dialer that runs serve on a goroutine.
func DialInProcess(serve func(ctx context.Context, in io.Reader, out io.Writer) error) Dialer {
	return func(_ context.Context, r transport.Receiver) (transport.Conn, error) {
		ctx, cancel := context.WithCancel(context.Background())
		serverIn, clientOut := io.Pipe()
		clientIn, serverOut := io.Pipe()
		served := make(chan struct{})
		go func() {
			var err error
			defer close(served)
			defer serverIn.Close()
			defer func() { serverOut.CloseWithError(err) }()
			defer contain.Recover(&err)
			err = serve(ctx, serverIn, serverOut)
		}()
		stop := func() {
			clientOut.Close()
			receiveWithin(served, lastWords) // a task outlives ctx, unless its cancellation is acted on
			clientIn.Close()
			cancel()
			receiveWithin(served, closeGrace)
		}
		return newStream(r, clientIn, clientOut, stop, func(err error) error { return err }), nil
	}
}

func newStream(r transport.Receiver, in io.Reader, out io.Writer, stop func(), explain func(error) error) *stream {
	s := &stream{receiver: r.(receiver), stop: stop, explain: explain, quote: proc.Quote}
	s.out = line.NewWriter(out, func(err error) {
		// The reader may still have answers, and a better account of the cause.
		s.receiver.Go(func() {
			if _, ended := receiveWithin(s.receiver.Done(), lastWords); !ended {
				s.fail(fmt.Errorf("the server stopped reading: %w", err))
			}
		})
	})
	s.running.Go(func() { s.read(in) })
	return s
}

func (s *stream) read(in io.Reader) {
	lines := line.NewReader(in, s.receiver.cfg.Limits.MessageBytes)
	for {
		data, owned, err := lines.Next()
		if err == nil {
			s.receiver.Receive(data, owned, transport.Source{})
			continue
		}
		long, ok := errors.AsType[*line.TooLongError](err)
		switch {
		case ok && long.Request:
			s.receiver.cfg.Logger.Warn("skipped a message", "error", err)
		case ok:
			s.receiver.lost(long.ID, transport.Source{}, fmt.Errorf("the server sent an unreadable message: %w", err))
		case errors.Is(err, io.EOF):
			s.fail(errors.New("the server closed its output"))
			return
		default:
			s.fail(err)
			return
		}
	}
}

func (s *stream) fail(err error) {
	s.broken.Do(func() {
		if s.receiver.Err() == nil {
			s.receiver.Closed(s.explain(err))
		}
	})
}

func (s *stream) Send(_ context.Context, m *transport.Message) error {
	send := s.out.Send
	if s.receiver.underWay.Load() >= busy {
		send = s.out.SendBusy
	}
	err := send(m.Data)
	if err == nil {
		return nil
	}
	// The connection is about to end, with an exit status and last lines that say
	// more than a broken pipe does. Only a cancellation cannot wait for that.
	if m.Method != mcp.NotifyCancelled {
		if _, ended := receiveWithin(s.receiver.Done(), 3*lastWords); ended {
			return s.receiver.Err()
		}
	}
	return fmt.Errorf("%w: %w", transport.ErrDisconnected, err)
}

func (s *stream) Full() <-chan struct{} { return s.out.Full() }

func (s *stream) Quote(text string) string { return s.quote(text) }

func (*stream) Abandon(int64) bool { return false }

func (s *stream) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	_ = s.out.Flush(ctx) // a server that does not read misses its last notices
	s.stop()
	s.out.Close()
	s.running.Wait()
	return nil
}
