package gateway

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/roots"
)

// fixedRoots returns the operator's roots for an upstream, which no client can
// replace. Their List is nil if there are none.
func (c *commons) fixedRoots(server string) roots.Handler {
	switch def := named(c.host.Options().Servers, server); {
	case def.Name == "": // a reload has removed it, and it is finishing its calls
		return new(roots.Set).Handler()
	case def.Handlers.Roots.List != nil:
		return def.Handlers.Roots
	}
	return c.host.Options().Handlers.Roots
}

func (c *commons) hasFixedRoots() bool {
	return c.host.Options().Handlers.Roots.List != nil ||
		slices.ContainsFunc(c.host.Options().Servers, func(s host.Server) bool { return s.Handlers.Roots.List != nil })
}

// watchRoots returns the Watch for the upstreams that have no roots of their own.
func (c *commons) watchRoots(only *solo) func(changed func()) (stop func()) {
	switch fixed := c.host.Options().Handlers.Roots; {
	case fixed.List != nil:
		return fixed.Watch
	case only != nil:
		return only.watchers.add
	}
	return func(func()) func() { return func() {} } // recallRoots tells one upstream at a time
}

func (c *commons) listRoots(ctx context.Context, origin mcp.Origin, granted bool, ask asker) ([]mcp.Root, error) {
	if fixed := c.fixedRoots(origin.Server); fixed.List != nil {
		return fixed.List(ctx, origin)
	}
	if !granted {
		return nil, nil
	}
	result, err := put[mcp.ListRootsResult](ctx, ask, newQuestion(origin, mcp.MethodListRoots), struct{}{})
	if unserved(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return result.Roots, nil
}

// recallRoots tells an upstream that the roots of the client whose call has ended
// no longer hold. It may have kept them, for the next client to see.
func (d *desk) recallRoots(c *caller, owner string) {
	if _, lent := c.lentRoots.LoadAndDelete(owner); !lent || d.solo != nil {
		return
	}
	ctx, cancel := context.WithTimeout(d.life, upkeepTimeout)
	defer cancel()
	if c, err := d.session.Client(ctx, owner); err == nil {
		_ = c.Notify(ctx, mcp.NotifyRootsChanged, nil) // a connection that is lost has forgotten them
	}
}

// watchers are the connections to upstreams that want to hear of new roots.
type watchers struct {
	mu  sync.Mutex
	all map[*func()]struct{}
}

func (w *watchers) add(changed func()) (stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.all == nil {
		w.all = map[*func()]struct{}{}
	}
	w.all[&changed] = struct{}{}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.all, &changed)
	}
}

func (w *watchers) tell() {
	w.mu.Lock()
	all := slices.Collect(maps.Keys(w.all))
	w.mu.Unlock()
	for _, changed := range all {
		(*changed)()
	}
}
