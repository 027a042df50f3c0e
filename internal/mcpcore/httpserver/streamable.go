package httpserver

// This file has Streamable HTTP as the handshake era defines it.

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/header"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/internal/mcpcore/sse"
	"github.com/patchbay/patchbay/mcp"
)

const (
	// patience is how long a response may take before it becomes a stream, which
	// the client can resume if it breaks.
	patience = time.Second
	// retryAfter is how long a client is told to wait before it resumes.
	retryAfter = 500 * time.Millisecond
)

// greeting is the Reply to initialize, which the core gives before Receive returns.
type greeting struct {
	x *exchange
	s *session
}

func (greeting) Send([]byte) error { return nil }

func (g greeting) Finish(frame []byte, status servercore.Status) {
	if g.s.conn.Revision() == nil {
		g.s.close()
	} else {
		g.x.w.Header().Set(header.SessionID, g.s.id)
	}
	(&direct{x: g.x}).Finish(frame, status)
}

func (x *exchange) initialize() {
	if s := x.openSession(false); s != nil {
		defer s.release()
		s.conn.Receive(&x.msg, greeting{x, s})
	}
}

func (x *exchange) postInSession(id string, body []byte, invalid error) {
	s := x.findSession(id, false)
	if s == nil {
		return
	}
	s.hold()
	defer s.release()
	st := s.newStream()
	st.attach(x, -1)
	defer st.detach(x)
	reply := &pending{interim: st, final: st}
	if !x.accepts(typeEvents) {
		reply.interim = s.main
	}
	if owed, ok := x.deliver(s, body, invalid, reply); owed {
		x.respond(st)
	} else if st.discard(); ok {
		x.w.WriteHeader(http.StatusAccepted)
	}
}

// deliver hands the body of a POST to a session. It reports whether reply is owed
// a response, and whether the body was taken; if not, the POST has its answer.
func (x *exchange) deliver(s *session, body []byte, invalid error, reply *pending) (owed, ok bool) {
	x.msg.Values = x.r.Context()
	batch := codec.IsArray(body)
	if invalid != nil {
		s.conn.Reject(&x.msg, invalid)
		x.refuse(http.StatusBadRequest, invalid)
		return false, false
	}
	if !batch && (x.msg.ID == nil || x.msg.Method == nil) {
		s.conn.Receive(&x.msg, nil)
		return false, true
	}
	if !x.admit(x.running) {
		return false, false
	}
	s.hold()
	reply.slot = x.running
	if !batch {
		s.conn.Receive(&x.msg, reply)
		return true, true
	}
	owed, err := s.conn.ReceiveBatch(body, x.msg, reply)
	if !owed {
		x.running.Give(x.user(), 1)
		s.release()
	}
	if err != nil {
		x.refuse(http.StatusBadRequest, err)
	}
	return owed, err == nil
}

// attach makes x the stream's reader, in place of any other. It starts after the
// event seq, or where the last reader stopped if seq is negative.
func (st *stream) attach(x *exchange, seq int) {
	st.s.mu.Lock()
	defer st.s.mu.Unlock()
	if st.reader = x; seq >= 0 {
		st.rewind(seq)
	}
	st.signal()
}

func (st *stream) detach(x *exchange) {
	st.s.mu.Lock()
	defer st.s.mu.Unlock()
	if st.reader == x {
		st.reader, st.s.seen = nil, time.Now()
		st.s.trim()
		st.signal()
	}
}

// discard forgets a stream whose id no client was given, so that none can resume it.
func (st *stream) discard() {
	s := st.s
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.streams, st.number)
	for at := s.log.Back(); len(st.events) > 0; {
		e, previous := at.Value.(*event), at.Prev()
		if e.stream == st {
			s.forget(at)
			st.events = st.events[:len(st.events)-1]
		}
		at = previous
	}
}

// respond answers a POST with one JSON object if the response is the first frame
// and comes soon, and otherwise with a stream.
func (x *exchange) respond(st *stream) {
	s := st.s
	s.mu.Lock()
	if st.seq == 0 && !st.ended {
		changed := st.watch()
		s.mu.Unlock()
		slow := time.NewTimer(patience)
		if !x.accepts(typeEvents) {
			slow.Stop()
		}
		select {
		case <-changed:
		case <-slow.C:
		case <-x.r.Context().Done(): // in this era that cancels nothing
		}
		slow.Stop()
		s.mu.Lock()
	}
	var only []byte
	if st.ended && st.seq == 1 && len(st.events) == 1 && st.events[0].response {
		only = st.events[0].data
	}
	busy := st.status == servercore.Busy
	s.mu.Unlock()
	switch {
	case only != nil && busy:
		st.discard()
		x.writeJSON(http.StatusServiceUnavailable, only)
	case only != nil && x.accepts(typeJSON):
		st.discard()
		x.writeJSON(http.StatusOK, only)
	default:
		x.startEvents()
		x.pump(st, nil)
	}
}

// get opens the session's main stream, or resumes any of its streams.
func (x *exchange) get() {
	s := x.findSession(x.header(header.SessionID), false)
	if s == nil || !x.enterStream() {
		return
	}
	defer x.streaming.Give(x.user(), 1)
	s.hold()
	defer s.release()
	st, seq := s.main, -1
	if id := x.header(header.LastEventID); id != "" {
		if st, seq = s.locate(id); st == nil {
			limit := &mcp.LimitError{Limit: "the replay buffer in bytes", Max: int64(s.limits.ReplayBytes)}
			x.refuse(http.StatusGone, fmt.Errorf("the stream of that event is unknown, or went %w", limit))
			return
		}
		if st.spent(seq) {
			x.w.WriteHeader(http.StatusNoContent) // which tells a client not to try again
			return
		}
	}
	var stop <-chan struct{}
	if st == s.main {
		stop = x.srv.Draining()
	}
	st.attach(x, seq)
	defer st.detach(x)
	x.startEvents()
	x.pump(st, stop)
}

// enterStream counts a long-lived GET, or answers it and reports false.
func (x *exchange) enterStream() bool {
	if !x.accepts(typeEvents) {
		x.refuse(http.StatusNotAcceptable, errors.New("accept "+typeEvents))
		return false
	}
	err := servercore.ErrClosed
	if !x.srv.IsDraining() || x.header(header.LastEventID) != "" {
		err = x.streaming.Take(x.user(), 1)
	}
	if err != nil {
		x.refuse(http.StatusServiceUnavailable, err)
	}
	return err == nil
}

func (st *stream) eventID(seq int) string {
	if st.s.legacy {
		return ""
	}
	return strconv.Itoa(st.number) + "-" + strconv.Itoa(seq)
}

// locate undoes eventID.
func (s *session) locate(eventID string) (*stream, int) {
	first, second, _ := strings.Cut(eventID, "-")
	number, _ := strconv.Atoi(first) // no stream has the number 0
	seq, err := strconv.Atoi(second)
	if err != nil || seq < 0 {
		return nil, 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams[number], seq
}

// spent reports whether the stream will have no event after seq.
func (st *stream) spent(seq int) bool {
	st.s.mu.Lock()
	defer st.s.mu.Unlock()
	return st.ended && seq >= st.seq
}

// pump writes a stream's events until the stream ends, the client goes, another
// reader takes over, or stop is closed.
func (x *exchange) pump(st *stream, stop <-chan struct{}) {
	s := st.s
	var closed <-chan struct{}
	if st == s.main { // any other stream ends with its response
		closed = s.conn.Context().Done()
	}
	quiet := time.NewTicker(keepAlive)
	defer quiet.Stop()
	for first, last := true, false; ; first = false {
		var out []byte
		s.mu.Lock()
		if st.reader != x {
			s.mu.Unlock()
			return
		}
		if rev := s.conn.Revision(); first && !s.legacy && rev.Priming {
			out = sse.AppendEvent(out, sse.Event{ID: st.eventID(st.sent), Retry: retryAfter})
		}
		events := st.take()
		last = last || st.ended
		s.trim()
		changed := st.watch()
		s.mu.Unlock()
		for _, e := range events {
			out = sse.AppendEvent(out, sse.Event{Type: "message", ID: st.eventID(e.seq), Data: e.data})
		}
		if (first || out != nil) && x.push(out) != nil || last {
			return
		}
		select {
		case <-changed:
		case <-stop:
			last = true
		case <-closed:
			last = true
		case <-x.r.Context().Done():
			return
		case <-quiet.C:
			if x.ping() != nil {
				return
			}
		}
	}
}
