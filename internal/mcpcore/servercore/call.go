package servercore

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
)

// Call is one request, from its arrival to its response.
type Call struct {
	srv       *Server
	conn      *Conn
	reply     Reply
	ctx       context.Context
	cancel    context.CancelCauseFunc
	principal Principal
	key       callKey
	entered   bool
	listening bool // it is a subscription that has been acknowledged
	inline    bool // it changes the connection, so it runs before the next message

	size int // what it adds to Conn.callBytes

	era     era
	rev     *revision.Revision
	handler func(*Call) error
	task    *task // set in the copy of a call that runs as one

	// The parts of the request, raw and decoded only on demand.
	id, params, meta      []byte
	version, info, caps   []byte
	level, token          []byte
	args, answers, sealed []byte
	taskRequest           []byte
	method, name          string
	tool                  *Tool

	// The result: its members so far, and what the era will add.
	out        []byte
	resultType mcp.ResultType
	resultMeta mcp.Meta

	inputs inputs

	sending    sync.Mutex
	finished   bool
	progressed bool
	progress   float64
}

// refusal is an error with the Status of its response.
type refusal struct {
	status Status
	err    error
}

func (r *refusal) Error() string { return r.err.Error() }
func (r *refusal) Unwrap() error { return r.err }

func invalidParams(format string, args ...any) *mcp.Error {
	return mcp.Errorf(mcp.CodeInvalidParams, format, args...)
}

func (c *Conn) newCall(ctx context.Context, m *Message, reply Reply) *Call {
	call := &Call{srv: c.srv, conn: c, reply: reply, principal: m.Principal, id: m.ID, params: m.Params}
	call.ctx, call.cancel = context.WithCancelCause(ctx)
	if call.method = mcp.MethodCallTool; string(m.Method) != call.method { // the common one needs no copy
		call.method = string(m.Method)
	}
	if string(m.Version) != `"2.0"` {
		call.method = ""
	}
	return call
}

// admit takes the request apart, picks its era and its handler, and registers it.
// No code of a user's runs here.
func (c *Call) admit(key callKey, check func(*Call) error) error {
	switch {
	case c.method == "":
		return &refusal{Malformed, mcp.Errorf(mcp.CodeInvalidRequest, `a request needs "jsonrpc":"2.0" and a method`)}
	case c.params != nil && !codec.IsObject(c.params):
		return &refusal{Malformed, invalidParams("params must be an object")}
	}
	c.split()
	c.era = c.pickEra()
	err := c.era.admit(c)
	if err == nil {
		c.handler = c.era.handler(c)
	}
	if check != nil {
		err = cmp.Or(check(c), err)
	}
	if err != nil {
		return &refusal{Malformed, err}
	}
	if c.handler == nil {
		return mcp.Errorf(mcp.CodeMethodNotFound, "this server has no method %.100q", c.method)
	}
	if err := c.conn.enter(c, key); err != nil {
		return err
	}
	// This follows enter, so that a shutdown either sees the call or is seen by it.
	if isClosed(c.srv.draining) && (isClosed(c.srv.closed) || !servesTask(c.method)) {
		return &refusal{Busy, ErrClosed}
	}
	return nil
}

// split finds the members of the params in one walk.
func (c *Call) split() {
	subject := subjectOf(c.method)
	var name []byte
	for member, value := range codec.Members(c.params) {
		switch string(member) {
		case "_meta":
			c.meta = value
		case "arguments":
			c.args = value
		case "inputResponses":
			c.answers = value
		case "requestState":
			c.sealed = value
		case "task":
			c.taskRequest = value
		case subject:
			name = value
		}
	}
	if c.method == mcp.MethodCallTool {
		c.tool = c.srv.tools.get(string(codec.UnquoteBytes(name)))
	}
	if c.tool != nil {
		c.name = c.tool.Def.Name
	} else if subject != "" {
		c.name = codec.Unquote(name)
	}
	for member, value := range codec.Members(c.meta) {
		switch string(member) {
		case mcp.MetaProtocolVersion:
			c.version = value
		case mcp.MetaClientInfo:
			c.info = value
		case mcp.MetaClientCapabilities:
			c.caps = value
		case mcp.MetaLogLevel:
			c.level = value
		case mcp.MetaProgressToken:
			if codec.IsString(value) || value[0] == '-' || value[0]-'0' <= 9 {
				c.token = value
			}
		}
	}
}

// subjectOf returns the member of a method's params that names what it acts on.
func subjectOf(method string) string {
	switch method {
	case mcp.MethodCallTool, mcp.MethodGetPrompt:
		return "name"
	case mcp.MethodReadResource, mcp.MethodSubscribe, mcp.MethodUnsubscribe:
		return "uri"
	case mcp.MethodGetTask, mcp.MethodTaskResult, mcp.MethodUpdateTask, mcp.MethodCancelTask:
		return "taskId"
	}
	return ""
}

// buffers holds the space in which responses are encoded. The collector empties
// it, so the space for a large one is given back.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Run answers an admitted request.
func (c *Call) Run() {
	buffer := buffers.Get().(*[]byte)
	c.out = append(codec.AppendResponse((*buffer)[:0], c.id), '{')
	var err error = errPanic // stays if the handler ends its goroutine
	defer func() {
		c.finish(err)
		*buffer, c.out = c.out, nil
		buffers.Put(buffer)
	}()
	err = c.srv.Guard(c.method, func() error {
		if err := c.handler(c); err != nil && !errors.Is(err, errInterim) {
			// The methods of a handler's error are a user's code too.
			failure := c.protocolError(err)
			return &refusal{statusOf(err, failure), failure}
		}
		return c.era.closeResult(c)
	})
}

// finish sends the response: the result in c.out, or else err.
func (c *Call) finish(err error) {
	status := Served
	if err == nil {
		c.out = append(c.out, '}')
		if limit := c.srv.cfg.Limits.MessageBytes; len(c.out) > limit {
			err = codec.TooLarge(limit)
		}
	}
	if err != nil {
		failure := c.protocolError(err)
		c.out, status = codec.AppendError(c.out[:0], c.id, failure), statusOf(err, failure)
	}
	frame := c.out
	if c.ctx.Err() != nil {
		if _, ok := errors.AsType[*withdrawn](context.Cause(c.ctx)); ok {
			frame = nil
		}
	}
	c.sending.Lock()
	c.finished = true
	c.sending.Unlock()
	if c.entered {
		c.conn.forget(c) // first, since the client may use the id again at once
		defer c.srv.leave()
	}
	c.reply.Finish(frame, status)
	if c.listening && frame != nil && c.conn != c.srv.shared {
		// A stream cannot close for one subscription, so its end is announced. The
		// response goes first: a client may disregard one to a canceled request.
		_ = c.conn.out.Send(cancellation(c.id)) // the connection may be ending too
	}
	c.cancel(nil)
}

func statusOf(err error, failure *mcp.Error) Status {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	switch failure.Code {
	case mcp.CodeMethodNotFound:
		return NoMethod
	case mcp.CodeMissingCapability:
		return Malformed
	}
	return Served
}

// asProtocolError returns the JSON-RPC error that a handler chose, if it did.
func asProtocolError(err error) *mcp.Error {
	if _, relayed := errors.AsType[*clientError](err); relayed {
		return nil
	}
	failure, _ := errors.AsType[*mcp.Error](err)
	return failure
}

// protocolError turns err into an error that the call's revision has.
func (c *Call) protocolError(err error) *mcp.Error {
	chosen := asProtocolError(err)
	if chosen == nil {
		return &mcp.Error{Code: mcp.CodeInternalError, Message: err.Error()}
	}
	failure := *chosen
	switch {
	case c.rev != nil && failure.Code == mcp.CodeResourceNotFound:
		failure.Code = c.rev.ResourceNotFound
	case failure.Code == 0, c.rev != nil && failure.Code == mcp.CodeURLElicitationRequired && !c.rev.URLError:
		failure.Code = mcp.CodeInternalError
	}
	return &failure
}

// put adds the members of v to the result.
func (c *Call) put(v any) error {
	object, err := codec.Marshal(v)
	if err == nil {
		c.out = codec.AppendMembers(c.out, object)
	}
	return err
}

// closeObject ends the result with its _meta, which starts with the encoded
// members in own. A relayed result loses the name of its first server.
func (c *Call) closeObject(own []byte) error {
	if own == nil && len(c.resultMeta) == 0 {
		c.out = append(c.out, '}')
		return nil
	}
	c.out = append(append(codec.AppendComma(c.out), `"_meta":{`...), own...)
	if len(c.resultMeta) > 0 {
		if err := c.put(without(c.resultMeta, mcp.MetaServerInfo)); err != nil {
			return err
		}
	}
	c.out = append(c.out, "}}"...)
	return nil
}

// without returns a copy of meta that lacks the given keys.
func without(meta mcp.Meta, keys ...string) mcp.Meta {
	out := make(mcp.Meta, len(meta))
	maps.Copy(out, meta)
	for _, key := range keys {
		delete(out, key)
	}
	return out
}
