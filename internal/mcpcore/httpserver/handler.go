// Package httpserver serves a server at one HTTP endpoint, over Streamable HTTP of
// both eras and over the HTTP+SSE transport of 2024-11-05.
package httpserver

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/header"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/internal/quota"
	"github.com/patchbay/patchbay/mcp"
)

// Config is what a Handler is made from. Package server documents the fields.
type Config struct {
	AllowedHosts   []string
	AllowedOrigins []string
	Auth           *Auth
	Limits         Limits

	// Route, if set, picks the server for a request, and holds it until release.
	// The Handler's own server then only supplies the limits and the revisions,
	// which the others must share. The text of an error goes to the client.
	Route func(ctx context.Context, p servercore.Principal) (srv *servercore.Server, release func(), err error)
}

// Limits has the fields of server.HTTPLimits.
type Limits struct {
	Requests      int
	Streams       int
	Sessions      int
	ReplayBytes   int
	SessionIdle   time.Duration
	Transfer      time.Duration
	ResponseBytes int
}

// Handler is the endpoint.
type Handler struct {
	srv      *servercore.Server
	cfg      Config
	err      error
	sessions sessions

	// Bodies are counted apart from the requests that run, so that an answer or a
	// cancellation gets through to a server that is full of calls.
	reading, running, streaming *quota.Quota
	buffered                    *quota.Quota // the room taken by large bodies that are being read
	backlog                     *backlog
}

// New returns the endpoint of srv.
func New(srv *servercore.Server, cfg Config) *Handler {
	l := &cfg.Limits
	servercore.Default(&l.Requests, 1024)
	servercore.Default(&l.Streams, 4096)
	servercore.Default(&l.Sessions, 4096)
	servercore.Default(&l.ReplayBytes, 1<<20)
	servercore.Default(&l.SessionIdle, 30*time.Minute)
	servercore.Default(&l.Transfer, 30*time.Second)
	servercore.Default(&l.ResponseBytes, srv.HeldBytes())
	count := func(name string, limit int) *quota.Quota { return quota.New(name, limit, quota.Share(limit)) }
	return &Handler{
		srv: srv, cfg: cfg, err: errors.Join(srv.Err(), cfg.Auth.Validate()),
		sessions:  sessions{open: count("protocol sessions", l.Sessions), byID: map[string]*session{}},
		reading:   count("concurrent HTTP requests", l.Requests),
		running:   count("concurrent HTTP requests", l.Requests),
		streaming: count("open HTTP streams", l.Streams),
		buffered:  quota.New("HTTP bodies being read in bytes", 2*srv.HeldBytes(), srv.HeldBytes()),
		backlog:   newBacklog(l.ResponseBytes),
	}
}

// An exchange is one HTTP request and its response.
type exchange struct {
	*Handler
	srv     *servercore.Server // the Handler's, or the one that Route picked
	w       http.ResponseWriter
	r       *http.Request
	control http.ResponseController
	msg     servercore.Message
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{Handler: h, srv: h.srv, w: w, r: r, control: *http.NewResponseController(w)}
	if r.ContentLength != 0 {
		// This also bounds the server's own draining of a body that was refused.
		_ = x.control.SetReadDeadline(time.Now().Add(h.cfg.Limits.Transfer)) // not every writer has deadlines
	}
	if h.err != nil {
		x.refuse(http.StatusInternalServerError, h.err)
		return
	}
	if !x.checkSite() || x.servedMetadata() || !x.authenticate() {
		return
	}
	if h.cfg.Route != nil {
		release, err := x.route()
		if err != nil {
			x.refuse(http.StatusServiceUnavailable, err)
			return
		}
		defer release()
	}
	switch sessionID := x.header(header.SessionID); {
	case r.Method == http.MethodPost:
		x.post()
	case h.srv.Newest(false) == nil:
		w.Header().Set("Allow", "POST")
		x.refuse(http.StatusMethodNotAllowed, errors.New("this server takes POST only"))
	case r.Method == http.MethodGet && sessionID != "":
		x.get()
	case r.Method == http.MethodGet && x.header(header.ProtocolVersion) == "":
		x.openLegacy()
	case r.Method == http.MethodDelete && sessionID != "":
		if s := x.findSession(sessionID, false); s != nil {
			s.close()
			w.WriteHeader(http.StatusOK)
		}
	default:
		w.Header().Set("Allow", "GET, POST, DELETE")
		x.refuse(http.StatusMethodNotAllowed, errors.New("send POST, or GET or DELETE with a session id"))
	}
}

// route picks the server. That may take a while, so the request counts meanwhile.
func (x *exchange) route() (release func(), err error) {
	if err := x.reading.Take(x.user(), 1); err != nil {
		return nil, err
	}
	defer x.reading.Give(x.user(), 1)
	x.srv, release, err = x.cfg.Route(x.r.Context(), x.msg.Principal)
	if err == nil && x.r.ContentLength != 0 {
		_ = x.control.SetReadDeadline(time.Now().Add(x.cfg.Limits.Transfer)) // the wait was not the client's
	}
	return release, err
}

// user returns whose share of the limits the request takes.
func (x *exchange) user() string { return x.msg.Principal.User }

// header returns the value of a header whose name is in canonical form.
func (x *exchange) header(name string) string {
	if values := x.r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// accepts reports whether the client takes a type of content.
func (x *exchange) accepts(contentType string) bool {
	for _, value := range x.r.Header["Accept"] {
		if strings.Contains(strings.ToLower(value), contentType) || strings.Contains(value, "*/*") {
			return true
		}
	}
	return x.header("Accept") == ""
}

func (x *exchange) post() {
	if kind, _, _ := strings.Cut(x.header("Content-Type"), ";"); kind != "" && !strings.EqualFold(strings.TrimSpace(kind), typeJSON) {
		x.refuse(http.StatusUnsupportedMediaType, errors.New("the body must be "+typeJSON))
		return
	}
	if !x.accepts(typeJSON) && !x.accepts(typeEvents) {
		x.refuse(http.StatusNotAcceptable, errors.New("accept "+typeJSON+" and "+typeEvents))
		return
	}
	body, status, err := x.readBody()
	if err != nil {
		x.refuse(status, err)
		return
	}
	var invalid error
	if !codec.IsArray(body) {
		invalid = x.srv.Parse(body, &x.msg)
	}
	if x.r.URL.RawQuery != "" && x.r.URL.Query().Has(legacyParam) {
		x.postLegacy(body, invalid)
		return
	}
	version, sessionID := x.header(header.ProtocolVersion), x.header(header.SessionID)
	if x.isStateless(version, sessionID) {
		if codec.IsArray(body) {
			invalid = errors.New("batches need a session of a revision that has them")
		}
		x.postAlone(invalid)
		return
	}
	switch {
	case invalid == nil && string(x.msg.Method) == mcp.MethodInitialize && x.msg.ID != nil:
		x.initialize()
	case sessionID != "":
		x.postInSession(sessionID, body, invalid)
	case invalid != nil:
		x.refuse(http.StatusBadRequest, invalid)
	default:
		x.refuse(http.StatusBadRequest, errors.New("send initialize first, and then its "+header.SessionID+" header"))
	}
}

// isStateless picks the era of a POST.
func (x *exchange) isStateless(version, sessionID string) bool {
	if x.srv.Newest(true) == nil {
		return false
	}
	rev, opening := revision.Find(version), string(x.msg.Method) == mcp.MethodInitialize
	switch {
	case !opening && version != "" && (rev == nil || rev.Stateless):
		return true
	case !opening && sessionID != "":
		return false
	}
	stated := codec.Get(x.msg.Params, "_meta", mcp.MetaProtocolVersion) != nil
	return stated || !opening && version == ""
}

func (x *exchange) readBody() (body []byte, status int, err error) {
	limit, declared := x.srv.Limits().MessageBytes, x.r.ContentLength
	if declared > int64(limit) {
		return nil, http.StatusRequestEntityTooLarge, codec.TooLarge(limit)
	}
	if err := x.reading.Take(x.user(), 1); err != nil {
		return nil, http.StatusServiceUnavailable, err
	}
	defer x.reading.Give(x.user(), 1)
	most := limit + 1 // one more, to see the end or the excess
	if declared >= 0 {
		most = int(declared) + 1
	}
	// Memory follows the bytes that have come, not the length that was claimed.
	body = make([]byte, 0, min(most, 32<<10))
	for err == nil && len(body) < most {
		if len(body) == cap(body) {
			size := min(most, 8*len(body))
			if err := x.buffered.Take(x.user(), size-len(body)); err != nil {
				return nil, http.StatusServiceUnavailable, err
			}
			defer x.buffered.Give(x.user(), size-len(body))
			body = append(make([]byte, 0, size), body...)
		}
		var n int
		n, err = x.r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
	}
	switch {
	case len(body) > limit:
		return nil, http.StatusRequestEntityTooLarge, codec.TooLarge(limit)
	case errors.Is(err, io.EOF):
		_ = x.control.SetReadDeadline(time.Time{})
		return body, 0, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, http.StatusRequestTimeout, &mcp.LimitError{Limit: "the time to send a body in milliseconds", Max: x.cfg.Limits.Transfer.Milliseconds()}
	}
	return nil, http.StatusBadRequest, errors.New("the body could not be read")
}

// refuse answers with an HTTP status and a JSON-RPC error.
func (x *exchange) refuse(status int, err error) {
	failure, id := servercore.Rejection(err), x.msg.ID
	if status >= http.StatusInternalServerError {
		failure.Code = mcp.CodeInternalError
	}
	if x.msg.Result != nil || x.msg.Error != nil {
		id = nil // it is one of the server's own
	}
	x.writeJSON(status, codec.AppendError(nil, id, failure))
}
