package session

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"

	"github.com/patchbay/patchbay/mcp"
)

// An EventKind says what happened. Its text is stable.
type EventKind string

// The kinds of event, with the fields that each sets beside Server.
const (
	StateChanged     EventKind = "state_changed"     // State, Err
	ToolsChanged     EventKind = "tools_changed"     // the catalogue is already up to date
	ResourcesChanged EventKind = "resources_changed" // or templates
	PromptsChanged   EventKind = "prompts_changed"
	ResourceUpdated  EventKind = "resource_updated" // URI
	Log              EventKind = "log"              // Log
	Notification     EventKind = "notification"     // Method, Params
	Problem          EventKind = "problem"          // Err
	// EventsLost stands for events that the consumer was too slow for. It
	// should read again whatever state it mirrors.
	EventsLost EventKind = "events_lost"
)

// An Event is news from a Session.
type Event struct {
	Kind   EventKind
	Server string // empty if it concerns the whole Session
	State  State
	Err    error
	URI    string
	Log    *mcp.LogMessage
	Method string
	Params json.RawMessage
}

const defaultEventBuffer = 256

// Events returns a channel of everything that happens from now on. It is
// closed when ctx ends or the Session closes. Each call gets a channel of its
// own, and nothing waits for one that is full: see [EventsLost].
//
// Logs and custom notifications of a shared server are not delivered, since
// nothing says whose they are.
func (s *Session) Events(ctx context.Context) <-chan Event {
	// One more slot than asked for, which only EventsLost may take.
	return s.events.follow(ctx, max(cmp.Or(s.opts.EventBuffer, defaultEventBuffer), 1)+1)
}

// A feed copies events to its followers. Its lock is taken last of all.
type feed struct {
	mu        sync.Mutex
	followers map[chan Event]func() bool // to the stop of its context's watch
	closed    bool
}

func (f *feed) follow(ctx context.Context, size int) <-chan Event {
	ch := make(chan Event, size)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		close(ch)
		return ch
	}
	if f.followers == nil {
		f.followers = map[chan Event]func() bool{}
	}
	f.followers[ch] = context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if _, ok := f.followers[ch]; ok {
			delete(f.followers, ch)
			close(ch)
		}
	})
	return ch
}

func (f *feed) publish(e Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ch := range f.followers {
		switch cap(ch) - len(ch) {
		case 0: // an unread EventsLost is last in line, and covers this one too
		case 1:
			ch <- Event{Kind: EventsLost}
		default:
			ch <- e
		}
	}
}

func (f *feed) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ch, stop := range f.followers {
		stop()
		close(ch)
	}
	f.followers, f.closed = nil, true
}
