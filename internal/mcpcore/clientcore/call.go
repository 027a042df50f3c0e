package clientcore

import (
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/mcp"
)

const (
	keepSize  = 2 << 10 // the largest buffer that a spare call keeps
	keepCalls = 24      // how many spare calls a connection keeps
)

// call is a [Request] under way. The goroutine that began it drives it; readers
// and questions reach it through Conn.calls, under Conn.mu.
type call struct {
	Request
	conn  *Conn
	ctx   context.Context
	era   era
	wake  chan struct{}
	timer *time.Timer

	message    transport.Message
	rounds     int
	mayHaveRun bool

	// The rest is guarded by Conn.mu.
	countdown
	limited bool // it is under way, and its requests need slots
	hasSlot bool
	lent    int   // callbacks that it has freed its slot for
	token   int64 // the id of its first request, which is also its progress token
	id      int64 // of its latest request
	settled bool  // that request has its result or error
	ran     bool  // that request may have run
	result  []byte
	err     error

	notes        []note
	roundsMark   float64 // the highest progress in this round
	shownMark    float64 // the highest progress passed on
	taskID       string
	news         chan struct{} // says that the task has news
	acknowledged func(filter []byte)
	questions    []*question
	held         bool // something may still point at it, so it is not reused
	gone         bool // the server has been told to stop
}

// note is progress or a log message on its way to the call's callback.
type note struct {
	progress *mcp.Progress
	log      *mcp.LogMessage
	bytes    int // of this note and those that wait before it
}

func (c *Conn) begin(ctx context.Context, e era, req *Request) *call {
	var k *call
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := len(c.spare); n > 0 {
		k, c.spare[n-1], c.spare = c.spare[n-1], nil, c.spare[:n-1]
	} else {
		k = &call{conn: c, wake: make(chan struct{}, 1), timer: time.NewTimer(forever)}
	}
	k.Request, k.ctx, k.settled, k.shownMark = *req, ctx, true, math.Inf(-1)
	if k.Responder == nil {
		k.Responder = c.cfg.Responder
	}
	k.era = e
	k.limited, k.hasSlot, req.reserved = req.reserved, req.reserved, false
	k.start(req.Clock, &c.cfg.Limits)
	c.lastID++
	k.token = c.lastID
	c.calls[k.token] = k
	return k
}

// open gives the call the id for its next request. The first one is its token.
func (k *call) open(own bool) error {
	c := k.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return c.Err()
	}
	if k.id == 0 {
		k.id = k.token
	} else {
		if k.id != k.token {
			delete(c.calls, k.id)
		}
		c.lastID++
		k.id = c.lastID
		c.calls[k.id] = k
		k.touch()
	}
	k.settled, k.ran, k.result, k.err = false, false, nil, nil
	if own {
		k.roundsMark = math.Inf(-1)
	}
	return nil
}

// settle gives request id its result or error, if it is still waiting for one.
func (c *Conn) settle(id int64, result []byte, err error, ran bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, refused := err.(*mcp.Error); refused || result != nil { //nolint:errorlint // wrapped, it may be a proxy's
		c.heard++
	}
	if k := c.calls[id]; k != nil && k.id == id && !k.settled {
		k.settled, k.result, k.err, k.ran = true, result, err, ran
		k.giveSlot()
		k.signal()
	}
}

func (k *call) signal() { nudge(k.wake) }

// nudge leaves a signal in ch, unless one is there already.
func nudge(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// await waits for event or, if that is nil, until the latest request is settled.
// Meanwhile it runs the call's callbacks and watches its clocks and context.
func (k *call) await(event <-chan struct{}) error {
	c := k.conn
	for {
		c.mu.Lock()
		// Both are read at one instant: an answer may come just before the end.
		notes, settled, ended := k.notes, k.settled && event == nil, c.life.Err() != nil
		k.notes = nil
		var left time.Duration
		var expired error
		if !settled {
			left, expired = k.left()
		}
		c.mu.Unlock()

		if err := k.deliver(notes); err != nil {
			return err
		}
		switch {
		case settled:
			return nil
		case ended:
			return c.Err()
		case expired != nil:
			return expired
		case notes != nil && k.ctx.Err() == nil:
			continue // the callbacks took time
		}
		k.timer.Reset(left)
		select {
		case <-k.wake:
		case <-k.timer.C:
		case <-event:
			return nil
		case <-k.ctx.Done():
			return ContextError(k.ctx)
		}
	}
}

func (k *call) deliver(notes []note) (err error) {
	if notes == nil {
		return nil
	}
	defer contain.Recover(&err)
	for _, n := range notes {
		if n.progress != nil {
			k.OnProgress(*n.progress)
		} else {
			k.OnLog(*n.log)
		}
	}
	return nil
}

// giveUp tells the server to stop a call that ended with err, if it may still be
// working on it. It never waits for the server.
func (k *call) giveUp(err error) {
	c := k.conn
	_, suspended := errors.AsType[*Suspended](err)
	c.mu.Lock()
	if suspended || errors.Is(err, ErrDetached) {
		k.forgetTask()
	}
	id, open, task := k.id, !k.settled, k.taskID != ""
	var notice *transport.Message
	if c.life.Err() == nil {
		notice = k.farewell(reason(err))
	}
	// A request that ended without the server's word may still be running there.
	if _, answered := errors.AsType[*mcp.Error](err); k.mayAsk() && k.mayHaveRun && !answered {
		k.withdrawQuestions()
	}
	c.mu.Unlock()

	told := open && c.wire.Abandon(id)
	if notice != nil && (task || !told) {
		_ = c.wire.Send(context.WithoutCancel(k.ctx), notice) // the call has its error already
	}
}

// farewell returns the message that stops the call on the server, or nil if none
// is needed. It needs Conn.mu.
func (k *call) farewell(why string) *transport.Message {
	gone := k.gone
	k.gone = true
	switch {
	case gone:
		return nil
	case k.taskID != "":
		// Nobody waits for the answer to this request, so the transport is to treat
		// it as a notice, which a closing connection still delivers.
		k.conn.lastID++
		stop := call{conn: k.conn, era: k.era, id: k.conn.lastID, Request: Request{Responder: k.Responder}}
		stop.encode(taskTrip(mcp.MethodCancelTask, k.taskID))
		stop.message.ID = 0
		return &stop.message
	case k.settled || k.Method == mcp.MethodInitialize || k.Method == mcp.MethodDiscover:
		return nil
	}
	params := strconv.AppendInt([]byte(`{"requestId":`), k.id, 10)
	params = append(codec.AppendString(append(params, `,"reason":`...), why), '}')
	return notification(k.era, mcp.NotifyCancelled, params)
}

// Cancellation is the cause of a context that the host ended with a reason. The
// reason is the only text of an error that is shown to the server.
type Cancellation struct{ Reason string }

func (e *Cancellation) Error() string {
	if e.Reason == "" {
		return "canceled"
	}
	return "canceled: " + e.Reason
}

func (e *Cancellation) Unwrap() error { return context.Canceled }

func reason(err error) string {
	if e, ok := errors.AsType[*Cancellation](err); ok && e.Reason != "" {
		return e.Reason
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "timed out"
	}
	return "canceled"
}

// finish takes the call off the connection, and returns how much of its time is gone.
func (k *call) finish() (spent time.Duration) {
	c := k.conn
	k.timer.Stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.calls, k.token)
	if k.id != k.token {
		delete(c.calls, k.id)
	}
	spent, k.limited = k.spent(), false
	k.giveSlot()
	k.forgetTask()
	k.leaveQuestions()
	if k.held || len(c.spare) == keepCalls {
		return spent
	}
	buf := k.message.Data
	if cap(buf) > keepSize {
		buf = nil
	}
	*k = call{conn: c, wake: k.wake, timer: k.timer, message: transport.Message{Data: buf}}
	c.spare = append(c.spare, k)
	return spent
}
