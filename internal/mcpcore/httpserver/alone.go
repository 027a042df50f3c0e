package httpserver

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/header"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/internal/mcpcore/sse"
	"github.com/patchbay/patchbay/mcp"
)

// postAlone serves a message of the stateless era, on the request's goroutine.
func (x *exchange) postAlone(invalid error) {
	if invalid == nil && x.msg.Method == nil {
		invalid = errors.New("a response needs the session of its request")
	}
	if invalid != nil {
		x.refuse(http.StatusBadRequest, invalid)
		return
	}
	slot := x.running
	if string(x.msg.Method) == mcp.MethodListen {
		if slot = x.streaming; !x.accepts(typeEvents) {
			x.refuse(http.StatusNotAcceptable, errors.New("accept "+typeEvents))
			return
		}
	}
	if !x.admit(slot) {
		return
	}
	defer slot.Give(x.user(), 1)
	if x.msg.ID == nil {
		x.srv.Notice(x.r.Context(), nil, string(x.msg.Method), x.msg.Params)
		x.w.WriteHeader(http.StatusAccepted)
		return
	}
	x.srv.ServeAlone(x.r.Context(), &x.msg, &direct{x: x}, x.checkHeaders)
}

// checkHeaders makes sure that what routed the request is what it says.
func (x *exchange) checkHeaders(c *servercore.Call) error {
	version := c.StatedVersion()
	if version == nil {
		return nil // the core says what is missing
	}
	if !x.mirrors(header.ProtocolVersion, string(version)) {
		return mismatch(header.ProtocolVersion)
	}
	if rev := x.srv.Revision(string(version)); rev == nil || !rev.Stateless {
		return nil // the core lists the versions, and another one may have other headers
	}
	if !x.mirrors(header.Method, c.Method()) {
		return mismatch(header.Method)
	}
	if name := c.Name(); name != "" && c.Served() {
		if sent, err := header.Decode(x.header(header.Name)); err != nil || sent != name || len(x.r.Header[header.Name]) != 1 {
			return mismatch(header.Name)
		}
	}
	if tool := c.Tool(); tool != nil {
		if err := tool.Headers.Check(c.Arguments(), x.r.Header); err != nil {
			return mcp.Errorf(mcp.CodeHeaderMismatch, "%v", err)
		}
	}
	return nil
}

func (x *exchange) mirrors(name, value string) bool {
	values := x.r.Header[name]
	return len(values) == 1 && values[0] == value
}

func mismatch(name string) error {
	return mcp.Errorf(mcp.CodeHeaderMismatch, "the %s header is missing, or differs from the body", name)
}

// direct writes a request's frames straight to its response: one JSON object, or
// a stream if something comes before the result.
type direct struct {
	x *exchange

	mu       sync.Mutex
	pinger   *time.Timer // set once the response is a stream
	finished bool
}

func (d *direct) Send(frame []byte) error {
	if !d.x.accepts(typeEvents) {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.event(frame)
}

func (d *direct) event(frame []byte) error {
	if d.pinger == nil {
		d.x.startEvents()
		d.pinger = time.AfterFunc(keepAlive, d.ping)
	}
	return d.x.push(sse.AppendEvent(nil, sse.Event{Type: "message", Data: frame}))
}

func (d *direct) ping() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.finished && d.x.ping() == nil {
		d.pinger.Reset(keepAlive)
	}
}

func (d *direct) Finish(frame []byte, status servercore.Status) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.finished = true
	if d.pinger == nil && (status != servercore.Served || d.x.accepts(typeJSON)) {
		d.x.writeJSON(httpStatus(status), frame)
		return
	}
	if full, ok := errors.AsType[*mcp.LimitError](d.event(frame)); ok {
		_ = d.event(withheld(frame, full)) // after any other error there is nobody left to tell
	}
	d.pinger.Stop()
}

func httpStatus(status servercore.Status) int {
	switch status {
	case servercore.Malformed:
		return http.StatusBadRequest
	case servercore.NoMethod:
		return http.StatusNotFound
	case servercore.Busy:
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}
