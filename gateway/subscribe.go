package gateway

import (
	"context"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/mcp"
)

// subscriptions folds the clients' subscriptions to a URI into one upstream.
type subscriptions struct {
	mu    sync.Mutex
	byURI map[string]*subscription
}

type subscription struct {
	// These two are guarded by subscriptions.mu.
	holders int // clients that have it, or are on their way in or out
	owner   string

	turn    sync.Mutex // held while the upstream is told
	clients int
}

// hold returns the entry for uri, which stays until it is released.
func (all *subscriptions) hold(uri string) *subscription {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byURI == nil {
		all.byURI = map[string]*subscription{}
	}
	if all.byURI[uri] == nil {
		all.byURI[uri] = new(subscription)
	}
	all.byURI[uri].holders++
	return all.byURI[uri]
}

func (all *subscriptions) release(uri string, holds int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byURI[uri].holders -= holds; all.byURI[uri].holders == 0 {
		delete(all.byURI, uri)
	}
}

func (d *desk) subscribe(ctx context.Context, req *request, uri string) (err error) {
	owner, err := d.locate(ctx, uri)
	if err != nil {
		return err
	}
	if has := d.status(owner).Info.Capabilities.Resources; has == nil || !has.Subscribe {
		return mcp.Errorf(mcp.CodeInvalidParams, "server %q does not report changes to %.200q", owner, uri)
	}
	all := &d.subscriptions
	s := all.hold(uri)
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.clients == 0 {
		all.mu.Lock()
		s.owner = owner
		all.mu.Unlock()
		if err := d.session.Subscribe(ctx, owner, uri); err != nil {
			all.release(uri, 1)
			return d.explain(ctx, req, outcome{err: err})
		}
	}
	s.clients++
	return nil
}

func (d *desk) unsubscribe(uri string) {
	s := d.subscriptions.hold(uri)
	defer d.subscriptions.release(uri, 2) // this hold, and that of subscribe
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.clients--; s.clients > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(d.life, upkeepTimeout)
	defer cancel()
	if err := d.session.Unsubscribe(ctx, s.owner, uri); err != nil {
		d.log.Debug("could not unsubscribe", "server", s.owner, "error", err)
	}
}

// resubscribe gives the clients' subscriptions to an upstream that has come up. One
// that a reload or a login has replaced knows nothing of them. The Session passes over
// those that it still has.
func (d *desk) resubscribe(ctx context.Context, server string) {
	for _, uri := range d.subscriptions.matching(func(owner, _ string) bool { return owner == server }) {
		s := d.subscriptions.hold(uri)
		s.turn.Lock()
		if s.clients > 0 && s.owner == server {
			if err := d.session.Subscribe(ctx, server, uri); err != nil && d.life.Err() == nil {
				d.log.Warn("could not subscribe again", "server", server, "error", err)
			}
		}
		s.turn.Unlock()
		d.subscriptions.release(uri, 1)
	}
}

func (all *subscriptions) matching(match func(owner, uri string) bool) (uris []string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for uri, s := range all.byURI {
		if match(s.owner, uri) {
			uris = append(uris, uri)
		}
	}
	return uris
}

// resourcesUpdated tells the clients of each subscription that is affected.
func (d *desk) resourcesUpdated(affected func(owner, uri string) bool) {
	for _, uri := range d.subscriptions.matching(affected) {
		d.server.ResourceUpdated(uri)
	}
}

// covers reports whether updated is the subscribed resource, or a part of it.
func covers(subscribed, updated string) bool {
	rest, ok := strings.CutPrefix(updated, subscribed)
	return ok && (rest == "" || strings.HasSuffix(subscribed, "/") || strings.ContainsAny(rest[:1], "/#?"))
}
