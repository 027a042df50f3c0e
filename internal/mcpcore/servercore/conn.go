package servercore

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/worker"
	"github.com/patchbay/patchbay/mcp"
)

// ErrDisconnected is the cause of what ends because the client has gone.
var ErrDisconnected = errors.New("the client has disconnected")

// A Sink takes frames for the client. It keeps no frame after it returns.
type Sink interface{ Send(frame []byte) error }

// A Reply takes the frames that belong to one request.
type Reply interface {
	Sink
	// Finish is called once and last, with the response, or with nil if the
	// client is owed none.
	Finish(frame []byte, status Status)
}

// Status classifies a response, for transports that have a status of their own.
type Status int

// The statuses. All but Served mean that the request did not run.
const (
	Served    Status = iota // a result, or an error of the method's own
	Malformed               // wrong in its envelope, _meta, headers or capabilities
	NoMethod
	Busy
)

// Principal is whom a request's credentials name. The zero value is nobody.
type Principal struct {
	ID    string // who owns sessions, tasks and sealed state
	User  string // if set, who gets only a share of a transport's limits
	Value any    // the public form
}

// Conn is a stream connection or a protocol session.
type Conn struct {
	srv    *Server
	id     string
	out    Sink // for frames that belong to no request; it never blocks
	ctx    context.Context
	base   context.Context // ctx without its end, which is cheaper to derive from
	cancel context.CancelCauseFunc
	pool   worker.Pool

	greeting atomic.Pointer[greeting] // nil before a handshake
	watching atomic.Pointer[watcher]  // nil until the handshake is complete
	load     atomic.Int32             // len(calls), for those without the lock
	level    atomic.Pointer[mcp.LogLevel]
	released chan struct{} // closed when the connection's handlers and hooks have returned
	hungUp   chan struct{} // closed when nothing more can come from the client

	mu      sync.Mutex
	calls   map[callKey]*Call
	asked   map[int64]chan<- answer
	lastID  int64
	notices []notice // for the user's hook; the first is being delivered

	callBytes, noticeBytes int // of the params of calls, and of notices
}

// greeting is what a handshake has settled.
type greeting struct {
	rev        *revision.Revision
	info, caps []byte
}

// callKey is a request's id. A number is kept as one where that is exact, which
// saves an allocation.
type callKey struct {
	number int64
	text   string
}

func keyOf(id []byte) callKey {
	if codec.IsString(id) {
		return callKey{-1, codec.Unquote(id)}
	}
	if n := codec.Int(id); n > 0 {
		return callKey{number: n}
	}
	return callKey{text: string(id)}
}

// Open starts a connection that lasts until Close. Handlers see the values of ctx.
func (s *Server) Open(ctx context.Context, out Sink) (*Conn, error) {
	if s.err != nil {
		return nil, s.err
	}
	c := &Conn{
		srv: s, id: rand.Text(), out: out, base: context.WithoutCancel(ctx),
		calls: map[callKey]*Call{}, hungUp: make(chan struct{}), released: make(chan struct{}),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if isClosed(s.draining) {
		return nil, ErrClosed
	}
	c.ctx, c.cancel = context.WithCancelCause(c.base)
	s.conns[c] = struct{}{}
	return c, nil
}

// ID returns a random name for the connection. It is not the secret that an HTTP
// client holds.
func (c *Conn) ID() string { return c.id }

// Context ends with the connection.
func (c *Conn) Context() context.Context { return c.ctx }

// Revision returns what the handshake agreed on, or nil if there was none.
func (c *Conn) Revision() *revision.Revision {
	if g := c.greeting.Load(); g != nil {
		return g.rev
	}
	return nil
}

// hangUp notes that nothing more will come from the client.
func (c *Conn) hangUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !isClosed(c.hungUp) {
		close(c.hungUp)
	}
}

// Close ends the connection and cancels its calls, without waiting for them.
func (c *Conn) Close(cause error) {
	c.cancel(cause)
	c.hangUp()
	c.cancelCalls(cause)
	c.srv.mu.Lock()
	_, open := c.srv.conns[c]
	delete(c.srv.conns, c)
	c.srv.mu.Unlock()
	if !open {
		return
	}
	c.srv.active.Add(1)
	go func() {
		defer close(c.released)
		defer c.srv.leave()
		c.pool.Close()
		if w := c.watching.Load(); w != nil {
			c.srv.unwatch(w)
		}
	}()
}

func (c *Conn) cancelCalls(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.calls {
		call.cancel(cause)
	}
}

// Message is what a transport has received.
type Message struct {
	codec.Envelope // its bytes are kept, and must not be reused
	Principal      Principal
	Values         context.Context // if set, handlers see its values in place of the connection's
}

// Receive takes one message and never blocks. A request is answered through
// reply, on another goroutine if a user's code is to run.
func (c *Conn) Receive(m *Message, reply Reply) {
	switch {
	case m.Method == nil:
		c.answered(m)
	case m.ID == nil:
		c.noticed(m)
	default:
		base := c.base
		if m.Values != nil {
			base = context.WithoutCancel(m.Values)
		}
		call := c.newCall(base, m, reply)
		if err := call.admit(keyOf(m.ID), nil); err != nil {
			call.finish(err)
		} else if call.inline {
			call.Run()
		} else if !c.pool.Go(call) {
			call.finish(&refusal{Busy, ErrDisconnected})
		}
	}
}

// ServeAlone answers a request of the stateless era that belongs to no
// connection, on the caller's goroutine. The request is canceled when ctx ends.
// Check, which runs once the request is taken apart, may refuse it.
func (s *Server) ServeAlone(ctx context.Context, m *Message, reply Reply, check func(*Call) error) {
	call := s.shared.newCall(ctx, m, reply)
	if err := call.admit(callKey{}, check); err != nil {
		call.finish(err)
		return
	}
	call.Run()
}

// HeldBytes is how much of its clients' messages one queue of the server may hold:
// two of the largest size, and no less than the default allows.
func (s *Server) HeldBytes() int {
	return 2 * min(max(s.cfg.Limits.MessageBytes, codec.DefaultMaxBytes), math.MaxInt/4)
}

// enter registers a call, so that it can be canceled and waited for.
func (c *Conn) enter(call *Call, key callKey) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch limit := c.srv.cfg.Limits.InFlight; {
	case c.callBytes+len(call.params) > c.srv.HeldBytes():
		return &refusal{Busy, &mcp.LimitError{Limit: "requests in flight in bytes", Max: int64(c.srv.HeldBytes())}}
	case c == c.srv.shared: // ids are those of many clients, and the transport sets the limit
		c.lastID++
		key = callKey{number: c.lastID}
	case c.ctx.Err() != nil:
		return &refusal{Busy, context.Cause(c.ctx)}
	case c.calls[key] != nil:
		return &refusal{Malformed, mcp.Errorf(mcp.CodeInvalidRequest, "a request with this id is still in flight")}
	case len(c.calls) >= limit:
		return &refusal{Busy, &mcp.LimitError{Limit: "requests in flight on one connection", Max: int64(limit)}}
	}
	c.srv.active.Add(1)
	c.load.Add(1)
	c.calls[key], call.key, call.entered = call, key, true
	call.size = len(call.params)
	c.callBytes += call.size
	return nil
}

func (c *Conn) forget(call *Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.calls, call.key)
	c.callBytes -= call.size
	c.load.Add(-1)
}

// withdrawn is the cause of a call's end when the client has canceled it.
type withdrawn struct{ reason string }

func (w *withdrawn) Error() string {
	if w.reason == "" {
		return "the client canceled the request"
	}
	return "the client canceled the request: " + w.reason
}

func (w *withdrawn) Unwrap() error { return context.Canceled }

type notice struct {
	method string
	params []byte
}

func (c *Conn) noticed(m *Message) {
	switch string(m.Method) {
	case mcp.NotifyInitialized:
		c.startWatching()
	case mcp.NotifyCancelled:
		if id := codec.Get(m.Params, "requestId"); id != nil {
			c.mu.Lock()
			call := c.calls[keyOf(id)]
			c.mu.Unlock()
			if call != nil {
				call.cancel(&withdrawn{codec.Unquote(codec.Get(m.Params, "reason"))})
			}
		}
		return
	}
	if c.srv.cfg.OnNotification == nil {
		return
	}
	c.mu.Lock()
	var over *mcp.LimitError
	waiting, size := len(c.notices), len(m.Method)+len(m.Params)
	switch {
	case waiting >= c.srv.cfg.Limits.InFlight:
		over = &mcp.LimitError{Limit: "notifications waiting for their hook", Max: int64(waiting)}
	case c.noticeBytes+size > c.srv.HeldBytes():
		over = &mcp.LimitError{Limit: "notifications waiting for their hook in bytes", Max: int64(c.srv.HeldBytes())}
	default:
		c.notices, c.noticeBytes = append(c.notices, notice{string(m.Method), m.Params}), c.noticeBytes+size
	}
	c.mu.Unlock()
	if over != nil {
		c.srv.cfg.Logger.Warn("dropped a notification", "error", over)
	} else if waiting == 0 {
		c.pool.Go(worker.Func(c.deliverNotices))
	}
}

func (c *Conn) deliverNotices() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.notices) > 0 {
		next := c.notices[0]
		c.mu.Unlock()
		c.srv.Notice(c.ctx, c, next.method, next.params)
		c.mu.Lock()
		c.notices[0] = notice{}
		c.notices, c.noticeBytes = c.notices[1:], c.noticeBytes-len(next.method)-len(next.params)
	}
	c.notices = nil
}

// Notice gives a notification to the user's hook. Conn may be nil.
func (s *Server) Notice(ctx context.Context, conn *Conn, method string, params []byte) {
	if s.cfg.OnNotification != nil {
		_ = s.Guard(method, func() error { // a panic is logged, and nobody waits for an answer
			s.cfg.OnNotification(ctx, conn, method, params)
			return nil
		})
	}
}
