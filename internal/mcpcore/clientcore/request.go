package clientcore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/transport"
	"github.com/patchbay/patchbay/mcp"
)

// Request is one thing to ask of the server, however many round trips it takes.
type Request struct {
	Method string
	Name   string // the tool, prompt or URI that it is about
	Params []byte // an object without _meta; for tools/call, only the arguments
	Meta   mcp.Meta
	Header http.Header

	Clock
	Responder Responder // nil for the connection's

	// These three run on the goroutine that called Do.
	OnProgress func(mcp.Progress)
	OnLog      func(mcp.LogMessage)
	OnTask     func(*mcp.Task) // when the call becomes a task, and after each poll

	LogLevel mcp.LogLevel
	AsTask   bool // ask for a task, where that is up to the client
	NoTasks  bool // do not declare the extension, where it is up to the server
	Resume   *Checkpoint

	reserved bool // it has a slot
	urgent   bool // it needs none
}

// ResumesTask reports whether r follows a task that has begun already. It then may
// have run, whatever becomes of r.
func (r *Request) ResumesTask() bool { return r.Resume != nil && r.Resume.TaskID != "" }

// Reply is what came of a [Request].
type Reply struct {
	Result     []byte // valid JSON that the caller owns
	MayHaveRun bool   // also set beside an error
	Direct     bool   // it took no input, so it may be cached
}

// Do sends req and waits for its final result. Each of its requests waits for a
// slot, unless [Conn.Reserve] has got the first one, and keeps it until answered.
func (c *Conn) Do(ctx context.Context, req *Request) (Reply, error) {
	if total := cmp.Or(req.Total, c.cfg.Limits.Call); req.Spent >= total {
		c.Unreserve(req)
		return Reply{}, &TimeoutError{"a call in all", total}
	}
	if !req.reserved && !req.urgent {
		if err := c.Reserve(ctx, req); err != nil {
			return Reply{}, err
		}
	}
	agreed := c.agreed.Load()
	k := c.begin(ctx, agreed.era, req)
	c.underWay.Add(1)
	defer func() {
		req.Spent = k.finish()
		c.underWay.Add(-1)
	}()
	result, err := k.run(agreed)
	if err != nil {
		k.giveUp(err)
	}
	return Reply{Result: result, MayHaveRun: k.mayHaveRun, Direct: k.rounds == 0 && req.Resume == nil}, err
}

// tell makes a request whose result says nothing. It needs no slot, so that a ping
// shows how the server is, and not how long the queue is.
func (c *Conn) tell(ctx context.Context, method string, params []byte) error {
	if ctx.Value(renewing{}) != nil {
		_, err := c.once(ctx, c.agreed.Load().era, &Request{Method: method, Params: params})
		return err
	}
	_, err := c.Do(ctx, &Request{Method: method, Params: params, urgent: true})
	return err
}

// once makes a single round trip of the core's own, outside the limit on calls.
func (c *Conn) once(ctx context.Context, e era, req *Request) ([]byte, error) {
	k := c.begin(ctx, e, req)
	defer k.finish()
	result, err := k.exchange(k.first())
	if err != nil {
		k.giveUp(err)
		_, status := errors.AsType[*transport.HTTPError](err)
		if _, answered := errors.AsType[*mcp.Error](err); !answered && !status && !k.mayHaveRun {
			err = &Unreachable{err}
		}
	}
	return result, err
}

// Notify sends a notification. Params may be nil.
func (c *Conn) Notify(ctx context.Context, method string, params []byte) error {
	if err := c.awaitRoom(ctx); err != nil {
		return err
	}
	return c.wire.Send(ctx, notification(c.agreed.Load().era, method, params))
}

// awaitRoom waits until the transport can take another message.
func (c *Conn) awaitRoom(ctx context.Context) error {
	for full := c.wire.Full(); full != nil && c.Err() == nil; full = c.wire.Full() {
		select {
		case <-full:
		case <-ctx.Done():
			return ContextError(ctx)
		case <-c.life.Done():
		}
	}
	return c.Err()
}

func notification(e era, method string, params []byte) *transport.Message {
	return &transport.Message{Data: codec.AppendNotification(nil, method, params), Method: method, Revision: e.revision()}
}

// ContextError returns an error that matches both how and why ctx ended.
func ContextError(ctx context.Context) error {
	cause := context.Cause(ctx)
	if errors.Is(cause, ctx.Err()) {
		return cause
	}
	return fmt.Errorf("%w: %w", ctx.Err(), cause)
}

// trip is one request on the wire.
type trip struct {
	method, name string
	params       []byte // as in Request
	more         []byte // an object of further params, or nil
	own          bool   // it is the call's own request, and not a poll of its task
}

func (k *call) first() trip {
	return trip{method: k.Method, name: k.Name, params: k.Params, own: true}
}

// run takes the call to its end. If the server has forgotten what was agreed,
// the request did not run, so it is sent again under a new agreement.
func (k *call) run(agreed *agreement) ([]byte, error) {
	result, err := k.era.complete(k)
	if err == nil || k.mayHaveRun || !outdated(err) {
		return result, err
	}
	r := k.conn.renew(agreed)
	if err := k.await(r.done); err != nil {
		return nil, err
	}
	if r.err != nil {
		return nil, r.err
	}
	k.conn.mu.Lock()
	k.era = k.conn.agreed.Load().era
	k.conn.mu.Unlock()
	return k.era.complete(k)
}

func outdated(err error) bool {
	return errors.Is(err, transport.ErrSessionExpired) || hasCode(err, mcp.CodeUnsupportedProtocol)
}

func hasCode(err error, code int) bool {
	e, ok := errors.AsType[*mcp.Error](err)
	return ok && e.Code == code
}

// exchange makes one round trip.
func (k *call) exchange(t trip) ([]byte, error) {
	c := k.conn
	if err := k.takeSlot(); err != nil {
		return nil, err
	}
	for full := c.wire.Full(); full != nil; full = c.wire.Full() {
		if err := k.await(full); err != nil {
			return nil, err
		}
	}
	if k.ctx.Err() != nil {
		return nil, ContextError(k.ctx)
	}
	if err := k.open(t.own); err != nil {
		return nil, err
	}
	k.encode(t)
	err := c.checkSize(k.message.Data)
	if err == nil {
		err = c.wire.Send(k.ctx, &k.message)
	}
	if err != nil {
		c.settle(k.message.ID, nil, err, false)
	}
	err = k.await(nil)

	c.mu.Lock()
	defer c.mu.Unlock()
	k.mayHaveRun = k.mayHaveRun || !k.settled || k.ran
	if err != nil {
		return nil, err
	}
	return k.result, k.err
}

func (c *Conn) checkSize(data []byte) error {
	if len(data) > c.cfg.Limits.MessageBytes {
		return codec.TooLarge(c.cfg.Limits.MessageBytes)
	}
	return nil
}

// envelopeSize is room for all of an ordinary request but its params.
const envelopeSize = 448

// encode fills in the message for t.
func (k *call) encode(t trip) {
	b := k.message.Data[:0]
	if need := len(t.params) + len(t.more) + envelopeSize; need > cap(b) {
		b = make([]byte, 0, need+len(t.params)/64)
	}
	b = append(codec.AppendRequest(b, k.id, t.method), '{')
	if t.method == mcp.MethodCallTool {
		b = codec.AppendString(append(b, `"name":`...), t.name)
		b = codec.AppendRaw(append(b, `,"arguments":`...), t.params)
	} else {
		b = codec.AppendMembers(b, t.params)
	}
	b = codec.AppendMembers(b, t.more)

	bare := len(b)
	b = append(codec.AppendComma(b), `"_meta":{`...)
	empty := len(b)
	b = k.era.appendMeta(b, k)
	if t.own && (k.OnProgress != nil || k.mayAsk()) {
		// Progress is asked for even if nobody shows it: it keeps the call alive.
		b = strconv.AppendInt(append(codec.AppendComma(b), `"progressToken":`...), k.token, 10)
	}
	for key, value := range k.Meta {
		if !ownsMeta(key) {
			b = codec.AppendRaw(append(codec.AppendString(codec.AppendComma(b), key), ':'), value)
		}
	}
	if len(b) == empty {
		b = append(b[:bare], "}}"...)
	} else {
		b = append(b, "}}}"...)
	}

	k.message = transport.Message{Data: b, ID: k.id, Method: t.method, Name: t.name}
	if t.method != mcp.MethodInitialize {
		k.message.Revision = k.era.revision()
	}
	if t.own {
		k.message.Header = k.Header
	}
}

// ownsMeta reports whether the core alone may set a key of _meta.
func ownsMeta(key string) bool {
	switch key {
	case mcp.MetaProgressToken, mcp.MetaProtocolVersion, mcp.MetaClientInfo, mcp.MetaClientCapabilities, mcp.MetaLogLevel:
		return true
	}
	return false
}

// Object returns a JSON object with one member, whose value is a string.
func Object(name, value string) []byte {
	b := append(codec.AppendString([]byte{'{'}, name), ':')
	return append(codec.AppendString(b, value), '}')
}
