// Package transport is the seam between the client core and what carries its
// messages: a stream of lines, or one of the HTTP transports.
package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
)

// Message is one outgoing JSON-RPC message, with what HTTP mirrors in headers.
type Message struct {
	Data     []byte             // without a newline; valid only until Send returns
	ID       int64              // of a request; zero if nobody waits for an answer
	Method   string             // empty for a response
	Session  string             // of a response: that of its request's Source
	Name     string             // for Mcp-Name, not yet encoded; empty if the method has none
	Header   http.Header        // further headers, ready to send; may be nil
	Revision *revision.Revision // nil for initialize, which opens a new protocol session
}

// Conn carries the client's messages to one server. It is safe for concurrent use.
type Conn interface {
	// Send hands m over and returns without waiting for the peer. An error means
	// that m never left. Of ctx only the values are used, and they may be used
	// until the request ends; Abandon is what ends it early.
	//
	// For a request the Receiver later gets its response or a call of Failed or
	// Closed. A notification or response that cannot be delivered is only logged.
	// The messages that follow notifications/initialized must not overtake it.
	Send(ctx context.Context, m *Message) error

	// Full returns nil if there is room to send, or else a channel that is closed
	// when it is worth asking again. Send itself never refuses for lack of room.
	Full() <-chan struct{}

	// Abandon says that nobody waits for request id any more, and frees what it
	// holds. It reports whether that has by itself told the server to stop, as
	// closing a stream does from 2026-07-28; if not, the caller sends a notice.
	Abandon(id int64) (told bool)

	// Close ends the connection and returns when all that it started has ended.
	// It is never called from a Receiver's method.
	Close() error
}

// A Source says how an incoming message came. It is zero where one stream carries all.
type Source struct {
	Request int64  // the one whose response carried it, or zero
	Aside   bool   // it came on a stream that carries no answers
	Session string // the protocol session; each numbers the server's requests anew
}

// Receiver takes what a Conn reads. Its methods do not block, and may be called
// from several goroutines.
type Receiver interface {
	// Receive takes one message or batch, not yet checked. If owned is false, data
	// is valid only until Receive returns. It reports whether from.Request is now
	// settled, so that its stream needs no resuming; an error without an id settles
	// it too.
	Receive(data []byte, owned bool, from Source) (settled bool)

	// Failed says that request id will get no response. It is harmless for a
	// request that is already settled. With id zero it says that the stream of
	// the server's notices ended in a way that suggests ErrSessionExpired.
	Failed(id int64, err error, mayHaveRun bool)

	// Listening says why the stream of the server's notices, which once worked,
	// cannot be opened again, or with nil that it no longer fails. The channel is
	// closed if it is worth trying again early.
	Listening(err error) (retry <-chan struct{})

	// Pause stops the clocks of request id while a person acts.
	Pause(id int64) (resume func())

	// Closed says that the connection ended by itself, for good.
	Closed(err error)
}

var (
	// ErrDisconnected is wrapped by every error that means that the server could
	// not be reached, or that the connection or a response stream broke.
	ErrDisconnected = errors.New("disconnected")

	// ErrSessionExpired is wrapped when the server no longer knows the protocol
	// session that a request named. The request did not run. Later requests keep
	// naming that session, and failing so, until an initialize has succeeded.
	ErrSessionExpired = errors.New("the server no longer knows this protocol session")
)

// TurnedAway reports whether an error shows that its request did
// not run. Most codes show nothing if the error has the request's id: a handler
// that has acted may pass on what it got from another, such as "method not found"
// from a host that does not sample. A server that knows better says so in the
// error's data, as Patchbay's gateway does.
func TurnedAway(e *mcp.Error, hasID bool) bool {
	if string(codec.Get(e.Data, "mayHaveRun")) == "false" {
		return true
	}
	switch e.Code {
	case mcp.CodeHeaderMismatch, mcp.CodeUnsupportedProtocol:
		return true
	case mcp.CodeParseError, mcp.CodeInvalidRequest, mcp.CodeMethodNotFound:
		return !hasID
	}
	return false
}

// HTTPError is an HTTP response that was not the answer to its request. If the
// body was a JSON-RPC error, Err is that *mcp.Error.
type HTTPError struct {
	Status     int
	RetryAfter time.Duration // zero if the server named none
	Err        error         // what the body said, if anything
	ID         int64         // the request that a JSON-RPC error names, or zero
}

func (e *HTTPError) Error() string {
	text := fmt.Sprintf("HTTP %d %s", e.Status, http.StatusText(e.Status))
	if e.RetryAfter > 0 {
		text += fmt.Sprintf(" (retry after %s)", e.RetryAfter)
	}
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

func (e *HTTPError) Unwrap() error { return e.Err }
