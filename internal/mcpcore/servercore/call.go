package servercore

import (
	"context"
	"encoding/json"
	"errors"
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
	inline    bool // it changes the connection, so it runs before the next message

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

// refusal is an error that has a Status other than Served.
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
	if check != nil {
		if err := check(c); err != nil {
			return &refusal{Malformed, err}
		}
	}
	if err := c.era.admit(c); err != nil {
		return &refusal{Malformed, err}
	}
	if c.handler = c.era.handler(c); c.handler == nil {
		return c.noMethod()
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

func (c *Call) noMethod() error {
	return mcp.Errorf(mcp.CodeMethodNotFound, "this server has no method %.100q", c.method)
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
			return err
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
// members in own. What a relayed result says of its first sender is left out.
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
	for key, value := range meta {
		out[key] = value
	}
	for _, key := range keys {
		delete(out, key)
	}
	return out
}

// Method returns the request's method.
func (c *Call) Method() string { return c.method }

// Name returns the tool, prompt, URI or task that the request names, and whether
// its method names any.
func (c *Call) Name() (string, bool) { return c.name, subjectOf(c.method) != "" }

// Tool returns the tool that the request calls, if it calls one that exists.
func (c *Call) Tool() *Tool { return c.tool }

// Arguments returns the raw arguments of a tool call: {} if there are none.
func (c *Call) Arguments() json.RawMessage {
	if codec.IsNull(c.args) {
		return json.RawMessage("{}")
	}
	return c.args[:len(c.args):len(c.args)]
}

// StatedVersion returns the version in the request's _meta, or "".
func (c *Call) StatedVersion() []byte { return codec.UnquoteBytes(c.version) }

// Protocol returns the version of the request's revision.
func (c *Call) Protocol() string { return c.rev.Version }

// Principal returns whom the request's credentials name.
func (c *Call) Principal() Principal { return c.principal }

// Conn returns the call's connection, or nil if it has none.
func (c *Call) Conn() *Conn {
	if c.conn == c.srv.shared {
		return nil
	}
	return c.conn
}

// Meta returns the request's _meta without the keys that the core acts on.
func (c *Call) Meta() mcp.Meta {
	return without(codec.DecodeMeta(c.meta), mcp.MetaProtocolVersion, mcp.MetaClientInfo,
		mcp.MetaClientCapabilities, mcp.MetaLogLevel, mcp.MetaProgressToken)
}

// Client returns what the client says of itself, as far as that can be read.
func (c *Call) Client() (info mcp.Implementation) {
	_ = codec.Unmarshal(c.info, &info) // it is optional, and only for display
	return info
}

// Capabilities returns what the client serves. One that is malformed is absent.
func (c *Call) Capabilities() (caps mcp.ClientCapabilities) {
	sound := []byte{'{'}
	for name, value := range codec.Members(c.caps) {
		member := append(append(append(codec.AppendString([]byte{'{'}, string(name)), ':'), value...), '}')
		if codec.Unmarshal(member, new(mcp.ClientCapabilities)) == nil {
			sound = codec.AppendMembers(sound, member)
		}
	}
	_ = codec.Unmarshal(append(sound, '}'), &caps) // each member was tried
	return caps
}

// LogLevel returns the least level that the client wants, or "" for no logs.
func (c *Call) LogLevel() mcp.LogLevel { return c.era.logLevel(c) }
