package mcptest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/patchbay/patchbay/client"
)

var errCrashed = errors.New("mcptest: the server crashed")

// Stream puts the faults in front of a server that speaks in lines: a
// *server.Server, a [Server] or a [Process]. Give the result to a host as
// InProcess, or call its Serve on standard input and output. If the Faults are
// not valid, Serve fails and says why.
func (f Faults) Stream(server client.StreamServer) client.StreamServer {
	s := &faultyStream{server: server}
	s.toServer, s.toClient, s.err = f.lanes()
	return s
}

type faultyStream struct {
	server             client.StreamServer
	toServer, toClient *lane
	err                error
}

// Serve closes in and out, if they can be closed, once ctx has ended: nothing
// else would end a read or a write that is under way.
func (s *faultyStream) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	if s.err != nil {
		return s.err
	}
	serving, end := context.WithCancelCause(ctx)
	defer end(nil)
	serverIn, requests := io.Pipe()
	responses, serverOut := io.Pipe()
	defer context.AfterFunc(serving, func() {
		serverIn.Close()
		responses.Close()
	})()
	defer context.AfterFunc(ctx, func() {
		closeIfAble(in)
		closeIfAble(out)
	})()

	var k link
	// This ends when the caller closes in, as a client does once Serve returns.
	go func() {
		defer requests.Close()
		newPipe(serving, end, s.toServer, requests).pump(in, &k)
	}()
	var answering sync.WaitGroup
	answering.Go(func() { newPipe(serving, end, s.toClient, out).pump(responses, &k) })
	err := s.server.Serve(serving, serverIn, serverOut)
	serverIn.Close()
	serverOut.Close()
	answering.Wait()
	if errors.Is(context.Cause(serving), errCrashed) {
		return errCrashed
	}
	return err
}

func closeIfAble(stream any) {
	if c, ok := stream.(io.Closer); ok {
		c.Close()
	}
}

// A pipe carries messages, in order but for their faults, onto one stream.
type pipe struct {
	*lane
	ctx   context.Context
	crash func()
	out   io.Writer
	turn  chan struct{} // a lock; unlike a mutex, waiting for it lets a fake clock run
	held  sync.WaitGroup
}

func newPipe(ctx context.Context, end context.CancelCauseFunc, l *lane, out io.Writer) *pipe {
	return &pipe{lane: l, ctx: ctx, crash: func() { end(errCrashed) }, out: out, turn: make(chan struct{}, 1)}
}

// pump carries the lines of in until it ends.
func (p *pipe) pump(in io.Reader, k *link) {
	defer p.held.Wait()
	frame := func(message []byte) []byte { return slices.Concat(message, []byte("\n")) }
	for lines := bufio.NewReader(in); p.ctx.Err() == nil; {
		text, err := lines.ReadBytes('\n')
		if message := bytes.TrimSpace(text); len(message) > 0 {
			p.carry(p.roll(k.method(message, p.toServer), message), message, frame)
		}
		if err != nil {
			return
		}
	}
}

// carry gives a message its fate. It keeps message.
func (p *pipe) carry(f fate, message []byte, frame func([]byte) []byte) {
	switch f.fault {
	case FaultDelay:
		pause(p.ctx, f.delay(p.Delay), nil)
	case FaultStall:
		pause(p.ctx, p.Stall, nil)
	case FaultDrop:
		return
	case FaultCrash:
		p.crash()
		return
	case FaultDuplicate:
		p.write(frame(message))
	case FaultGarbage:
		p.write(frame(f.garbage()))
	case FaultTruncate:
		message = f.cut(message)
	case FaultReorder:
		overtaken := p.next()
		p.held.Go(func() {
			pause(p.ctx, p.Delay, overtaken)
			p.write(frame(message))
		})
		return
	}
	p.write(frame(message))
	p.delivered()
}

// write ignores failure: whoever owns the stream learns of its end by reading.
func (p *pipe) write(data []byte) {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	if p.ctx.Err() == nil {
		_, _ = p.out.Write(data)
	}
}

// pause waits until d has passed, ctx has ended or early is closed.
func pause(ctx context.Context, d time.Duration, early <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-early:
	}
}
