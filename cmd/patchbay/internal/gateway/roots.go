package gateway

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

func (g *Gateway) listRoots(ctx context.Context, origin mcp.Origin, granted bool, ask asker) ([]mcp.Root, error) {
	u := g.upstreams[origin.Server]
	if u.roots.List != nil {
		return u.roots.List(ctx, origin)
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
func (g *Gateway) recallRoots(owner string) {
	if u := g.upstreams[owner]; u != nil && !g.opts.Solo {
		u.watchers.tell()
	}
}

// notified tells the upstreams when the only client has come, or has other roots.
func (g *Gateway) notified(_ context.Context, _ *server.Conn, method string, _ json.RawMessage) {
	if !g.opts.Solo || method != mcp.NotifyInitialized && method != mcp.NotifyRootsChanged {
		return
	}
	for _, u := range g.upstreams {
		if u.roots.List == nil {
			u.watchers.tell()
		}
	}
}

// watchers are the connections to one upstream that want to hear of new roots.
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
