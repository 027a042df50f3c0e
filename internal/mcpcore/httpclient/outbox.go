package httpclient

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/header"
	"github.com/patchbay/patchbay/internal/mcpcore/person"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/internal/mcpcore/worker"
	"github.com/patchbay/patchbay/mcp"
)

const (
	// A notice is a notification or a response: a message that nobody waits for.
	noticeTime      = 30 * time.Second
	parallelNotices = 32
	pendingNotices  = 256
	// orderWait is how long a notice waits for the one before it. Order matters
	// (an old list of roots must not land after a new one), but a server may hold
	// one POST open until it has got the next.
	orderWait = 500 * time.Millisecond
	// closeTime bounds each of the courtesies of Close.
	closeTime = time.Second
)

// outbox is the sending half that both transports share: it turns each message
// into a POST on a worker, and keeps track of those in flight.
type outbox struct {
	*endpoint
	recv   transport.Receiver
	target *url.URL
	// deliver posts one message and deals with what comes back.
	deliver func(*post)
	// lost, if set, ends a connection whose session the server has forgotten.
	lost func(error)

	ctx     context.Context // ends with the connection
	cancel  context.CancelFunc
	workers worker.Pool
	lanes   chan struct{} // holds a token for each notice on the wire

	mu        sync.Mutex
	closed    bool
	stateless bool          // as the latest request was
	gate      chan struct{} // closed when the latest handshake has been delivered
	requests  map[int64]*post
	notices   int
	latest    chan struct{} // closed when the latest notice has been delivered
	eased     chan struct{} // closed when the next notice ends
}

func newOutbox(e *endpoint, recv transport.Receiver) *outbox {
	o := &outbox{
		endpoint: e, recv: recv, target: e.url,
		lanes:    make(chan struct{}, parallelNotices),
		requests: make(map[int64]*post),
	}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	return o
}

// send starts the POST of m within the given protocol session, if any.
func (o *outbox) send(ctx context.Context, m *transport.Message, session string) error {
	p := &post{
		outbox: o, id: m.ID, method: m.Method, revision: m.Revision,
		session: session, body: bytes.Clone(m.Data),
	}
	p.setHeader(m)
	p.deadline, _ = ctx.Deadline()
	ctx = context.WithoutCancel(ctx)
	if p.id != 0 && o.pool == nil { // only a client that was handed in can hold a login
		ctx = person.WithHook(ctx, func() func() { return o.recv.Pause(p.id) })
	}
	p.ctx, p.cancel = context.WithCancel(ctx)

	o.mu.Lock()
	if o.closed {
		o.mu.Unlock()
		p.cancel()
		return errClosed
	}
	if p.id == 0 {
		o.notices++
		p.previous, p.done = o.latest, make(chan struct{})
		o.latest = p.done
	} else {
		o.requests[p.id], o.stateless = p, p.stateless()
	}
	switch {
	case p.method == mcp.NotifyInitialized:
		o.gate = p.done
	case p.method != "" && p.method != mcp.MethodInitialize:
		// A response is exempt: the server may be waiting for it to go on.
		p.after = o.gate
	}
	o.mu.Unlock()

	if !o.workers.Go(p) {
		o.finish(p)
		return errClosed
	}
	return nil
}

// setHeader builds the headers of m. Their values share one array, inside p.
func (p *post) setHeader(m *transport.Message) {
	p.header = p.newHeader()
	n := 0
	set := func(name, value string) {
		if value != "" {
			p.values[n] = value
			p.header[name] = p.values[n : n+1 : n+1]
			n++
		}
	}
	set("Content-Type", jsonType)
	set("Accept", jsonType+", "+eventStream)
	set(header.SessionID, p.session)
	if m.Revision != nil && m.Revision.VersionHeader {
		set(header.ProtocolVersion, m.Revision.Version)
	}
	if p.stateless() {
		set(header.Method, header.Encode(m.Method))
		set(header.Name, header.Encode(m.Name))
	}
	if m.Method == mcp.NotifyCancelled {
		parting(p.header)
	}
	for name, values := range m.Header {
		p.header[name] = values
	}
}

func (o *outbox) finish(p *post) {
	p.cancel()
	o.mu.Lock()
	defer o.mu.Unlock()
	if p.id != 0 {
		if o.requests[p.id] == p {
			delete(o.requests, p.id)
		}
		return
	}
	close(p.done)
	o.notices--
	if o.eased != nil {
		close(o.eased)
		o.eased = nil
	}
}

// Full is set only by a backlog of notices; the caller bounds its requests.
func (o *outbox) Full() <-chan struct{} { return o.backlog(pendingNotices) }

// backlog returns nil if fewer than n notices are pending, or else a channel
// that is closed when one has ended.
func (o *outbox) backlog(n int) <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.notices < n {
		return nil
	}
	if o.eased == nil {
		o.eased = make(chan struct{})
	}
	return o.eased
}

// abandon ends the POST of a request and reports whether it was stateless.
func (o *outbox) abandon(id int64) (stateless bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p := o.requests[id]
	if p == nil {
		return o.stateless
	}
	p.cancel()
	return p.stateless()
}

// shut ends the requests, gives pending notices (often cancellations) a moment
// to leave, and then ends everything else.
func (o *outbox) shut() {
	o.mu.Lock()
	o.closed = true
	for _, p := range o.requests {
		p.cancel()
	}
	o.mu.Unlock()
	ctx, cancel := context.WithTimeout(o.ctx, closeTime)
	defer cancel()
	for eased := o.backlog(1); eased != nil && ctx.Err() == nil; eased = o.backlog(1) {
		select {
		case <-eased:
		case <-ctx.Done():
		}
	}
	o.cancel()
	o.workers.Close()
}

func succeeded(resp *http.Response) bool { return resp.StatusCode/100 == 2 }
