package servercore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// errOneWay is the error for a request to a client that made no handshake.
var errOneWay = fmt.Errorf("a server cannot send requests in this revision: %w", errors.ErrUnsupported)

// clientError is a client's error response. A handler that returns it has failed
// in its own right: the code is not one to answer another request with.
type clientError struct {
	method string
	err    *mcp.Error
}

func (e *clientError) Error() string { return "the client answered " + e.method + ": " + e.err.Error() }
func (e *clientError) Unwrap() error { return e.err }

type answer struct {
	result json.RawMessage
	err    error
}

// roundTrip sends a request through via and waits for the client's response.
func (c *Conn) roundTrip(ctx context.Context, via Sink, method string, params []byte) (json.RawMessage, error) {
	answered := make(chan answer, 1)
	c.mu.Lock()
	if c.asked == nil {
		c.asked = map[int64]chan<- answer{}
	}
	c.lastID++
	id := c.lastID
	c.asked[id] = answered
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.asked, id)
	}()

	if err := via.Send(append(codec.AppendRaw(codec.AppendRequest(nil, id, method), params), '}')); err != nil {
		return nil, err
	}
	var a answer
	select {
	case a = <-answered:
	case <-c.hungUp:
		select {
		case a = <-answered:
		default:
			return nil, ErrDisconnected
		}
	case <-ctx.Done():
		withdrawal := cancellation(strconv.AppendInt(nil, id, 10))
		if via.Send(withdrawal) != nil {
			_ = c.out.Send(withdrawal) // the request's own stream has ended, and this is a courtesy
		}
		return nil, context.Cause(ctx)
	}
	if refused, ok := errors.AsType[*mcp.Error](a.err); ok {
		return nil, &clientError{method, refused}
	}
	return a.result, a.err
}

func cancellation(id []byte) []byte {
	return codec.AppendNotification(nil, mcp.NotifyCancelled, slices.Concat([]byte(`{"requestId":`), id, []byte("}")))
}

// DropQuestions ends every wait for the client's response, for a transport that
// takes the client to have gone.
func (c *Conn) DropQuestions() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, waiter := range c.asked {
		waiter <- answer{err: ErrDisconnected}
	}
	clear(c.asked)
}

func (c *Conn) answered(m *Message) {
	if m.Error != nil {
		c.settle(m.ID, answer{err: codec.DecodeError(m.Error)})
	} else {
		c.settle(m.ID, answer{result: m.Result})
	}
}

// settle ends the wait for a response, and reports whether there was one.
func (c *Conn) settle(id []byte, a answer) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	waiter := c.asked[codec.Int(id)]
	if waiter != nil {
		delete(c.asked, codec.Int(id))
		waiter <- a
	}
	return waiter != nil
}

// Request sends a request that belongs to no call.
func (c *Conn) Request(ctx context.Context, method string, params []byte) (json.RawMessage, error) {
	if c.Revision() == nil {
		return nil, errOneWay
	}
	ctx, cancel := c.srv.inputContext(ctx)
	defer cancel()
	return c.roundTrip(ctx, c.out, method, params)
}

// Notify sends a notification that belongs to no call.
func (c *Conn) Notify(method string, params []byte) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	if c.Revision() == nil {
		return fmt.Errorf("every notification belongs to a request in this revision: %w", errors.ErrUnsupported)
	}
	return c.out.Send(codec.AppendNotification(nil, method, params))
}

// logLevel returns the least level of the messages that the client gets.
func (c *Conn) logLevel() mcp.LogLevel {
	if level := c.level.Load(); level != nil {
		return *level
	}
	return mcp.LogInfo
}

// Log sends a log message that belongs to no call, if the client wants it.
func (c *Conn) Log(m mcp.LogMessage) error {
	return c.srv.log(c.logLevel(), m, c.Notify)
}

// Log sends a log message about the call, if the client wants it.
func (c *Call) Log(m mcp.LogMessage) error { return c.srv.log(c.LogLevel(), m, c.Notify) }

func (s *Server) log(least mcp.LogLevel, m mcp.LogMessage, notify func(string, []byte) error) error {
	if m.Level.Severity() < 0 {
		return fmt.Errorf("%q is not a log level", m.Level)
	}
	if least == "" || m.Level.Severity() < least.Severity() || s.declared.Load().Logging == nil {
		return nil
	}
	params, err := codec.Marshal(m)
	if err != nil {
		return err
	}
	return notify(mcp.NotifyLog, params)
}

// errFinished is the error for a frame that would follow its request's response.
var errFinished = errors.New("the request has ended")

// Send implements Sink, for frames that belong to the call.
func (c *Call) Send(frame []byte) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.send(frame)
}

func (c *Call) send(frame []byte) error {
	if c.finished || c.ctx.Err() != nil {
		return errFinished
	}
	if limit := c.srv.cfg.Limits.MessageBytes; len(frame) > limit {
		return codec.TooLarge(limit)
	}
	return c.reply.Send(frame)
}

// Notify sends a notification that belongs to the call.
func (c *Call) Notify(method string, params []byte) error {
	return c.Send(codec.AppendNotification(nil, method, c.task.relate(params)))
}

// Request sends a request that belongs to the call.
func (c *Call) Request(ctx context.Context, method string, params []byte) (json.RawMessage, error) {
	ctx, cancel := c.srv.inputContext(ctx)
	defer cancel()
	return c.era.request(ctx, c, method, c.task.relate(params))
}

// WantsProgress reports whether the client gave a progress token.
func (c *Call) WantsProgress() bool { return c.token != nil }

// Describe sets the status message of the call's task, if there are both.
func (c *Call) Describe(message string) {
	if c.task != nil && message != "" {
		c.task.describe(message)
	}
}

// Progress tells the client how far the call has come. A report that nobody asked
// for, or that does not advance, is dropped.
func (c *Call) Progress(p mcp.Progress) {
	c.Describe(p.Message)
	if c.token == nil {
		return
	}
	p.Token = c.token
	if !c.rev.Hints {
		p.Message = ""
	}
	params, err := codec.Marshal(p)
	if err != nil { // not a finite number
		return
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	if c.progressed && p.Progress <= c.progress {
		return
	}
	c.progressed, c.progress = true, p.Progress
	_ = c.send(codec.AppendNotification(nil, mcp.NotifyProgress, c.task.relate(params))) // progress may be lost
}
