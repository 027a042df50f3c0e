package gateway

import (
	"context"
	"sync"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
)

// A caller is one client, as far as that can be told: a connection or a protocol
// session, or else a user, or else a single call. The operator's token is not enough,
// since many may share it.
type caller struct {
	// identity carries the caller's handlers. By them the library keeps questions,
	// logs and cached results from passing to another caller.
	identity client.CallOption
	// mayPark says that the client serves questions but cannot be sent any, so
	// that a call may have to wait for it from one request to the next.
	mayPark bool
	conn    *servercore.Conn // nil if it has none

	lentRoots sync.Map // has the upstreams that asked for its roots over their connection

	mu    sync.Mutex
	loose map[string]chan *question // by upstream
}

type callerKey struct {
	conn    *servercore.Conn
	grants  grants
	canWait bool
}

func (d *desk) callerOf(req *request) *caller {
	conn := req.Conn()
	if conn == nil && d.user.ID == "" {
		return d.newCaller(req, grantsOf(req))
	}
	key := callerKey{conn: conn, canWait: req.CanWait()}
	if !key.canWait { // without a handshake, each request may claim others
		key.grants = grantsOf(req)
	}
	known, ok := d.callers.Load(key)
	if !ok {
		if known, ok = d.callers.LoadOrStore(key, d.newCaller(req, grantsOf(req))); !ok && conn != nil {
			d.spawn(func() {
				<-conn.Context().Done()
				d.callers.Delete(key)
			})
		}
	}
	return known.(*caller)
}

func (d *desk) newCaller(req *request, granted grants) *caller {
	c := &caller{conn: req.Conn(), mayPark: granted != grants{} && !req.CanWait()}
	c.identity = client.WithHandlers(d.handlers(granted, c.ask))
	return c
}

// ask puts an upstream's question to the client.
func (c *caller) ask(ctx context.Context, q *question) ([]byte, error) {
	r, _ := ctx.Value(relayKey{}).(*relayed) // nil if it could be for any of the client's calls
	if q.request.Method == mcp.MethodListRoots && !q.origin.Resumable {
		c.lentRoots.Store(q.origin.Server, true)
	}
	switch {
	case r == nil && c.mayPark:
		return q.handTo(ctx, c.looseQuestions(q.origin.Server), c.looseQuestions(anyUpstream), nil)
	case r == nil:
		return c.conn.Wait(ctx, q.request)
	case !r.request().CanWait() && q.origin.Resumable && r.owner != anyUpstream:
		return nil, client.ErrSuspend
	case !r.request().CanWait():
		return q.handTo(ctx, r.questions, nil, r.ended)
	case q.redirect != nil && !r.request().InTask() && r.owner != anyUpstream:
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
