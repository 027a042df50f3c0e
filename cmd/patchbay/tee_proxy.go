package main

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"syscall"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/proc"
	"github.com/patchbay/patchbay/internal/transcript"
)

// proxy copies both streams until the server has gone, and says who ended it.
func (a *app) proxy(ctx context.Context, server *proc.Process, recorder *transcript.Recorder, linger time.Duration) transcript.Ending {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// No context can stop a read of the program's input, or a write to a client that
	// has stopped reading. The program's exit ends these two goroutines then.
	input, output, writing := make(chan struct{}), make(chan struct{}), make(chan bool)
	go func() {
		eachChunk(a.stdin, func(chunk []byte) {
			recorder.Record(transcript.Client, chunk)
			_, _ = server.Stdin.Write(chunk) // a server may close its input, and still have things to say
		})
		close(input)
		_ = server.Stdin.Close()
	}()
	go func() {
		defer close(output)
		tell := func(busy bool) {
			select {
			case writing <- busy:
			case <-ctx.Done():
			}
		}
		eachChunk(server.Stdout, func(chunk []byte) {
			recorder.Record(transcript.Server, chunk)
			tell(true)
			if _, err := a.stdout.Write(chunk); err != nil {
				stop()
			}
			tell(false)
		})
	}()

	ending := a.watchProxy(ctx, input, output, server.Exited(), writing, linger)
	stop()
	server.Stop()
	select {
	case <-output:
	case <-time.After(teeGrace):
	}
	return ending
}

// watchProxy returns once the server's output has ended and it has exited, or it is
// to be stopped. A wait for a slow client does not count as the server's silence.
func (a *app) watchProxy(ctx context.Context, input, output, exited <-chan struct{}, writing <-chan bool, linger time.Duration) transcript.Ending {
	ending, inputEnded, busy := transcript.Closed, input, false
	var mute <-chan time.Time
	for output != nil || exited != nil {
		var silence <-chan time.Time
		if input == nil && !busy {
			silence = time.After(linger)
		}
		select {
		case busy = <-writing:
		case <-input:
			input = nil
		case <-exited:
			exited = nil
		case <-output:
			output, mute = nil, time.After(teeGrace)
			select {
			case <-inputEnded:
			default:
				ending = transcript.Exited
			}
		case <-mute:
			// The server lives on without its output, whose end the client must see.
			if out, ok := a.stdout.(io.Closer); ok {
				_ = out.Close()
			}
		case <-silence:
			a.note("patchbay: stopping the server, which has been silent for %v (--linger) since its input ended", linger)
			return ending
		case <-ctx.Done():
			return ending
		}
	}
	return ending
}

// eachChunk hands on what r yields as soon as it does, until it ends or fails.
func eachChunk(r io.Reader, use func([]byte)) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := r.Read(buffer)
		if n > 0 {
			use(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

// exitCode returns what a shell would for a process that ended with err.
func exitCode(err error) int {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return exit.ExitCode()
}
