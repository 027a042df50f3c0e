package servercore

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// lists is a set of listings.
type lists uint8

const (
	toolList lists = 1 << iota
	resourceList
	promptList
	allLists = toolList | resourceList | promptList
)

// settleTime is how long changes are gathered into one notification.
const settleTime = 20 * time.Millisecond

// A watcher is told of changes. It is a connection that had a handshake, or one
// subscriptions/listen request.
type watcher struct {
	sink Sink   // it never blocks
	tag  []byte // the member of the params that names the subscription, if any

	// Guarded by watchers.mu.
	lists, stale lists
	uris         map[string]struct{}
	tasks        []string
}

// frame returns a notification for w. Params is an object, or nil.
func (w *watcher) frame(method string, params []byte) []byte {
	if w.tag != nil {
		params = append(codec.AppendMembers(append([]byte{'{'}, w.tag...), params), '}')
	}
	return codec.AppendNotification(nil, method, params)
}

func (w *watcher) tell(method string, params []byte) {
	_ = w.sink.Send(w.frame(method, params)) // a client that has gone needs no news
}

type watchers struct {
	mu    sync.Mutex
	all   map[*watcher]struct{}
	timer *time.Timer // runs while a watcher has stale lists
}

func (ws *watchers) add(w *watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.all == nil {
		ws.all = map[*watcher]struct{}{}
	}
	ws.all[w] = struct{}{}
}

// tell sends a notification to each watcher that wants it.
func (ws *watchers) tell(method string, params []byte, wants func(*watcher) bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for w := range ws.all {
		if wants(w) {
			w.tell(method, params)
		}
	}
}

func (ws *watchers) stop() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.timer != nil {
		ws.timer.Stop()
		ws.timer = nil
	}
}

// announced returns the listings whose changes the server declares that it tells.
func (s *Server) announced() (set lists) {
	caps := s.declared.Load()
	if caps.Tools != nil && caps.Tools.ListChanged {
		set |= toolList
	}
	if caps.Resources != nil && caps.Resources.ListChanged {
		set |= resourceList
	}
	if caps.Prompts != nil && caps.Prompts.ListChanged {
		set |= promptList
	}
	return set
}

// changed schedules word of a change to a listing if there was one, and returns
// whether there was.
func (s *Server) changed(list lists, happened bool) bool {
	if !happened {
		return false
	}
	list &= s.announced()
	ws := &s.watchers
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for w := range ws.all {
		if w.stale |= w.lists & list; w.stale != 0 && ws.timer == nil {
			ws.timer = time.AfterFunc(settleTime, ws.flush)
		}
	}
	return true
}

func (ws *watchers) flush() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.timer = nil
	for w := range ws.all {
		for i, method := range [...]string{mcp.NotifyToolsChanged, mcp.NotifyResourcesChanged, mcp.NotifyPromptsChanged} {
			if w.stale&(1<<i) != 0 {
				w.tell(method, nil)
			}
		}
		w.stale = 0
	}
}

// ResourceUpdated tells the subscribers of uri that it has changed.
func (s *Server) ResourceUpdated(uri string) {
	s.watchers.tell(mcp.NotifyResourceUpdated, append(codec.AppendString([]byte(`{"uri":`), uri), '}'), func(w *watcher) bool {
		_, ok := w.uris[uri]
		return ok
	})
}

// subscribe has w told of updates to uri, if the server agrees.
func (s *Server) subscribe(c *Call, w *watcher, uri string) error {
	if uri == "" {
		return invalidParams("a subscription needs a uri")
	}
	if s.cfg.Subscribe != nil {
		if err := s.cfg.Subscribe(c.ctx, c, uri); err != nil {
			return orNotFound(err, uri)
		}
	} else if read, _, _ := s.resolve(uri); read == nil {
		return notFound(uri)
	}
	added, err := s.watchers.follow(w, uri, s.cfg.Limits.Subscriptions)
	if !added {
		s.released(uri) // the hooks are always called in pairs
	}
	return err
}

func (ws *watchers) follow(w *watcher, uri string, limit int) (added bool, err error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if _, ok := w.uris[uri]; ok {
		return false, nil
	}
	if len(w.uris) >= limit {
		return false, &mcp.LimitError{Limit: "resource subscriptions", Max: int64(limit)}
	}
	if w.uris == nil {
		w.uris = map[string]struct{}{}
	}
	w.uris[uri] = struct{}{}
	return true, nil
}

func (s *Server) unsubscribe(w *watcher, uri string) {
	s.watchers.mu.Lock()
	_, had := w.uris[uri]
	delete(w.uris, uri)
	s.watchers.mu.Unlock()
	if had {
		s.released(uri)
	}
}

// unwatch removes w and ends its subscriptions.
func (s *Server) unwatch(w *watcher) {
	s.watchers.mu.Lock()
	delete(s.watchers.all, w)
	uris := slices.Sorted(maps.Keys(w.uris))
	s.watchers.mu.Unlock()
	for _, uri := range uris {
		s.unsubscribe(w, uri)
	}
}

func (s *Server) released(uri string) {
	if s.cfg.Unsubscribe != nil {
		_ = s.Guard(mcp.MethodUnsubscribe, func() error { // a panic is logged, and the subscription is over anyway
			s.cfg.Unsubscribe(uri)
			return nil
		})
	}
}
