package session

import (
	"time"

	"github.com/patchbay/patchbay/client"
)

// A State is what a server is doing. Its text is stable.
type State string

// The states of a server.
const (
	Connecting State = "connecting"  // starting, for the first time or on request
	Ready      State = "ready"       // answering
	Idle       State = "idle"        // not running; the next request starts it
	Restarting State = "restarting"  // lost, and on its way back
	Failed     State = "failed"      // has never come up
	Parked     State = "parked"      // kept crashing, and is left alone
	NeedsLogin State = "needs_login" // wants credentials that the user lacks
	Stopped    State = "stopped"     // removed or closed
)

// Status describes one server at one moment.
type Status struct {
	Name  string
	State State
	// Err is why the server is not Ready, if a failure is the reason.
	Err error
	// Stderr has the last lines that the process wrote before that failure.
	Stderr []string
	// Info is what the server said of itself when it was last reached: its
	// revision, capabilities and instructions.
	Info client.Info
	// Tools counts the server's tools, whether or not policy hides them.
	Tools int
	// Restarts counts the times that the server came back after a failure.
	Restarts int
	// StartTime is how long the last start took, until the server had listed its
	// tools or had failed. It is zero before the first has ended.
	StartTime time.Duration
	// Shared says that other Sessions use the same connection.
	Shared bool
	// Problems has the latest faults that did not end the connection, such as a
	// malformed tool or a failed listing.
	Problems []error
}

// Status describes every server, sorted as their tools are.
func (s *Session) Status() []Status {
	members := s.table.Load().members
	all := make([]Status, len(members))
	for i, m := range members {
		st := m.Status()
		all[i] = Status{
			Name: m.Name(), State: State(st.State), Err: st.Err, Stderr: st.Stderr, Info: st.Info,
			Tools: len(m.Catalog.Tools().All), Restarts: st.Restarts, StartTime: st.StartTime, Shared: m.Shared(), Problems: st.Problems,
		}
	}
	return all
}
