package clientcore

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/mcp"
)

var (
	errWithdrawn = errors.New("the server withdrew its request")
	errAbandoned = errors.New("the call that led to this request has ended")
)

// A questionID names a server's request. Each protocol session numbers its own anew.
type questionID struct{ session, id string }

// question is a request from a server of the handshake era.
type question struct {
	cancel    context.CancelCauseFunc
	suspects  int  // the calls in flight that may have led to it
	abandoned bool // one that may have was given up
}

// mayAsk reports whether the server might ask for input during this call.
func (k *call) mayAsk() bool {
	switch k.Method {
	case mcp.MethodInitialize, mcp.MethodDiscover, mcp.MethodPing, mcp.MethodListen, mcp.MethodSetLogLevel,
		mcp.MethodListTools, mcp.MethodListResources, mcp.MethodListTemplates, mcp.MethodListPrompts,
		mcp.MethodSubscribe, mcp.MethodUnsubscribe, mcp.MethodComplete:
		return false
	}
	return true
}

// mayOwn reports whether a message about a task that no call follows, or about
// none, could be for this call. The task may be one that another user detached.
func (k *call) mayOwn(task string) bool {
	return task == "" || k.taskID == "" && (k.AsTask || k.Name == task)
}

// attribute finds whose a message from the server is, and the calls that may
// have led to it. The Responder is nil if it could be any of several users'. It
// needs Conn.mu.
func (c *Conn) attribute(params []byte, via int64) (Responder, []*call) {
	task := codec.Unquote(codec.Get(params, "_meta", mcp.MetaRelatedTask, "taskId"))
	k := c.tasks[task]
	if k == nil {
		k = c.calls[via]
	}
	if k != nil {
		return k.Responder, []*call{k}
	}
	// The wire does not tell. It is still certain enough if every call that the
	// server may be working on, wanted or not, is the same user's.
	maps.DeleteFunc(c.strays, func(_ Responder, until time.Time) bool { return time.Now().After(until) })
	owners := slices.Collect(maps.Keys(c.strays))
	var calls []*call
	for id, k := range c.calls {
		if id == k.token && k.id != 0 && k.mayAsk() && via == 0 && k.mayOwn(task) {
			calls, owners = append(calls, k), append(owners, k.Responder)
		}
	}
	switch {
	case calls == nil:
		return c.cfg.Responder, nil
	case len(slices.Compact(owners)) > 1:
		return nil, nil
	}
	return owners[0], calls
}

// withdrawQuestions notes that the host gave up a call that the server may still
// be working on. It needs Conn.mu.
func (k *call) withdrawQuestions() {
	for _, q := range k.questions {
		q.abandoned = true
	}
	c, now := k.conn, time.Now()
	linger := min(c.cfg.Limits.Idle, forever)
	if k.era.revision().Stateless {
		linger = benefit // it cannot ask, but its log may cross with the cancellation
	}
	maps.DeleteFunc(c.strays, func(_ Responder, until time.Time) bool { return now.After(until) })
	c.strays[k.Responder] = now.Add(linger)
}

// forgetQuestions withdraws the questions of a protocol session that is gone.
func (c *Conn) forgetQuestions() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, q := range c.questions {
		q.cancel(errWithdrawn)
	}
	clear(c.questions)
}

// leaveQuestions withdraws each question that no call waits on any more, if it
// may have been for one that was given up. It needs Conn.mu.
func (k *call) leaveQuestions() {
	for _, q := range k.questions {
		if q.suspects--; q.suspects == 0 && q.abandoned {
			q.cancel(errAbandoned)
		}
	}
}

func (c *Conn) receiveRequest(env *codec.Envelope, from transport.Source, replies *batch) {
	rev := c.Revision()
	id, ask := bytes.Clone(env.ID), Question{Method: string(env.Method), Params: bytes.Clone(env.Params), Revision: rev}
	key := questionID{from.Session, string(id)}
	c.mu.Lock()
	if rev.Stateless || c.questions[key] != nil {
		c.mu.Unlock()
		c.cfg.Logger.Warn("ignored a request that the server may not send now", "method", ask.Method)
		return
	}
	if err := c.admit(len(ask.Params)); err != nil {
		c.mu.Unlock()
		c.refuse(id, from.Session, err)
		return
	}
	responder, calls := c.attribute(ask.Params, from.Request)
	base := context.Background()
	ask.Origin.Server = c.cfg.Name
	if len(calls) == 1 && calls[0].mayAsk() {
		base, ask.Origin = context.WithoutCancel(calls[0].ctx), calls[0].origin(false)
	}
	ctx, cancel := context.WithCancelCause(base)
	q := &question{cancel: cancel}
	c.questions[key] = q
	var resumes []func()
	if ask.Method == mcp.MethodElicit || ask.Method == mcp.MethodCreateMessage {
		for _, k := range calls {
			q.suspects++
			k.questions = append(k.questions, q)
			resumes = append(resumes, k.hold())
		}
	} else {
		if ask.Method != mcp.MethodPing {
			for _, k := range calls {
				resumes = append(resumes, k.lendSlot())
			}
		}
		calls = nil // their clocks run on, and the question does not end with them
	}
	c.mu.Unlock()

	replies.expect()
	c.Go(func() {
		defer context.AfterFunc(c.life, func() { cancel(c.Err()) })()
		reply := c.reply(ctx, id, responder, &ask)
		for _, resume := range resumes {
			resume()
		}
		if replies != nil {
			replies.add(reply)
		} else {
			c.respond(reply, from.Session)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		cancel(nil)
		c.asked -= len(ask.Params)
		if c.questions[key] == q {
			delete(c.questions, key)
		}
		for _, k := range calls {
			k.questions = slices.DeleteFunc(k.questions, func(other *question) bool { return other == q })
		}
	})
}

// admit counts a question of that size, unless too much is open. It needs Conn.mu.
func (c *Conn) admit(size int) error {
	// Calls that wait for a person hold no slot, so there can be more than InFlight.
	switch limits, most := &c.cfg.Limits, max(c.cfg.Limits.InFlight, DefaultInFlight); {
	case len(c.questions) >= most:
		return &mcp.LimitError{Limit: "a server's open requests", Max: int64(most)}
	case c.asked+size > limits.MessageBytes:
		return &mcp.LimitError{Limit: "a server's open requests in bytes", Max: int64(limits.MessageBytes)}
	}
	c.asked += size
	return nil
}

// refuse tells the server why its request is not served, if that needs no wait:
// a flood must not pile up refusals.
func (c *Conn) refuse(id []byte, session string, why error) {
	c.cfg.Logger.Warn("refused a request", "error", why)
	select {
	case <-c.dialed:
		if c.wire != nil && c.wire.Full() == nil {
			refusal := codec.AppendError(nil, id, mcp.Errorf(mcp.CodeInternalError, "%v", why))
			_ = c.wire.Send(c.life, &transport.Message{Data: refusal, Session: session, Revision: c.Revision()}) // it is logged already
		}
	default:
	}
}

// reply returns the response to a question, or nil if it needs none.
func (c *Conn) reply(ctx context.Context, id []byte, responder Responder, ask *Question) []byte {
	limit := c.cfg.Limits.Person
	ctx, cancel := context.WithTimeoutCause(ctx, limit, &TimeoutError{"waiting for a person", limit})
	defer cancel()
	result, err := c.answer(ctx, responder, ask)
	switch {
	case errors.Is(context.Cause(ctx), errWithdrawn):
		return nil
	case ctx.Err() != nil && ask.Method == mcp.MethodElicit:
		result, err = Object("action", string(mcp.ElicitCancel)), nil
	}
	if err == nil {
		return append(codec.AppendRaw(codec.AppendResponse(nil, id), relate(result, ask.Params)), '}')
	}
	e, ok := errors.AsType[*mcp.Error](err)
	if !ok {
		// The host's own errors may tell of things that are not the server's to know.
		c.cfg.Logger.Warn("could not answer the server", "method", ask.Method, "error", err)
		e = mcp.Errorf(mcp.CodeInternalError, "the host could not answer %s", ask.Method)
	}
	return codec.AppendError(nil, id, e)
}

// relate makes a result name the task that its request named, if any.
func relate(result, params []byte) []byte {
	task := codec.Get(params, "_meta", mcp.MetaRelatedTask)
	var members mcp.Fields
	if !codec.IsObject(task) || codec.Unmarshal(result, &members) != nil {
		return result
	}
	meta := codec.DecodeMeta(members["_meta"])
	meta[mcp.MetaRelatedTask] = task
	// Encoding cannot fail: all of it was valid JSON.
	members["_meta"], _ = codec.Marshal(meta)
	result, _ = codec.Marshal(members)
	return result
}

// respond sends a response, if there is one, as soon as there is room.
func (c *Conn) respond(data []byte, session string) {
	if data == nil || !c.awaitDial() || c.awaitRoom(c.life) != nil {
		return
	}
	if err := c.wire.Send(c.life, &transport.Message{Data: data, Session: session, Revision: c.Revision()}); err != nil {
		c.cfg.Logger.Debug("could not send a response", "error", err)
	}
}

// receiveCancel handles a server that withdraws its own request or, where it has
// none, ends one of the client's subscriptions.
func (c *Conn) receiveCancel(id []byte, session string) {
	c.mu.Lock()
	q, k := c.questions[questionID{session, string(id)}], c.calls[codec.Int(id)]
	listening := k != nil && k.Method == mcp.MethodListen
	c.mu.Unlock()
	if q != nil {
		q.cancel(errWithdrawn)
	} else if listening {
		c.settle(codec.Int(id), nil, nil, true)
	}
}

// batch gathers the responses to a batch of requests.
type batch struct {
	conn    *Conn
	session string

	mu   sync.Mutex
	open int // responses still to come, and one for the reader
	data []byte
}

func (b *batch) expect() {
	if b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.open++
	}
}

func (b *batch) add(response []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if response != nil {
		b.data = append(append(b.data, ','), response...)
	}
	if b.open--; b.open == 0 && b.data != nil {
		b.data[0] = '['
		b.conn.Go(func() { b.conn.respond(append(b.data, ']'), b.session) })
	}
}
