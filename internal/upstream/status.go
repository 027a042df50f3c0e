package upstream

import (
	"fmt"
	"time"

	"github.com/patchbay/patchbay/client"
)

// A State is session.State, where each is explained.
type State string

// The states of a server.
const (
	Connecting State = "connecting"
	Ready      State = "ready"
	Idle       State = "idle"
	Restarting State = "restarting"
	Failed     State = "failed"
	Parked     State = "parked"
	NeedsLogin State = "needs_login"
	Stopped    State = "stopped"
)

// Status is the part of session.Status that a Server knows.
type Status struct {
	State     State
	Err       error
	Stderr    []string
	Info      client.Info
	Restarts  int
	StartTime time.Duration
	Problems  []error
}

// down returns why a server in this status cannot be asked, or nil if it can.
func (s Status) down(server string) error {
	switch s.State {
	case Ready, Idle:
		return nil
	case Stopped:
		return fmt.Errorf("server %q: %w", server, client.ErrClosed)
	default:
		return &DownError{server: server, state: s.State, cause: s.Err}
	}
}

// A DownError says that a request was never sent because its server is down. It
// matches [client.ErrDisconnected].
type DownError struct {
	server string
	state  State
	cause  error // nil while it is connecting
}

func (e *DownError) Error() string {
	text := fmt.Sprintf("server %q is unavailable (%s)", e.server, e.state)
	if e.cause != nil {
		text += ": " + e.cause.Error()
	}
	return text
}

// ServerName returns the name of the server that is down.
func (e *DownError) ServerName() string { return e.server }

// Is makes the error match [client.ErrDisconnected].
func (e *DownError) Is(target error) bool { return target == client.ErrDisconnected }

func (e *DownError) Unwrap() error { return e.cause }
