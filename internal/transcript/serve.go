package transcript

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// Serve plays the server's side to a client that writes to in and reads from out,
// until in or ctx ends, or the client comes to where the server had exited. The
// caller closes both streams afterwards.
func (t *Transcript) Serve(ctx context.Context, in io.Reader, out io.Writer, masks Masks) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &standIn{
		wire: connect(ctx, in, out), comparer: newComparer(masks), transcript: t, scripts: scripts(t.messages),
		used: map[*message]bool{}, waiting: map[string]scene{}, subscriptions: map[string][]byte{}, questionIDs: map[string][]byte{},
	}
	for s.exit == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case live, ok := <-s.incoming:
			if !ok {
				_ = s.out.Flush(ctx) // the client may have gone
				return nil
			}
			s.receive(live)
		}
	}
	_ = s.out.Flush(ctx) // likewise
	return s.exit
}

// scripts gives each message of the server's to the client's message that seems
// to have caused it. The wire says so only for responses, progress and the
// acknowledgement of a subscription. Any other goes to the latest request that
// was under way throughout, or else to the client's last message.
func scripts(messages []*message) map[*message][]*message {
	scripts := map[*message][]*message{}
	var open []*message
	var last *message
	for _, m := range messages {
		if m.from == Client {
			if m.kind == request {
				open = append(open, m)
			}
			if m.kind == request || m.kind == notification && m.method != mcp.NotifyCancelled {
				last = m
			}
			continue
		}
		cause := last
		switch {
		case m.kind == response && m.peer != nil:
			cause = m.peer
			open = slices.DeleteFunc(open, func(r *message) bool { return r == m.peer })
		case m.kind == response || m.data == nil:
			continue
		default:
			for _, r := range slices.Backward(open) {
				if causes(r, m, scripts[r]) {
					cause = r
					break
				}
			}
		}
		scripts[cause] = append(scripts[cause], m)
	}
	return scripts
}

// causes reports whether the open request r, with its script so far, can be why
// the server sent m.
func causes(r, m *message, script []*message) bool {
	switch {
	case m.method == mcp.NotifyProgress:
		return key(r.get("params", "_meta", mcp.MetaProgressToken)) == key(m.get("params", mcp.MetaProgressToken))
	case m.method == mcp.NotifyAcknowledged:
		return key(r.id) == key(m.get("params", "_meta", mcp.MetaSubscriptionID))
	case r.method == mcp.MethodListen || r.method == mcp.MethodDiscover:
		return false
	case m.kind != request || m.peer == nil:
		return true
	}
	busy := slices.ContainsFunc(script, func(q *message) bool { return q.kind == request && q.peer != nil && q.peer.line > m.line })
	return !busy && (r.peer == nil || r.peer.line > m.peer.line)
}

// A standIn is the state of one connection to a recorded server.
type standIn struct {
	*wire
	*comparer
	transcript *Transcript
	scripts    map[*message][]*message

	used          map[*message]bool
	waiting       map[string]scene  // by the live id of the question that each waits on
	subscriptions map[string][]byte // live ids, by recorded ones
	questionIDs   map[string][]byte // likewise
	lastID        int
	exit          error
}

// A scene is a live message with the recorded one that it matched.
type scene struct {
	live, recorded *message
	script         []*message // what is left to say
	question       *message   // what it waits on
}

func (s *standIn) receive(live *message) {
	switch {
	case live.kind == response:
		s.resume(live)
	case live.kind == noise:
	case live.method == mcp.NotifyCancelled:
		id := key(live.get("params", "requestId"))
		for question, sc := range s.waiting {
			if key(sc.live.id) == id {
				delete(s.waiting, question)
			}
		}
	default:
		s.begin(live)
	}
}

func (s *standIn) begin(live *message) {
	recorded, nearest := s.match(live)
	switch {
	case recorded != nil:
		s.used[recorded] = true
		if live.method == mcp.MethodListen {
			s.subscriptions[key(recorded.id)] = live.id
		}
		s.run(scene{live: live, recorded: recorded, script: s.scripts[recorded]})
	case live.kind != request:
	case live.method == mcp.MethodPing:
		s.pong(live.id)
	case nearest == nil:
		s.refuse(live.id, mcp.CodeMethodNotFound, "the transcript has no request %.100q", live.method)
	default:
		s.refuse(live.id, mcp.CodeInvalidParams, "the transcript has no such request; the nearest is at %v", nearest[0])
	}
}

// match returns the first recorded message like live that has not been used, or
// else the last that has. Failing that, it says how the nearest one differs.
func (s *standIn) match(live *message) (recorded *message, nearest []Difference) {
	params := essence(live)
	for _, m := range s.transcript.messages {
		// A probe that met silence is better refused than waited out.
		if m.from != Client || m.kind != live.kind || m.method != live.method || m.data == nil || m.method == mcp.MethodDiscover && m.peer == nil {
			continue
		}
		found := s.diff(".params", essence(m), params)
		switch {
		case len(found) == 0 && !s.used[m]:
			return m, nil
		case len(found) == 0:
			recorded = m
		case nearest == nil || len(found) < len(nearest):
			nearest = found
			nearest[0].Line, nearest[0].Request = m.line, m.title()
		}
	}
	return recorded, nearest
}

// essence returns a request's params without what only describes the client.
func essence(m *message) []byte {
	params := m.get("params")
	if m.method == mcp.MethodInitialize || codec.IsNull(params) {
		return []byte("{}")
	}
	return mapMembers(params, func(name string, value []byte) []byte {
		if name == "_meta" || name == "arguments" && string(value) == "{}" {
			return nil
		}
		return value
	})
}

// run plays a scene until it ends or has to wait for the client.
func (s *standIn) run(sc scene) {
	for len(sc.script) > 0 {
		m := sc.script[0]
		sc.script = sc.script[1:]
		switch {
		case m.kind == noise:
			s.send(m.data)
		case m.kind == notification:
			s.notify(sc, m)
		case m.kind == request:
			s.lastID++
			id := []byte(strconv.Itoa(s.lastID))
			s.questionIDs[key(m.id)] = id
			s.send(replace(m.data, id, "id"))
			if m.peer != nil && slices.Contains(sc.script, sc.recorded.peer) {
				sc.question = m
				s.waiting[key(id)] = sc
				return
			}
		case m.data == nil:
			s.refuse(sc.live.id, mcp.CodeInternalError, "the answer at line %d of the transcript was left out of it", m.line)
		case expected(m):
			s.send(replace(m.data, sc.live.id, "id"))
		}
	}
	if r := sc.recorded; s.transcript.Ending == Exited && r.kind == request && r.peer == nil && !r.canceled && r.method != mcp.MethodListen {
		s.exit = errors.New("the recorded server exited here")
	}
}

// notify sends a notification under the live ids, unless what it is about is not
// there in this run.
func (s *standIn) notify(sc scene, m *message) {
	data := m.data
	for _, ref := range []struct {
		path []string
		live func(recorded string) []byte
	}{
		{[]string{"params", mcp.MetaProgressToken}, func(string) []byte { return sc.live.get("params", "_meta", mcp.MetaProgressToken) }},
		{[]string{"params", "_meta", mcp.MetaSubscriptionID}, func(id string) []byte { return s.subscriptions[id] }},
		{[]string{"params", "requestId"}, func(id string) []byte { return s.questionIDs[id] }},
	} {
		if recorded := m.get(ref.path...); recorded != nil {
			live := ref.live(key(recorded))
			if live == nil {
				return
			}
			data = replace(data, live, ref.path...)
		}
	}
	s.send(data)
}

// resume goes on with the scene that waited for an answer, if it is the recorded
// one: what the server said next holds for no other.
func (s *standIn) resume(answer *message) {
	sc, ok := s.waiting[key(answer.id)]
	if !ok {
		return
	}
	delete(s.waiting, key(answer.id))
	recorded := sc.question.peer
	if found := s.diff(".result", recorded.get("result"), answer.get("result")); len(found) > 0 && recorded.data != nil {
		found[0].Line, found[0].Request = recorded.line, sc.question.title()
		s.refuse(sc.live.id, mcp.CodeInvalidParams, "the client did not answer as in the transcript, at %v", found[0])
		return
	}
	s.run(sc)
}
