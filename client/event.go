package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// What may wait for a slow [Options].OnEvent.
const (
	maxEvents     = 4096
	maxEventBytes = 16 << 20
)

// EventKind says what an [Event] is about. Its text is stable, and the same as
// in package session.
type EventKind string

// The kinds of event. More may be added.
const (
	ToolsChanged     EventKind = "tools_changed"     // list the tools again
	ResourcesChanged EventKind = "resources_changed" // list the resources and templates again
	PromptsChanged   EventKind = "prompts_changed"   // list the prompts again
	ResourceUpdated  EventKind = "resource_updated"  // the resource at URI changed
	Log              EventKind = "log"               // the server logged Log
	Notification     EventKind = "notification"      // a notification outside the protocol: Method and Params
	Problem          EventKind = "problem"           // something was skipped or dropped, and Err says what
)

// Event is something that a server reported, or that was wrong with it.
type Event struct {
	Kind   EventKind
	URI    string
	Log    *mcp.LogMessage
	Method string
	Params json.RawMessage
	Err    error
}

// notified takes a notification from a reader.
func (c *Client) notified(method string, params []byte) {
	var e Event
	switch method {
	case mcp.NotifyToolsChanged:
		e.Kind = ToolsChanged
		c.cache.drop("", mcp.MethodListTools)
	case mcp.NotifyResourcesChanged:
		e.Kind = ResourcesChanged
		c.cache.drop("", mcp.MethodListResources, mcp.MethodListTemplates, mcp.MethodListSkills, mcp.MethodReadResource)
	case mcp.NotifyPromptsChanged:
		e.Kind = PromptsChanged
		c.cache.drop("", mcp.MethodListPrompts)
	case mcp.NotifyResourceUpdated:
		e.Kind, e.URI = ResourceUpdated, codec.Unquote(codec.Get(params, "uri"))
		c.cache.drop(e.URI, mcp.MethodReadResource)
	case mcp.NotifyLog:
		e.Kind, e.Log = Log, new(mcp.LogMessage)
		if c.opts.OnEvent == nil || codec.Unmarshal(params, e.Log) != nil {
			return
		}
	default:
		e.Kind, e.Method, e.Params = Notification, method, bytes.Clone(params)
	}
	c.events.push(e, len(method)+len(params))
}

// report tells of a problem that fails no call.
func (c *Client) report(format string, args ...any) {
	err := c.wrap(fmt.Errorf(format, args...))
	c.opts.Logger.Warn("a problem with the server", "error", err)
	c.events.push(Event{Kind: Problem, Err: err}, 0)
}

// eventQueue takes events from the readers to OnEvent, on a goroutine that exists
// only while there are some.
type eventQueue struct {
	deliver func(Event)
	logger  *slog.Logger

	mu       sync.Mutex
	conn     *clientcore.Conn // nil until Connect has succeeded
	queue    []Event
	bytes    int
	changed  []EventKind // the list changes that are in the queue
	overflow bool
	running  bool
}

func (q *eventQueue) start(conn *clientcore.Conn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.conn = conn
	q.wake()
}

func (q *eventQueue) push(e Event, size int) {
	if q.deliver == nil {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case slices.Contains(q.changed, e.Kind):
		return
	case e.Kind == ToolsChanged || e.Kind == ResourcesChanged || e.Kind == PromptsChanged:
		q.changed = append(q.changed, e.Kind)
	case q.overflow:
		return
	case len(q.queue) >= maxEvents:
		q.overflow, e = true, dropped("waiting events", maxEvents)
	case q.bytes >= maxEventBytes:
		q.overflow, e = true, dropped("waiting events in bytes", maxEventBytes)
	}
	q.queue, q.bytes = append(q.queue, e), q.bytes+size
	q.wake()
}

func dropped(limit string, most int64) Event {
	return Event{Kind: Problem, Err: fmt.Errorf("events were dropped: %w", &mcp.LimitError{Limit: limit, Max: most})}
}

func (q *eventQueue) wake() {
	if !q.running && q.conn != nil && len(q.queue) > 0 {
		q.running = true
		q.conn.Go(q.run)
	}
}

func (q *eventQueue) run() {
	for {
		q.mu.Lock()
		batch := q.queue
		q.queue, q.bytes, q.overflow, q.running = nil, 0, false, batch != nil
		q.changed = q.changed[:0]
		q.mu.Unlock()
		if batch == nil {
			return
		}
		for _, e := range batch {
			if errors.Is(q.conn.Err(), ErrClosed) {
				break
			}
			if err := q.call(e); err != nil {
				q.logger.Error("OnEvent failed", "error", err)
			}
		}
	}
}

func (q *eventQueue) call(e Event) (err error) {
	defer contain.Recover(&err)
	q.deliver(e)
	return nil
}
