package servercore

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// A mailbox keeps notifications for a stream that may be slow. A frame that is
// waiting already is not added again, so what the stream subscribed to bounds it.
type mailbox struct {
	ready chan struct{}

	mu      sync.Mutex
	frames  []string
	waiting map[string]bool
}

func (m *mailbox) Send(frame []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiting[string(frame)] {
		return nil
	}
	if m.waiting == nil {
		m.waiting = map[string]bool{}
	}
	text := string(frame)
	m.frames, m.waiting[text] = append(m.frames, text), true
	select {
	case m.ready <- struct{}{}:
	default:
	}
	return nil
}

// deliver sends what is waiting.
func (m *mailbox) deliver(to Sink) error {
	m.mu.Lock()
	frames := m.frames
	m.frames, m.waiting = nil, nil
	m.mu.Unlock()
	for _, frame := range frames {
		if err := to.Send([]byte(frame)); err != nil {
			return err
		}
	}
	return nil
}

// listen serves subscriptions/listen until the client or the server ends it.
func listen(c *Call) error {
	var asked mcp.SubscriptionFilter
	if filter := codec.Get(c.params, "notifications"); !codec.IsObject(filter) || codec.Unmarshal(filter, &asked) != nil {
		return invalidParams("%s needs a filter in notifications", c.method)
	}
	box := &mailbox{ready: make(chan struct{}, 1)}
	w := &watcher{sink: box, tag: slices.Concat([]byte(`"_meta":{"`+mcp.MetaSubscriptionID+`":`), c.id, []byte("}"))}
	defer c.srv.unwatch(w)
	agreed, err := agree(c, w, &asked)
	if err != nil {
		return err
	}
	params, err := codec.Marshal(mcp.ListenParams{Notifications: agreed})
	if err != nil {
		return err
	}
	// The watcher starts before the client hears of it, so that no change falls
	// between the two. Its mailbox keeps the acknowledgement first.
	c.srv.watchers.add(w)
	c.listening = true
	for _, id := range agreed.TaskIDs {
		if t := c.findTask(id); t != nil {
			t.replay(w)
		}
	}
	for err = c.Send(w.frame(mcp.NotifyAcknowledged, params)); err == nil; err = box.deliver(c) {
		select {
		case <-box.ready:
			continue
		case <-c.srv.draining:
		case <-c.conn.hungUp:
		case <-c.ctx.Done():
			if !isClosed(c.srv.draining) {
				return context.Cause(c.ctx)
			}
		}
		c.resultMeta = mcp.Meta{mcp.MetaSubscriptionID: c.id}
		return nil
	}
	return err
}

// agree sets w up with the part of a filter that the server will honour.
func agree(c *Call, w *watcher, asked *mcp.SubscriptionFilter) (agreed mcp.SubscriptionFilter, err error) {
	s := c.srv
	if len(asked.TaskIDs) > 0 && !c.acceptsTasks() {
		return agreed, errNeedsTasks()
	}
	if limit := s.cfg.Limits.Subscriptions; len(asked.ResourceSubscriptions)+len(asked.TaskIDs) > limit {
		return agreed, invalidParams("%v", &mcp.LimitError{Limit: "resource subscriptions", Max: int64(limit)})
	}
	grant := func(wanted bool, list lists) bool {
		if wanted {
			w.lists |= list & s.announced()
		}
		return w.lists&list != 0
	}
	agreed.ToolsListChanged = grant(asked.ToolsListChanged, toolList)
	agreed.ResourcesListChanged = grant(asked.ResourcesListChanged, resourceList)
	agreed.PromptsListChanged = grant(asked.PromptsListChanged, promptList)
	if caps := s.declared.Load().Resources; caps != nil && caps.Subscribe {
		for _, uri := range slices.Compact(slices.Sorted(slices.Values(asked.ResourceSubscriptions))) {
			// One refused URI must not cost the client the rest of its stream.
			if err := s.subscribe(c, w, uri); err == nil {
				agreed.ResourceSubscriptions = append(agreed.ResourceSubscriptions, uri)
			} else if !errors.Is(err, context.Canceled) {
				s.cfg.Logger.Debug("refused a subscription", "error", err)
			}
		}
	}
	for _, id := range asked.TaskIDs {
		if c.findTask(id) != nil {
			agreed.TaskIDs = append(agreed.TaskIDs, id)
		}
	}
	w.tasks = agreed.TaskIDs
	return agreed, nil
}
