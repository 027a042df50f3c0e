package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
)

// The errors to look for with errors.Is. Besides these, a call that timed out
// matches context.DeadlineExceeded and one that was canceled context.Canceled.
// With errors.As, look for *mcp.Error (the server's own), *mcp.ValidationError,
// *mcp.LimitError, [*HTTPError], [*StartError] and [*Suspended].
var (
	// ErrUnknownTool means that the server has no tool of that name.
	ErrUnknownTool = errors.New("unknown tool")
	// ErrToolFailed means that the tool ran and reported a failure.
	ErrToolFailed = errors.New("the tool failed")
	// ErrRefused means that the host, by policy or by a person's choice, did not
	// let the call go on.
	ErrRefused = clientcore.ErrRefused
	// ErrDisconnected means that the server could not be reached, or that the
	// connection broke.
	ErrDisconnected = transport.ErrDisconnected
	// ErrClosed means that the host closed the connection.
	ErrClosed = clientcore.ErrClosed
	// ErrSuspend is for a handler to return, where [mcp.Origin].Resumable is set,
	// in place of an answer. The call then ends with a [*Suspended].
	ErrSuspend = clientcore.ErrSuspend
)

// HTTPError is an HTTP response that was not the answer to its request.
type HTTPError struct {
	Status     int
	RetryAfter time.Duration // zero if the server named none
	err        error
}

func (e *HTTPError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("HTTP %d", e.Status)
	}
	return e.err.Error()
}

func (e *HTTPError) Unwrap() error { return e.err }

// StartError is why [Connect] could not reach a server or agree with it.
type StartError struct {
	Err    error
	Stderr []string // the last lines of a child process
}

func (e *StartError) Error() string {
	if errors.Is(e.Err, ErrDisconnected) {
		return e.Err.Error() // it quotes them already
	}
	return clientcore.WithStderr(e.Err, e.Stderr).Error()
}

func (e *StartError) Unwrap() error { return e.Err }

// wrap names the server in err, and gives the core's errors their public types.
func (c *Client) wrap(err error) error {
	if err == nil {
		return nil
	}
	if s, ok := errors.AsType[*clientcore.Suspended](err); ok {
		err = &Suspended{Checkpoint: newCheckpoint(s.Checkpoint)}
	}
	if h, ok := errors.AsType[*transport.HTTPError](err); ok {
		err = &HTTPError{Status: h.Status, RetryAfter: h.RetryAfter, err: err}
	}
	if _, named := errors.AsType[*serverError](err); named || c.opts.Name == "" {
		return err
	}
	return &serverError{c.opts.Name, err}
}

type serverError struct {
	name string
	err  error
}

func (e *serverError) Error() string { return fmt.Sprintf("server %q: %v", e.name, e.err) }
func (e *serverError) Unwrap() error { return e.err }

// ServerName lets a caller find out whose error it is.
func (e *serverError) ServerName() string { return e.name }
