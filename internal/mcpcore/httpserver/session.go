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
	"github.com/patchbay/patchbay/internal/quota"
)

// sessions is the table of a Handler's protocol sessions.
type sessions struct {
	open *quota.Quota

	mu    sync.Mutex
	byID  map[string]*session
	swept time.Time
}

// A session is a connection of the handshake era, spread over many HTTP requests.
type session struct {
	id      string
	owner   servercore.Principal // who opened it
	srv     *servercore.Server
	backlog *backlog
	legacy  bool // on HTTP+SSE, where all goes out on the main stream
	conn    *servercore.Conn
	limits  *Limits
	main    *stream // for what belongs to no request

	mu      sync.Mutex
	streams map[int]*stream
	last    int       // the number of the newest stream
	log     list.List // of *event, the oldest first
	logged  int       // their size
	users   int       // HTTP requests and calls under way
	idle    *time.Timer
	rested  time.Time // when the latest of those ended
	seen    time.Time // when the latest response to its client ended
}

// openSession returns a session that is held once, or answers the request.
func (x *exchange) openSession(legacy bool) *session {
	s := &session{
		id: rand.Text(), owner: x.msg.Principal, srv: x.srv, backlog: x.backlog, legacy: legacy,
		limits: &x.cfg.Limits, streams: map[int]*stream{}, users: 1,
	}
	s.main = s.newStream()
	var err error
	if s.conn, err = x.srv.Open(x.r.Context(), news{s.main}); err != nil {
		x.refuse(http.StatusServiceUnavailable, err)
		return nil
	}
	table := &x.sessions
	if err := table.add(s); err != nil {
		s.close()
		x.refuse(http.StatusServiceUnavailable, err)
		return nil
	}
	context.AfterFunc(s.conn.Context(), func() { table.remove(s) })
	return s
}

// add makes room, if it must, by closing the session that has been idle longest.
// Many clients leave without ending theirs, and one that returns opens another.
func (t *sessions) add(s *session) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	user := s.owner.User
	if err := t.open.Take(user, 1); err != nil {
		idlest := t.idlest(user, t.open.Spent(user))
		if idlest == nil {
			return err
		}
		idlest.close()
		t.drop(idlest)
		if err := t.open.Take(user, 1); err != nil {
			return err
		}
	}
	t.byID[s.id] = s
	return nil
}

// idlest returns a session that is closed already, or else the one that has been
// idle longest, or nil. With own, it looks only at those of user.
func (t *sessions) idlest(user string, own bool) (found *session) {
	var since time.Time
	for _, s := range t.byID {
		if own && s.owner.User != user {
			continue
		}
		if s.conn.Context().Err() != nil {
			return s
		}
		s.mu.Lock()
		if s.users == 0 && (found == nil || s.rested.Before(since)) {
			found, since = s, s.rested
		}
		s.mu.Unlock()
	}
	return found
}

// drop takes s out of the table. The caller holds the lock.
func (t *sessions) drop(s *session) {
	if t.byID[s.id] != nil {
		delete(t.byID, s.id)
		t.open.Give(s.owner.User, 1)
	}
}

// remove cleans up after a session that has closed.
func (t *sessions) remove(s *session) {
	t.mu.Lock()
	t.drop(s)
	t.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle != nil {
		s.idle.Stop()
	}
	for at := s.log.Front(); at != nil; at = at.Next() {
		at.Value.(*event).load.end()
	}
}

// admit counts a request that is to run, or answers it and reports false.
func (x *exchange) admit(slot *quota.Quota) bool {
	err := slot.Take(x.user(), 1)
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
// principal's session does not exist for it, nor does one of another server.
func (x *exchange) findSession(id string, legacy bool) *session {
	if version := x.header(header.ProtocolVersion); version != "" && x.srv.Revision(version) == nil {
		x.refuse(http.StatusBadRequest, fmt.Errorf("protocol version %.40q is not served", version))
		return nil
	}
	x.sessions.mu.Lock()
	s := x.sessions.byID[id]
	x.sessions.mu.Unlock()
	if s == nil || s.legacy != legacy || s.owner.ID != x.msg.Principal.ID || s.srv != x.srv || s.conn.Context().Err() != nil {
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
	s.rested = time.Now()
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
