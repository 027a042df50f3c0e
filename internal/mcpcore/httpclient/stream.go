package httpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/patchbay/patchbay/internal/backoff"
	"github.com/patchbay/patchbay/internal/mcpcore/header"
	"github.com/patchbay/patchbay/internal/mcpcore/sse"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/internal/mcpcore/worker"
	"github.com/patchbay/patchbay/mcp"
)

const (
	minReconnect = 50 * time.Millisecond
	maxReconnect = 30 * time.Second
	// maxResumes is how many attempts in a row to resume a response may fail.
	maxResumes = 3
	// listenWait is how long the first requests of a session wait for its GET
	// stream. Servers drop what they would send there before it is open.
	listenWait = 300 * time.Millisecond
	// minSessionLife paces the renewals of a server that forgets sessions at once.
	minSessionLife = time.Second
)

var readers = sync.Pool{New: func() any { return new(sse.Reader) }}

// cursor is the place reached in a stream that may span several responses.
type cursor struct {
	lastID   string
	retry    time.Duration
	failures int // attempts in a row that brought nothing
}

// delay returns the time to wait before reconnecting.
func (at *cursor) delay() time.Duration {
	return max(at.retry, min(minReconnect<<min(at.failures, 10), maxReconnect))
}

func (at *cursor) mark(h http.Header) http.Header {
	if at.lastID != "" {
		h.Set(header.LastEventID, at.lastID)
	}
	return h
}

// pump passes the messages of one response to the receiver, and closes it. It
// returns nil once from.Request is settled, and else why the response ended.
func (c *streamable) pump(resp *http.Response, at *cursor, from transport.Source, hangUp func()) error {
	r := readers.Get().(*sse.Reader)
	r.Reset(resp.Body, c.max, at.lastID)
	defer func() {
		if validValue(r.LastID()) {
			at.lastID = r.LastID()
		}
		if r.Retry() > 0 {
			at.retry = r.Retry()
		}
		r.Reset(nil, 0, "")
		readers.Put(r)
		_ = resp.Body.Close()
	}()
	settled := false
	for {
		event, err := r.Next()
		switch {
		case err != nil && settled:
			return nil
		case err != nil:
			return c.broken(err)
		case isMessage(event) && c.recv.Receive(event.Data, true, from) && from.Request != 0 && !settled:
			settled = true
			defer time.AfterFunc(lingerTime, hangUp).Stop()
		}
	}
}

func isMessage(event sse.Event) bool { return event.Type == "" || event.Type == "message" }

// follow reads the stream that answers a request, and resumes it where the
// revision and the server allow. It never sends the request again.
func (c *streamable) follow(p *post, resp *http.Response) {
	var at cursor
	err := c.pump(resp, &at, p.source(), p.cancel)
	for err != nil {
		resumable := at.lastID != "" && !p.stateless() && errors.Is(err, transport.ErrDisconnected)
		if !resumable || at.failures >= maxResumes || !sleep(p.ctx, at.delay()) {
			p.fail(err, true)
			return
		}
		err = c.resume(p, &at)
	}
}

func (c *streamable) resume(p *post, at *cursor) error {
	at.failures++
	resp, err := c.get(p.ctx, at.mark(c.sessionHeader(p.session, p.revision))) //nolint:bodyclose // pump closes it
	if err != nil {
		if final(err) {
			at.failures = maxResumes
		}
		// The cause is kept as text only: it concerns the GET, and a 404 or a 401
		// must not be taken for a sign that the request itself did not run.
		return fmt.Errorf("%w: the server's stream ended early and could not be resumed: %s", transport.ErrDisconnected, err.Error())
	}
	before := at.lastID
	err = c.pump(resp, at, p.source(), p.cancel)
	// A server that names a delay may be polled for as long as the call lasts.
	if at.lastID != before || at.retry > 0 {
		at.failures = 0
	}
	return err
}

// final reports whether it is useless to repeat a GET that failed with err.
func final(err error) bool {
	refusal, ok := errors.AsType[*transport.HTTPError](err)
	if !ok {
		return withheld(err)
	}
	switch refusal.Status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return false
	}
	return refusal.Status < 500 || refusal.Status == http.StatusNotImplemented
}

// startListening opens the GET stream of the session that p completed, in place
// of any earlier one.
func (c *streamable) startListening(p *post) {
	ctx, cancel := context.WithCancel(c.ctx)
	c.state.Lock()
	if c.stopListen != nil {
		c.stopListen()
	}
	c.stopListen = cancel
	c.state.Unlock()

	opening, opened := context.WithTimeout(p.ctx, listenWait)
	defer opened()
	if c.workers.Go(worker.Func(func() { c.listen(ctx, p, opened) })) {
		<-opening.Done()
	}
}

// listen keeps the optional GET stream open. Its failures fail no request.
func (c *streamable) listen(ctx context.Context, p *post, opened func()) {
	defer opened()
	var at cursor
	born, worked := time.Now(), false
	c.recv.Listening(nil) // an earlier session's stream no longer matters
	for ctx.Err() == nil {
		at.failures++
		resp, err := c.get(ctx, at.mark(c.sessionHeader(p.session, p.revision))) //nolint:bodyclose // pump closes it
		opened()
		refusal, refused := errors.AsType[*transport.HTTPError](err)
		var asked time.Duration
		switch {
		case err == nil:
			worked = true
			c.recv.Listening(nil)
			before, start := at.lastID, time.Now()
			err = c.pump(resp, &at, transport.Source{Aside: true, Session: p.session}, nil)
			if at.lastID != before || time.Since(start) > time.Second {
				at.failures = 0
			}
			if _, overLimit := errors.AsType[*mcp.LimitError](err); overLimit {
				c.log.Warn("message on the GET stream dropped", "error", err)
				at.lastID = "" // resuming would bring it again
			}
		case !final(err):
			if refused {
				asked = refusal.RetryAfter
			}
		case at.lastID != "":
			at.lastID = "" // the server may only have lost its replay buffer
		case !worked:
			c.log.Debug("no GET stream", "error", err)
			return
		case refused && p.session != "" && sessionExpired(refusal):
			// An idle client would otherwise miss every notice after a redeploy.
			if sleep(ctx, minSessionLife-time.Since(born)) {
				c.recv.Failed(0, transport.ErrSessionExpired, false)
			}
			return
		}
		var retry <-chan struct{}
		if worked && resp == nil && at.failures > 1 && ctx.Err() == nil {
			retry = c.recv.Listening(err)
		}
		backoff.Sleep(ctx, max(at.delay(), asked), retry)
	}
}
