package httpserver

// This file has the HTTP+SSE transport of 2024-11-05: one GET carries all that the
// server says, and its first event names the URL for the client's POSTs.

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/sse"
)

// legacyParam is the query parameter that marks a POST of this transport.
const legacyParam = "sessionId"

func (x *exchange) openLegacy() {
	if !x.enterStream() {
		return
	}
	defer x.streaming.Give(x.user(), 1)
	s := x.openSession(true)
	if s == nil {
		return
	}
	defer s.close()
	s.main.attach(x, -1)
	defer s.main.detach(x)

	query := x.r.URL.Query()
	query.Set(legacyParam, s.id)
	endpoint := url.URL{RawQuery: query.Encode()}
	// The path is the client's own, from before a router stripped any of it. Two
	// slashes would name another host.
	if u, err := url.ParseRequestURI(x.r.RequestURI); err == nil && !strings.HasPrefix(u.Path, "//") {
		endpoint.Path, endpoint.RawPath = u.Path, u.RawPath
	}
	x.startEvents()
	if x.push(sse.AppendEvent(nil, sse.Event{Type: "endpoint", Data: []byte(endpoint.String())})) == nil {
		x.pump(s.main, nil)
	}
}

func (x *exchange) postLegacy(body []byte, invalid error) {
	s := x.findSession(x.r.URL.Query().Get(legacyParam), true)
	if s == nil || s.main.awaitRoom(x.r.Context()) != nil {
		return
	}
	if _, ok := x.deliver(s, body, invalid, &pending{interim: s.main, final: s.main}); ok {
		x.w.WriteHeader(http.StatusAccepted)
	}
}
