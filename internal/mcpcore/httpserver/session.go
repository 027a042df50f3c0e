package httpserver

import (
	"container/list"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/header"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
)

type sessions struct {
	mu    sync.Mutex
	byID  map[string]*session
	swept time.Time
}

// A session is a connection of the handshake era, spread over many HTTP requests.
type session struct {
	id     string
	owner  string // the principal that opened it
	legacy bool   // on HTTP+SSE, where all goes out on the main stream
	conn   *servercore.Conn
	limits *Limits
	main   *stream // for what belongs to no request

	mu      sync.Mutex
	streams map[int]*stream
	last    int       // the number of the newest stream
	log     list.List // of *event, the oldest first
	logged  int       // their size
	users   int       // HTTP requests and calls under way
	idle    *time.Timer
	seen    time.Time // when the latest response to its client ended
}

// openSession returns a session that is held once, or answers the request.
func (x *exchange) openSession(legacy bool) *session {
	s := &session{id: rand.Text(), owner: x.msg.Principal.ID, legacy: legacy, limits: &x.cfg.Limits, streams: map[int]*stream{}, users: 1}
	s.main = s.newStream()
	var err error
	if s.conn, err = x.srv.Open(x.r.Context(), news{s.main}); err != nil {
		x.refuse(http.StatusServiceUnavailable, err)
		return nil
	}
	table := &x.sessions
	if !table.add(s) {
		s.close()
		x.refuse(http.StatusServiceUnavailable, &mcp.LimitError{Limit: "protocol sessions", Max: int64(s.limits.Sessions)})
		return nil
	}
	context.AfterFunc(s.conn.Context(), func() { table.remove(s) })
	return s
}

func (t *sessions) add(s *session) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byID) >= s.limits.Sessions {
		// One that has just been closed may not have left yet.
		for id, other := range t.byID {
			if other.conn.Context().Err() != nil {
				delete(t.byID, id)
			}
		}
	}
	if len(t.byID) >= s.limits.Sessions {
		return false
	}
	if t.byID == nil {
		t.byID = map[string]*session{}
	}
	t.byID[s.id] = s
	return true
}

func (t *sessions) remove(s *session) {
	t.mu.Lock()
	delete(t.byID, s.id)
	t.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle != nil {
		s.idle.Stop()
	}
}

// admit counts a request that is to run, or answers it and reports false.
func (x *exchange) admit(slot *gauge) bool {
	err := slot.enter()
	if err != nil {
		x.sessions.dropDeserted()
		x.refuse(http.StatusServiceUnavailable, err)
	}
	return err == nil
}

// dropDeserted makes room in a full server, by giving up on the questions of
// clients that have gone. While there is room, they may still come back.
func (t *sessions) dropDeserted() {
	var all []*session
	t.mu.Lock()
	if time.Since(t.swept) >= time.Second {
		t.swept, all = time.Now(), slices.Collect(maps.Values(t.byID))
	}
	t.mu.Unlock()
	for _, s := range all {
		if s.deserted() {
			s.conn.DropQuestions()
		}
	}
}

// deserted reports whether the client has read none of the streams for a while.
func (s *session) deserted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, st := range s.streams {
		if st.reader != nil {
			return false
		}
	}
	return time.Since(s.seen) > s.limits.Transfer
}

// findSession returns the caller's session, or answers the request. Another
// principal's session does not exist for it.
func (x *exchange) findSession(id string, legacy bool) *session {
	if version := x.header(header.ProtocolVersion); version != "" && x.srv.Revision(version) == nil {
		x.refuse(http.StatusBadRequest, fmt.Errorf("protocol version %.40q is not served", version))
		return nil
	}
	x.sessions.mu.Lock()
	s := x.sessions.byID[id]
	x.sessions.mu.Unlock()
	if s == nil || s.legacy != legacy || s.owner != x.msg.Principal.ID || s.conn.Context().Err() != nil {
		x.refuse(http.StatusNotFound, errors.New("there is no such session; it may have expired"))
		return nil
	}
	return s
}

func (s *session) close() { s.conn.Close(servercore.ErrDisconnected) }

// hold keeps the session from expiring until release.
func (s *session) hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users++
}

func (s *session) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.users--; {
	case s.users > 0 || s.conn.Context().Err() != nil:
	case s.idle == nil:
		s.idle = time.AfterFunc(s.limits.SessionIdle, s.expire)
	default:
		s.idle.Reset(s.limits.SessionIdle)
	}
}

func (s *session) expire() {
	s.mu.Lock()
	unused := s.users == 0
	s.mu.Unlock()
	if unused {
		s.close()
	}
}
