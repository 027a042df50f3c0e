package upstream

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/client"
)

// maxProblems is how many of a server's latest problems its status keeps.
const maxProblems = 16

// StateChanged is the one kind of event that a client does not have.
const StateChanged client.EventKind = "state_changed"

// An Event is news of a server.
type Event struct {
	client.Event
	State State // for StateChanged
}

// An audience is the members of a server, and what each wants to hear.
type audience struct {
	cfg *Config

	mu       sync.Mutex
	members  map[*Member]uris
	watchers map[string]int // how many members have subscribed to each URI
	problems []error
}

// uris are one member's subscriptions.
type uris map[string]bool

// cover reports whether uri or something that it is part of is among them, since a
// server may report the part that changed.
func (u uris) cover(uri string) bool {
	for !u[uri] {
		i := strings.LastIndexAny(uri, "/#?")
		if i < 0 || u[uri[:i+1]] {
			return i >= 0
		}
		uri = uri[:i]
	}
	return true
}

func (a *audience) add(m *Member) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.members[m] = nil
}

// remove returns the URIs that only m had subscribed to.
func (a *audience) remove(m *Member) (orphans []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for uri := range a.members[m] {
		if a.unwatchLocked(m, uri) {
			orphans = append(orphans, uri)
		}
	}
	delete(a.members, m)
	return orphans
}

// watch reports whether m is the first to subscribe to uri.
func (a *audience) watch(m *Member, uri string) (first bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	own, present := a.members[m]
	switch {
	case !present:
		return false, fmt.Errorf("server %q: %w", a.cfg.Client.Name, client.ErrClosed)
	case own[uri]:
		return false, nil
	case own == nil:
		a.members[m] = uris{}
	}
	a.members[m][uri] = true
	a.watchers[uri]++
	return a.watchers[uri] == 1, nil
}

// unwatch reports whether m was the last to be subscribed to uri.
func (a *audience) unwatch(m *Member, uri string) (last bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.unwatchLocked(m, uri)
}

func (a *audience) unwatchLocked(m *Member, uri string) (last bool) {
	if !a.members[m][uri] {
		return false
	}
	delete(a.members[m], uri)
	if a.watchers[uri]--; a.watchers[uri] > 0 {
		return false
	}
	delete(a.watchers, uri)
	return true
}

func (a *audience) watched(uri string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.watchers[uri] > 0
}

func (a *audience) subscriptions() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Sorted(maps.Keys(a.watchers))
}

func (a *audience) publish(e Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for m, subscribed := range a.members {
		if e.Kind != client.ResourceUpdated || !a.cfg.Shared || subscribed.cover(e.URI) {
			m.notify(e)
		}
	}
}

// reconnected announces what may have changed while the server was away.
func (a *audience) reconnected(was, is *client.Info) {
	if is.Instructions != was.Instructions {
		a.publish(Event{Event: client.Event{Kind: client.ToolsChanged}})
	}
	if is.Capabilities.Resources != nil || was.Capabilities.Resources != nil {
		a.publish(Event{Event: client.Event{Kind: client.ResourcesChanged}})
	}
	if is.Capabilities.Prompts != nil || was.Capabilities.Prompts != nil {
		a.publish(Event{Event: client.Event{Kind: client.PromptsChanged}})
	}
}

// problem reports a fault that does not end the connection, unless err is nil.
func (a *audience) problem(err error) {
	if err == nil {
		return
	}
	a.cfg.Client.Logger.Warn("server problem", "server", a.cfg.Client.Name, "error", err)
	err = a.cfg.discreet(err)
	a.mu.Lock()
	known := slices.ContainsFunc(a.problems, func(known error) bool { return known.Error() == err.Error() })
	if !known {
		a.problems = append(a.problems[max(0, len(a.problems)-maxProblems+1):], err)
	}
	a.mu.Unlock()
	if !known {
		a.publish(Event{Event: client.Event{Kind: client.Problem, Err: err}})
	}
}

func (a *audience) latestProblems() []error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.problems)
}
