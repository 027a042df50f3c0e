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
	// EventsLost stands for events that the consumer was too slow for, and Err
	// names the limit. It should read again whatever state it mirrors.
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

const (
	defaultEventBuffer = 256
	maxEventBytes      = 16 << 20 // of those that wait for one consumer
)

// size counts what a server can make large.
func (e *Event) size() int {
	n := len(e.URI) + len(e.Method) + len(e.Params)
	if e.Log != nil {
		n += len(e.Log.Level) + len(e.Log.Logger) + len(e.Log.Data)
		for _, members := range []map[string]json.RawMessage{e.Log.Meta, e.Log.Extra} {
			for name, value := range members {
				n += len(name) + len(value)
			}
		}
	}
	return n
}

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
	followers map[chan Event]*follower
	closed    bool
}

// A follower is what the feed knows of one channel.
type follower struct {
	stop  func() bool // ends the watch on its context
	sizes []int       // of the events that were unread when the last one was sent
	bytes int         // their sum
	lost  bool        // the last one was EventsLost
}

// send puts e on ch or, if too much waits there, EventsLost.
func (f *follower) send(ch chan Event, e Event) {
	waiting := len(ch)
	for len(f.sizes) > waiting {
		f.sizes, f.bytes = f.sizes[1:], f.bytes-f.sizes[0]
	}
	var over *mcp.LimitError
	if most := cap(ch) - 1; waiting >= most {
		over = &mcp.LimitError{Limit: "events that a consumer may fall behind", Max: int64(most)}
	} else if f.bytes >= maxEventBytes && e.size() > 0 {
		over = &mcp.LimitError{Limit: "bytes of events that a consumer may fall behind", Max: maxEventBytes}
	}
	switch {
	case over != nil && f.lost && waiting > 0:
		return // an unread EventsLost is last in line, and covers this one too
	case over != nil:
		e = Event{Kind: EventsLost, Err: over}
	}
	ch <- e
	f.sizes, f.bytes, f.lost = append(f.sizes, e.size()), f.bytes+e.size(), over != nil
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
		f.followers = map[chan Event]*follower{}
	}
	stop := context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if _, ok := f.followers[ch]; ok {
			delete(f.followers, ch)
			close(ch)
		}
	})
	f.followers[ch] = &follower{stop: stop}
	return ch
}

func (f *feed) publish(e Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ch, follower := range f.followers {
		follower.send(ch, e)
	}
}

func (f *feed) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ch, follower := range f.followers {
		follower.stop()
		close(ch)
	}
	f.followers, f.closed = nil, true
}
