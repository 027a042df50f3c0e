package transcript

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// DefaultTimeout is the default of [ReplayOptions.Timeout].
const DefaultTimeout = 30 * time.Second

const (
	// stall is how long a server may be silent before the answers to its requests
	// are sent out of turn: it may need them in another order than last time.
	stall        = time.Second
	pollInterval = 100 * time.Millisecond
	// maxUnexpected bounds what is reported of a server that floods.
	maxUnexpected = 100
)

// ReplayOptions configure [Transcript.Replay].
type ReplayOptions struct {
	Masks   Masks
	Timeout time.Duration // for each message that is waited for
	Pace    bool          // keep the client's recorded pauses
}

// Report is the outcome of a replay.
type Report struct {
	Compared    int          `json:"compared"` // the server's responses and requests
	Differences []Difference `json:"differences"`
	// Ended says that the server's stream ended while more was expected.
	Ended bool `json:"ended"`
}

// Replay plays the client's side to a server that reads from out and writes to
// in, and compares the server's responses and requests with the recorded ones.
//
// Each message is sent once all that the server had said before it has come, in
// whatever order. So calls that overlapped overlap again, and one that needed an
// earlier answer has it. The caller closes both streams afterwards.
func (t *Transcript) Replay(ctx context.Context, in io.Reader, out io.Writer, opts ReplayOptions) (Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opts.Timeout = cmp.Or(opts.Timeout, DefaultTimeout)
	p := &player{
		wire: connect(ctx, in, out), comparer: newComparer(opts.Masks), opts: opts,
		sent: map[string][]*message{}, seen: map[*message]bool{}, report: Report{Differences: []Difference{}},
	}
	for _, m := range t.messages {
		switch {
		case m.from == Server && m.kind == request && m.method != mcp.MethodPing:
			p.questions = append(p.questions, m)
		case m.from == Server && m.kind == response && m.id == nil:
			p.sent[""] = append(p.sent[""], &message{line: m.line, peer: m}) // to a line that could not be read
		}
	}
	var previous int64
	for i := 0; i < len(t.messages) && ctx.Err() == nil; i++ {
		m := t.messages[i]
		if m.from == Server {
			p.await(ctx, m)
		} else {
			if opts.Pace {
				p.pump(ctx, time.Duration(m.millis-previous)*time.Millisecond, nil)
			}
			first := i
			for i+1 < len(t.messages) && t.messages[i+1].line == m.line {
				i++
			}
			p.play(t.messages[first : i+1])
		}
		if m.from == Client || expected(m) {
			previous = m.millis
		}
	}
	slices.SortStableFunc(p.report.Differences, func(a, b Difference) int { return cmp.Compare(a.Line, b.Line) })
	return p.report, ctx.Err()
}

// A player is the state of one replay.
type player struct {
	*wire
	*comparer
	opts   ReplayOptions
	report Report

	line       int                   // the last of the client's lines that was played
	sent       map[string][]*message // recorded requests that are under way, by live id
	questions  []*message            // the server's recorded requests that have not come
	held       []heldAnswer
	polls      []*message        // to be sent again
	seen       map[*message]bool // the server's recorded messages that are dealt with
	pollCount  int
	unexpected int
	ended      bool
}

// A heldAnswer is a recorded answer to a live request, waiting for its turn.
type heldAnswer struct {
	answer *message
	id     []byte
}

// play sends one recorded line.
func (p *player) play(messages []*message) {
	p.line = messages[0].line
	var parts [][]byte
	for _, m := range messages {
		switch {
		case m.data == nil:
			if m.kind != noise {
				p.uncomparable(m)
			}
			p.seen[m.peer] = true
		case m.kind == request:
			p.sent[key(m.id)] = append(p.sent[key(m.id)], m)
			fallthrough
		case m.kind != response:
			parts = append(parts, p.update(m))
		}
	}
	if data := bytes.Join(parts, []byte{','}); len(parts) > 0 && messages[0].batch {
		p.send(slices.Concat([]byte{'['}, data, []byte{']'}))
	} else if len(parts) > 0 {
		p.send(data)
	}
	p.release(false)
}

// release sends the held answers whose turn has come, or all of them.
func (p *player) release(all bool) {
	p.held = slices.DeleteFunc(p.held, func(h heldAnswer) bool {
		due := all || h.answer.line <= p.line
		if due {
			p.send(replace(p.update(h.answer), h.id, "id"))
		}
		return due
	})
}

// expected reports whether a recorded message of the server's must come again,
// or came only by the luck of timing.
func expected(m *message) bool {
	switch {
	case m.kind == request:
		return m.method != mcp.MethodPing
	case m.kind != response:
		return false
	case m.peer == nil:
		return m.id == nil
	}
	// A subscription that was accepted is answered only as the server shuts down.
	return !m.peer.canceled && (m.peer.method != mcp.MethodListen || m.failed())
}

// await handles what the server says until its recorded message m has come.
func (p *player) await(ctx context.Context, m *message) {
	if !expected(m) {
		return
	}
	if p.pump(ctx, p.opts.Timeout, m); p.seen[m] {
		return
	}
	p.seen[m] = true
	d := Difference{Line: m.line, Want: "an answer", Got: fmt.Sprintf("none within the timeout of %v", p.opts.Timeout)}
	if m.kind == request {
		d.Request, d.Want = m.title(), "this request from the server"
	} else if m.peer != nil {
		d.Request = m.peer.title()
	}
	if p.ended {
		if p.report.Ended {
			return // said once
		}
		d.Got, p.report.Ended = "the end of the server's output", true
	}
	p.report.Differences = append(p.report.Differences, d)
}

// pump handles what the server says for a time, or until m has come.
func (p *player) pump(ctx context.Context, limit time.Duration, m *message) {
	deadline, tick, heard := time.After(limit), time.Tick(pollInterval), time.Now()
	for !p.ended && (m == nil || !p.seen[m]) {
		select {
		case <-ctx.Done():
			return
		case <-deadline:
			return
		case <-tick:
			p.pollAgain()
			p.release(m != nil && time.Since(heard) >= min(stall, limit/2))
		case live, ok := <-p.incoming:
			switch {
			case !ok:
				p.ended = true
			case live.kind == response:
				p.answered(live)
			case live.kind == request:
				heard = time.Now()
				p.asked(live)
			}
		}
	}
}

func (p *player) answered(live *message) {
	id := key(live.id)
	if len(p.sent[id]) == 0 {
		p.surprise(live)
		return
	}
	asked := p.sent[id][0]
	if p.sent[id] = p.sent[id][1:]; len(p.sent[id]) == 0 {
		delete(p.sent, id)
	}
	recorded := asked.peer
	if recorded == nil || !expected(recorded) || p.seen[recorded] {
		return
	}
	// How far a task has come is a matter of timing: only where it arrives is compared.
	switch was, is := taskStatus(recorded), taskStatus(live); {
	case was == mcp.TaskWorking && is != "":
		p.learn(recorded.data, live.data)
		p.seen[recorded] = true
	case was != "" && is == mcp.TaskWorking && asked.method == mcp.MethodGetTask:
		p.polls = append(p.polls, asked)
	default:
		p.compare(asked, recorded, live)
	}
}

func taskStatus(m *message) mcp.TaskStatus {
	if m.get("result", "taskId") != nil {
		return mcp.TaskStatus(codec.Unquote(m.get("result", "status")))
	}
	return mcp.TaskStatus(codec.Unquote(m.get("result", "task", "status")))
}

func (p *player) pollAgain() {
	for _, poll := range p.polls {
		p.pollCount++
		id := fmt.Appendf(nil, `"replay-poll-%d"`, p.pollCount)
		p.sent[key(id)] = []*message{poll}
		p.send(replace(p.update(poll), id, "id"))
	}
	p.polls = nil
}

// asked finds the recorded request that is most like a live one, and answers as
// the client did then.
func (p *player) asked(live *message) {
	if live.method == mcp.MethodPing {
		p.pong(live.id)
		return
	}
	best, fewest := -1, maxDifferences+1
	for i := 0; i < len(p.questions) && fewest > 0; i++ {
		if q := p.questions[i]; q.method == live.method || q.data == nil {
			if n := len(p.diff("", q.data, live.data)); n < fewest {
				best, fewest = i, n
			}
		}
	}
	if best < 0 {
		p.surprise(live)
		p.refuse(live.id, mcp.CodeMethodNotFound, "the transcript has no such request")
		return
	}
	recorded := p.questions[best]
	p.questions = slices.Delete(p.questions, best, best+1)
	p.compare(recorded, recorded, live)
	switch answer := recorded.peer; {
	case answer == nil:
	case answer.data == nil:
		p.refuse(live.id, mcp.CodeInternalError, "the answer was too large to record")
	default:
		p.held = append(p.held, heldAnswer{answer, live.id})
		p.release(false)
	}
}

func (p *player) compare(asked, recorded, live *message) {
	p.seen[recorded] = true
	if recorded.data == nil {
		p.uncomparable(recorded)
		return
	}
	p.report.Compared++
	p.learn(recorded.data, live.data)
	found := p.diff("", recorded.data, live.data)
	if live.data == nil {
		found = []Difference{{Want: "an answer", Got: codec.TooLarge(codec.DefaultMaxBytes).Error()}}
	}
	for _, d := range found {
		d.Line, d.Request = recorded.line, asked.title()
		p.report.Differences = append(p.report.Differences, d)
	}
}

// uncomparable counts as a difference, so that a check that was not made never passes.
func (p *player) uncomparable(m *message) {
	p.report.Differences = append(p.report.Differences, Difference{Line: m.line, Want: "a whole recording", Got: "a message that was left out of it"})
}

func (p *player) surprise(live *message) {
	if p.unexpected++; p.unexpected <= maxUnexpected {
		p.report.Differences = append(p.report.Differences, Difference{Request: live.title(), Want: "no such message", Got: excerpt(string(live.data), 0)})
	}
}
