package gateway

import (
	"context"
	"sync"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// A caller is one client, as far as that can be told: a connection or a protocol
// session, or else a single call. A token is not enough, since many may share it.
type caller struct {
	// identity carries the caller's handlers. By them the library keeps questions,
	// logs and cached results from passing to another caller.
	identity client.CallOption
	// mayPark says that the client serves questions but cannot be sent any, so
	// that a call may have to wait for it from one request to the next.
	mayPark bool
	conn    *server.Conn // nil for a single call

	lentRoots sync.Map // has the upstreams that asked for its roots over their connection

	mu    sync.Mutex
	loose map[string]chan *question // by upstream
}

type callerKey struct {
	conn    string
	grants  grants
	canWait bool
}

func (g *Gateway) callerOf(req *server.Request) *caller {
	conn := req.Conn()
	if conn == nil {
		return g.newCaller(req, grantsOf(req.Capabilities()))
	}
	key := callerKey{conn: conn.ID(), canWait: req.CanWait()}
	if !key.canWait { // without a handshake, each request may claim others
		key.grants = grantsOf(req.Capabilities())
	}
	known, ok := g.callers.Load(key)
	if !ok {
		if known, ok = g.callers.LoadOrStore(key, g.newCaller(req, grantsOf(req.Capabilities()))); !ok {
			g.spawn(func() {
				<-conn.Done()
				g.callers.Delete(key)
			})
		}
	}
	return known.(*caller)
}

func (g *Gateway) newCaller(req *server.Request, granted grants) *caller {
	c := &caller{conn: req.Conn(), mayPark: granted != grants{} && !req.CanWait()}
	c.identity = client.WithHandlers(g.handlers(granted, c.ask))
	return c
}

// ask puts an upstream's question to the client.
func (c *caller) ask(ctx context.Context, q *question) ([]byte, error) {
	r, _ := ctx.Value(relayKey{}).(*relayed) // nil if it could be for any of the client's calls
	if q.request.Method == mcp.MethodListRoots && !q.origin.Resumable {
		c.lentRoots.Store(q.origin.Server, true)
	}
	switch {
	case c.mayPark && q.origin.Resumable:
		return nil, client.ErrSuspend
	case c.mayPark && r != nil:
		return q.handTo(ctx, r.questions, r.ended)
	case c.mayPark:
		return q.handTo(ctx, c.looseQuestions(q.origin.Server), nil)
	case r == nil:
		return c.conn.Wait(ctx, q.request)
	case q.redirect != nil:
		return nil, q.redirect
	}
	return r.request().Wait(ctx, q.request)
}

// looseQuestions carries the questions that an upstream asks while it has several
// of the client's calls. Any of those may take one to the client.
func (c *caller) looseQuestions(owner string) chan *question {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loose == nil {
		c.loose = map[string]chan *question{}
	}
	if c.loose[owner] == nil {
		c.loose[owner] = make(chan *question)
	}
	return c.loose[owner]
}
