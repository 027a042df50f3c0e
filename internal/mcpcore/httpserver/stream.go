package httpserver

import (
	"bytes"
	"container/list"
	"context"
	"slices"

	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/internal/quota"
	"github.com/patchbay/patchbay/mcp"
)

// eventCost is what an event is charged beyond its data.
const eventCost = 128

type event struct {
	stream   *stream
	seq      int
	data     []byte
	response bool
	load     *load // its room in the backlog, until a reader takes it
}

// A stream is a sequence of frames that outlives the HTTP responses that carry it.
// Its session's lock guards it.
type stream struct {
	s      *session
	number int

	events  []*event // those that are still kept
	seq     int      // of the newest event
	sent    int      // the newest event that was handed to a response
	unsent  int      // the size of the events after that
	chatter int      // the part of that which is not responses
	reader  *exchange
	changed chan struct{} // if set, closed when any of this changes
	ended   bool
	status  servercore.Status
}

func (s *session) newStream() *stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	st := &stream{s: s, number: s.last}
	s.streams[st.number] = st
	return st
}

func (st *stream) signal() {
	if st.changed != nil {
		close(st.changed)
		st.changed = nil
	}
}

func (st *stream) watch() <-chan struct{} {
	if st.changed == nil {
		st.changed = make(chan struct{})
	}
	return st.changed
}

// add keeps data, which it owns, as the next event. The caller holds the lock.
func (st *stream) add(data []byte, response bool, l *load) {
	st.seq++
	e := &event{st, st.seq, data, response, l}
	st.events = append(st.events, e)
	st.count(e, 1)
	st.s.log.PushBack(e)
	st.s.logged += len(data) + eventCost
	st.s.trim()
	st.signal()
}

// count adds an event to those that are unsent, or takes it away.
func (st *stream) count(e *event, sign int) {
	st.unsent += sign * (len(e.data) + eventCost)
	if !e.response {
		st.chatter += sign * (len(e.data) + eventCost)
	}
}

// trim drops the oldest events until the replay buffer fits. It spares those that
// a connected client is about to get, and the newest one if it was never sent.
func (s *session) trim() {
	room := s.limits.ReplayBytes
	if s.legacy {
		room = 0 // it cannot resume
	}
	for at := s.log.Front(); at != nil && s.logged > room; {
		e, next := at.Value.(*event), at.Next()
		st := e.stream
		if unsent := e.seq > st.sent; !unsent || st.reader == nil && next != nil {
			if unsent {
				st.count(e, -1)
			}
			s.forget(at)
			st.events[0], st.events = nil, st.events[1:]
			st.retire()
		}
		at = next
	}
}

// forget takes an event out of the log. The caller holds the lock.
func (s *session) forget(at *list.Element) {
	e := s.log.Remove(at).(*event)
	s.logged -= len(e.data) + eventCost
	e.load.end()
}

// retire forgets a stream that has nothing more to give.
func (st *stream) retire() {
	if st.ended && len(st.events) == 0 {
		delete(st.s.streams, st.number)
	}
}

// take returns the events that were not sent yet, and counts them as sent.
func (st *stream) take() []*event {
	first, _ := slices.BinarySearchFunc(st.events, st.sent+1, func(e *event, seq int) int { return e.seq - seq })
	events := slices.Clone(st.events[first:])
	for _, e := range events {
		e.load.end() // the reader finds room for what it writes
	}
	if len(events) > 0 {
		st.sent, st.unsent, st.chatter = st.seq, 0, 0
		st.signal()
	}
	return events
}

// rewind counts the events after seq as not sent.
func (st *stream) rewind(seq int) {
	st.sent, st.unsent, st.chatter = min(seq, st.seq), 0, 0
	for _, e := range st.events {
		if e.seq > seq {
			st.count(e, 1)
		}
	}
}

// awaitRoom waits while a connected client lags too far behind.
func (st *stream) awaitRoom(ctx context.Context) error {
	for {
		st.s.mu.Lock()
		if st.reader == nil || st.unsent <= st.s.limits.ReplayBytes {
			st.s.mu.Unlock()
			return nil
		}
		changed := st.watch()
		st.s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// news is the Sink for what belongs to no request, which cannot wait for room.
type news struct{ st *stream }

func (n news) Send(frame []byte) error {
	s := n.st.s
	s.mu.Lock()
	defer s.mu.Unlock()
	if n.st.reader != nil && n.st.chatter > s.limits.ReplayBytes {
		return &mcp.LimitError{Limit: "the replay buffer in bytes", Max: int64(s.limits.ReplayBytes)}
	}
	n.st.add(bytes.Clone(frame), false, nil)
	return nil
}

// A pending request gives its frames to the streams of its session.
type pending struct {
	interim, final *stream // for what precedes the response, and for that
	slot           *quota.Quota
}

func (p *pending) Send(frame []byte) error {
	s := p.interim.s
	if err := p.interim.awaitRoom(s.conn.Context()); err != nil {
		return err
	}
	frame = bytes.Clone(frame)
	s.mu.Lock()
	defer s.mu.Unlock()
	p.interim.add(frame, false, nil)
	return nil
}

func (p *pending) Finish(frame []byte, status servercore.Status) {
	st, s := p.final, p.final.s
	l, err := s.backlog.add(s.owner.User, len(frame), s.limits.Transfer, func() { go st.desert() })
	if err != nil {
		frame = withheld(frame, err)
	}
	frame = bytes.Clone(frame)
	p.slot.Give(s.owner.User, 1)
	defer s.release()
	s.mu.Lock()
	defer s.mu.Unlock()
	if frame != nil {
		st.add(frame, true, l)
	}
	if s.conn.Context().Err() != nil {
		l.end() // the session has let go of the rest
	}
	if st != s.main {
		st.ended, st.status = true, status
		st.retire()
		st.signal()
	}
}

// desert drops a large response that no client has come for.
func (st *stream) desert() {
	if st == st.s.main {
		st.s.close()
	} else {
		st.discard()
	}
}
