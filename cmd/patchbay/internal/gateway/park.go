package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

// An upstream that had a handshake asks while its call stays open, but a client
// without one can be asked only by ending its request. Between that request and
// the next, the call is parked.

// parking is the part of a relayed request that lets it outlive the client's.
type parking struct {
	cancel    context.CancelFunc
	questions chan *question
	ended     chan struct{} // closed once outcome is set
	outcome   outcome

	// These belong to the request that attends the call, or else to the lot.
	open *question // put to the client
	key  string
}

// detach makes the upstream request on a goroutine of its own.
func (g *Gateway) detach(r *relayed, send sender, opts []client.CallOption) {
	ctx, cancel := context.WithCancel(g.life)
	r.parking = &parking{cancel: cancel, questions: make(chan *question), ended: make(chan struct{})}
	g.spawn(func() {
		defer close(r.ended)
		defer cancel()
		r.outcome = g.send(ctx, r, send, opts)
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
func (g *Gateway) attend(ctx context.Context, req *server.Request, r *relayed) outcome {
	r.current.Store(req)
	loose := r.caller.looseQuestions(r.owner)
	for {
		if r.open != nil {
			result, err := req.Ask(r.key, r.open.request)
			if errors.Is(err, server.ErrInputRequired) {
				return outcome{err: g.park(req, r)}
			}
			r.open.answered <- answer{result, err}
			r.open = nil
			req.Forget(r.key)
		}
		select {
		case r.open = <-r.questions:
		case r.open = <-loose:
		case <-r.ended:
			return g.conclude(ctx, req, r.outcome)
		case <-ctx.Done():
			r.abandon(ctx.Err())
			return outcome{err: ctx.Err()}
		}
		r.key = rand.Text() // so that no answer which came with this request can fit
	}
}

// park ends req, and keeps its call for the next.
func (g *Gateway) park(req *server.Request, r *relayed) error {
	ticket, err := g.lot.park(r)
	if err != nil {
		r.abandon(err)
		return mcp.Errorf(mcp.CodeInternalError, "%v", err)
	}
	return round{Ticket: ticket}.leave(req)
}

// A lot holds the parked calls, each for a limited time.
type lot struct {
	limits Limits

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
	if len(l.spots) >= l.limits.Parked {
		return "", &mcp.LimitError{Limit: "calls that wait for a client's answer", Max: int64(l.limits.Parked)}
	}
	if l.spots == nil {
		l.spots = map[string]spot{}
	}
	ticket = rand.Text()
	l.spots[ticket] = spot{r, time.AfterFunc(l.limits.Input, func() {
		if r, err := l.take(ticket); err == nil {
			r.abandon(context.DeadlineExceeded)
		}
	})}
	return ticket, nil
}

// take hands a parked call over. A ticket is good once.
func (l *lot) take(ticket string) (*relayed, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, ok := l.spots[ticket]
	if !ok {
		return nil, mcp.Errorf(mcp.CodeInvalidParams,
			"the call no longer waits for this answer: it was answered before, waited over %v, or began on another replica", l.limits.Input)
	}
	s.expiry.Stop()
	delete(l.spots, ticket)
	return s.call, nil
}
