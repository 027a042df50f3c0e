package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/internal/quota"
	"github.com/patchbay/patchbay/mcp"
)

// An upstream that had a handshake asks while its call stays open, but a client
// without one can be asked only by ending its request. Between that request and
// the next, the call is parked. Likewise a call that its upstream makes a task
// goes on after the client's request has been answered.

// parking is the part of a relayed request that lets it outlive the client's.
type parking struct {
	cancel    context.CancelFunc
	canceled  <-chan struct{}
	questions chan *question
	ended     chan struct{} // closed once outcome is set
	outcome   outcome
	tasked    chan struct{} // says that the upstream has made the call a task
	adopted   chan struct{} // closed once the client has been told, if it can be

	logging sync.Mutex
	untold  []mcp.LogMessage // that came between two requests

	// These belong to the request that attends the call, or else to the lot.
	open *question // put to the client
	key  string
}

// detach makes the upstream request on a goroutine of its own.
func (d *desk) detach(r *relayed, send sender, opts []client.CallOption) {
	ctx, cancel := context.WithCancel(d.life)
	r.parking = &parking{
		cancel: cancel, canceled: ctx.Done(), questions: make(chan *question), ended: make(chan struct{}),
		tasked: make(chan struct{}, 1), adopted: make(chan struct{}),
	}
	held := d.lease.share()
	d.spawn(func() {
		if held {
			defer d.lease.release()
		}
		defer close(r.ended)
		defer cancel()
		r.outcome = d.send(ctx, r, send, opts)
	})
}

// abandon cancels the call, and fails its open question with err.
func (p *parking) abandon(err error) {
	p.cancel()
	if p.open != nil {
		p.open.answered <- answer{err: err}
	}
}

// attend stays with a detached call until it ends, or has a question for the client.
func (d *desk) attend(ctx context.Context, req *request, r *relayed) outcome {
	r.takeUp(req)
	loose := r.caller.looseQuestions(r.owner)
	for {
		if r.open != nil {
			result, err := r.put(ctx, req)
			if errors.Is(err, servercore.ErrInputRequired) {
				return outcome{err: d.park(req, r)}
			}
			r.open.answered <- answer{result, err}
			r.open = nil
		}
		select {
		case r.open = <-r.questions:
		case r.open = <-loose:
		case <-r.tasked:
			if req.CanDefer() {
				return d.deferTo(req, r)
			}
			close(r.adopted)
		case <-r.ended:
			return d.conclude(ctx, req, r, r.outcome)
		case <-ctx.Done():
			r.abandon(ctx.Err())
			return outcome{err: ctx.Err()}
		}
		r.key = rand.Text() // so that no answer which came with this request can fit
	}
}

// keptLogs bounds the log messages that a parked call keeps, and keptLogBytes each.
const keptLogs, keptLogBytes = 16, 16 << 10

// log tells the client, or keeps the message for its next request.
func (r *relayed) log(m mcp.LogMessage) {
	if r.parking == nil {
		_ = r.request().Log(m) // the client has gone
		return
	}
	r.logging.Lock()
	defer r.logging.Unlock()
	if r.request().Log(m) != nil && len(r.untold) < keptLogs && len(m.Data) <= keptLogBytes {
		r.untold = append(r.untold, m)
	}
}

// takeUp makes req the call's way to its client.
func (r *relayed) takeUp(req *request) {
	r.logging.Lock()
	defer r.logging.Unlock()
	r.current.Store(req)
	for _, m := range r.untold {
		_ = req.Log(m) // the client has gone
	}
	r.untold = nil
}

// put asks the open question.
func (p *parking) put(ctx context.Context, req *request) ([]byte, error) {
	if req.CanWait() {
		return req.Wait(ctx, p.open.request)
	}
	defer req.Forget(p.key)
	return req.Ask(p.key, p.open.request)
}

// park ends req, and keeps its call for the next.
func (d *desk) park(req *request, r *relayed) error {
	ticket, err := d.lot.park(r)
	if err != nil {
		r.abandon(err)
		return mcp.Errorf(mcp.CodeInternalError, "%v", err)
	}
	return round{Ticket: ticket}.leave(req)
}

// A lot holds the parked calls, each for a limited time.
type lot struct {
	room *quota.Quota
	user string
	life time.Duration

	mu    sync.Mutex
	spots map[string]spot
}

type spot struct {
	call   *relayed
	expiry *time.Timer
}

func (l *lot) park(r *relayed) (ticket string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.room.Take(l.user, 1); err != nil {
		return "", err
	}
	if l.spots == nil {
		l.spots = map[string]spot{}
	}
	ticket = rand.Text()
	l.spots[ticket] = spot{r, time.AfterFunc(l.life, func() { l.drop(ticket, context.DeadlineExceeded) })}
	return ticket, nil
}

// take hands a parked call over. A ticket is good once.
func (l *lot) take(ticket string) (*relayed, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, ok := l.spots[ticket]
	if !ok {
		return nil, mcp.Errorf(mcp.CodeInvalidParams,
			"the call no longer waits for this answer: it was answered before, waited over %v, or began on another replica", l.life)
	}
	s.expiry.Stop()
	delete(l.spots, ticket)
	l.room.Give(l.user, 1)
	return s.call, nil
}

func (l *lot) drop(ticket string, cause error) {
	if r, err := l.take(ticket); err == nil {
		r.abandon(cause)
	}
}

func (l *lot) clear() {
	l.mu.Lock()
	tickets := slices.Collect(maps.Keys(l.spots))
	l.mu.Unlock()
	for _, ticket := range tickets {
		l.drop(ticket, servercore.ErrClosed)
	}
}
