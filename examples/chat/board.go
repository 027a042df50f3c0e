package main

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/mcp"
)

const (
	barCells  = 20
	shownRows = 12  // of running calls
	gistBytes = 400 // of arguments, progress messages and reasoning: more than any line shows
)

// board is what the live area shows: the end of the answer, a line for each
// running call, or else what the chat is waiting for.
type board struct {
	mu      sync.Mutex
	status  string
	since   time.Time
	thought string
	tail    []styled.Text
	calls   []*runningCall
	hidden  int // by open questions
}

type runningCall struct {
	name     string
	args     string
	started  time.Time
	progress mcp.Progress // guarded by the board
}

func (b *board) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

// busy shows a status until done is called.
func (b *board) busy(status string) (done func()) {
	b.update(func() { b.status, b.since, b.thought = status, time.Now(), "" })
	return func() { b.update(func() { b.status = "" }) }
}

// hide empties the board until restore is called, so that a question stands alone.
func (b *board) hide() (restore func()) {
	b.update(func() { b.hidden++ })
	return func() { b.update(func() { b.hidden-- }) }
}

func (b *board) think(piece string) {
	b.update(func() {
		b.thought += piece
		b.thought = b.thought[max(len(b.thought)-gistBytes, 0):]
	})
}

func (b *board) setTail(lines []styled.Text) { b.update(func() { b.tail, b.thought = lines, "" }) }

func (b *board) start(name string, args json.RawMessage) *runningCall {
	call := &runningCall{name: name, started: time.Now()}
	var compact bytes.Buffer
	if json.Compact(&compact, args) == nil && compact.String() != "{}" {
		call.args = gist(compact.String())
	}
	b.update(func() { b.calls = append(b.calls, call) })
	return call
}

func (b *board) advance(call *runningCall, p mcp.Progress) {
	p.Message = gist(p.Message)
	b.update(func() { call.progress = p })
}

func (b *board) finish(call *runningCall) {
	b.update(func() { b.calls = slices.DeleteFunc(b.calls, func(c *runningCall) bool { return c == call }) })
}

// view is the board as a [console.View].
func (b *board) view(width int) (lines []styled.Text) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.hidden > 0 {
		return nil
	}
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	spinner := styled.Cyan.Line(string(frames[time.Now().UnixMilli()/80%int64(len(frames))])) + " "
	lines = slices.Clone(b.tail)

	var rows [][]styled.Text
	for _, call := range b.calls[:min(len(b.calls), shownRows)] {
		detail := call.progress.Message
		if detail == "" {
			detail = call.args
		}
		name := styled.Bold.Line(call.name).Cut(min(max(width-barCells-14, 10), 38)) // the bar must stay in sight
		rows = append(rows, []styled.Text{spinner + name, bar(call), styled.Dim.Line(clock(call.started)), styled.Dim.Line(detail)})
	}
	lines = append(lines, styled.Columns(rows, width)...)
	if more := len(b.calls) - len(rows); more > 0 {
		lines = append(lines, styled.Dim.Linef("  and %d more", more))
	}
	if len(lines) > 0 || b.status == "" {
		return lines
	}
	if thought := styled.Dim.And(styled.Italic).Line(strings.ToValidUTF8(b.thought, "")).Wrap(width - 2); b.thought != "" {
		lines = styled.Indent(thought[max(len(thought)-2, 0):], "  ", "  ")
	}
	return append(lines, spinner+styled.Plain.Line(b.status)+styled.Dim.Linef(" %s · Ctrl-C cancels", clock(b.since)))
}

// bar shows how far a call has come, or sweeps to and fro if that is not known.
func bar(call *runningCall) styled.Text {
	from, to, label := 0, 0, styled.Text("")
	if p := call.progress; p.Total > 0 {
		share := math.Min(math.Max(p.Progress/p.Total, 0), 1)
		to, label = int(share*barCells), styled.Plain.Linef("%3.0f%%", share*100)
	} else {
		const cells, turn = 4, barCells - 4
		from = int(time.Since(call.started).Milliseconds()/80) % (2 * turn)
		from = min(from, 2*turn-from)
		if to = from + cells; p.Progress > 0 {
			label = styled.Plain.Linef("%4.6g", p.Progress)
		}
	}
	rest := func(n int) styled.Text { return styled.Dim.Line(strings.Repeat("─", n)) }
	return rest(from) + styled.Green.Line(strings.Repeat("━", to-from)) + rest(barCells-to) + " " + label
}

func clock(since time.Time) string { return time.Since(since).Truncate(time.Second).String() }

// gist returns the start of a text that may be huge.
func gist(text string) string {
	if len(text) <= gistBytes {
		return text
	}
	return strings.ToValidUTF8(text[:gistBytes], "") + "…"
}
