package httpclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/mcp"
)

const (
	// A request that surely did not run is sent again this often at most, and
	// waits this long in all for the Retry-After of a busy server.
	maxResends   = 2
	maxRetryWait = 5 * time.Second
)

// post is one message on its way.
type post struct {
	*outbox
	id       int64
	method   string
	revision *revision.Revision
	session  string
	body     []byte
	header   http.Header
	values   [6]string
	deadline time.Time // of the caller; zero if it has none

	ctx    context.Context
	cancel context.CancelFunc
	after  <-chan struct{} // wait for this before leaving

	previous <-chan struct{} // the end of the notice before this one
	done     chan struct{}   // of a notice

	trace              httptrace.ClientTrace
	dialing, connected atomic.Bool
}

func (p *post) stateless() bool { return p.revision != nil && p.revision.Stateless }

func (p *post) source() transport.Source { return transport.Source{Request: p.id, Session: p.session} }

// Run delivers the message when its turn has come.
func (p *post) Run() {
	defer p.finish(p)
	defer func() {
		if v := recover(); v != nil {
			p.fail(fmt.Errorf("panic in an HTTP request: %s", p.secrets.quote(fmt.Sprint(v))), true)
		}
	}()
	if p.id == 0 {
		defer time.AfterFunc(noticeTime, p.cancel).Stop()
		defer context.AfterFunc(p.outbox.ctx, p.cancel)()
	}
	if p.after != nil {
		select {
		case <-p.after:
		case <-p.ctx.Done():
		}
	}
	if p.previous != nil {
		select {
		case <-p.previous:
		case <-time.After(orderWait):
		}
	}
	if p.id == 0 && p.method != mcp.NotifyInitialized {
		select {
		case p.lanes <- struct{}{}:
			defer func() { <-p.lanes }()
		case <-p.ctx.Done():
		}
	}
	if err := p.ctx.Err(); err != nil {
		p.fail(err, false)
		return
	}
	p.deliver(p)
}

// exchange sends the message and returns a 2xx response. Otherwise it reports
// the failure and returns nil.
func (p *post) exchange() *http.Response {
	send := p.brief
	if p.method == mcp.MethodListen {
		send = p.standing
	}
	p.trace.GetConn = func(string) { p.dialing.Store(true) }
	p.trace.GotConn = func(httptrace.GotConnInfo) { p.connected.Store(true) }
	ctx := httptrace.WithClientTrace(p.ctx, &p.trace)

	patience := maxRetryWait
	for resends := 0; ; resends++ {
		resp, err := p.do(ctx, send, http.MethodPost, p.target, p.header, p.body)
		if err == nil && succeeded(resp) {
			return resp
		}
		if err != nil && (!closedBeforeWrite(err) || resends == maxResends) {
			p.fail(p.unreachable(err), p.mayHaveLeft(err))
			return nil
		}
		if err == nil {
			refusal := p.refusal(resp, p.knownSecrets())
			patience -= refusal.RetryAfter
			if resends == maxResends || patience < 0 || !p.worthWaiting(refusal) || !sleep(p.ctx, refusal.RetryAfter) {
				p.refused(refusal)
				return nil
			}
		}
		p.connected.Store(false)
	}
}

// closedBeforeWrite recognises net/http's unexported report that it saw a pooled
// connection end before it had put a request on it.
func closedBeforeWrite(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if err.Error() == "http: server closed idle connection" {
			return true
		}
	}
	return false
}

// mayHaveLeft reports whether the server may have got a request that failed
// with err. With a RoundTripper that tells nothing, it may.
func (p *post) mayHaveLeft(err error) bool {
	switch {
	case withheld(err), closedBeforeWrite(err):
		return false
	case p.connected.Load():
		return true
	case p.dialing.Load():
		return false
	}
	op, ok := errors.AsType[*net.OpError](err)
	return !ok || op.Op != "dial"
}

func (p *post) worthWaiting(refusal *transport.HTTPError) bool {
	busy := refusal.Status == http.StatusTooManyRequests || refusal.Status == http.StatusServiceUnavailable
	return busy && refusal.RetryAfter > 0 && (p.deadline.IsZero() || time.Until(p.deadline) > refusal.RetryAfter)
}

func (p *post) refused(refusal *transport.HTTPError) {
	if p.session != "" && sessionExpired(refusal) {
		p.fail(fmt.Errorf("%w: %w", transport.ErrSessionExpired, refusal), false)
		return
	}
	if p.lost != nil && refusal.Status == http.StatusNotFound && sessionExpired(refusal) {
		// The stream may be dead without showing it, as after a reboot.
		err := fmt.Errorf("%w: %w", transport.ErrDisconnected, refusal)
		p.fail(err, false)
		p.lost(err)
		return
	}
	p.fail(refusal, mayHaveRun(refusal))
}

func (p *post) knownSecrets() secrets { return p.secrets.with(p.session) }

func (p *post) fail(err error, mayHaveRun bool) {
	switch {
	case p.id == 0 && p.outbox.ctx.Err() == nil:
		p.log.Warn("message not delivered", "method", p.method, "error", err)
	case p.id != 0 && p.ctx.Err() == nil:
		// Whoever cancels a request knows a better cause than its cancellation.
		p.recv.Failed(p.id, err, mayHaveRun)
	}
}
