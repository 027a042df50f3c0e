package thread

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/internal/journal"
	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/llm"
)

// Updates above attachBytes are kept beside the log, since only Follow reads them.
const attachBytes = 8 << 10

// A draft is what is yet to be appended to a thread's log.
type draft struct {
	turn    *state.Turn // as it will then be
	cursor  Cursor
	entries []journal.Entry
	err     error // of encoding, which spoils the draft

	// The latest pieces of text, which become one entry.
	piece Update
	text  strings.Builder
}

// setTurn adds what has changed in t, and reports whether anything has.
func (d *draft) setTurn(t *state.Turn) bool {
	changes, err := journal.Diff(d.turn, t)
	d.err = errors.Join(d.err, err)
	for _, c := range changes {
		d.add(entry{Change: c}, nil)
	}
	d.turn = t.Clone()
	return len(changes) > 0
}

// addMessage adds m to the turn. One with an ID is also an update.
func (d *draft) addMessage(id string, m llm.Message) {
	e := entry{Change: journal.Change{Message: &m}, Sent: id}
	if id != "" {
		e.Cursor = d.advance(1)
	}
	d.add(e, nil)
	d.turn.Messages = append(d.turn.Messages, m)
}

func (d *draft) advance(places int) Cursor {
	d.cursor += Cursor(places)
	return d.cursor
}

// report adds an update, and returns it with its cursor.
func (d *draft) report(u Update) Update {
	if !u.streamed() {
		u.Cursor = d.advance(1)
		d.addUpdate(u)
		return u
	}
	if !u.continues(&d.piece) {
		d.endText()
	}
	u.Event.Text = strings.ToValidUTF8(u.Event.Text, "\uFFFD") // or JSON would change its length
	u.Cursor = d.advance(len(u.Event.Text))
	d.piece = u
	d.text.WriteString(u.Event.Text)
	return u
}

// statusChange returns an update as it is stored.
func statusChange(status Status, failure *Failure, questions ...agent.Question) Update {
	u := Update{Kind: StatusChange, Status: status, Failure: failure}
	for _, q := range questions {
		u.Questions = append(u.Questions, agent.Question{ID: q.ID, Agent: q.Agent, Call: q.Call, Login: q.Login})
	}
	return u
}

func (d *draft) endText() {
	if d.text.Len() > 0 {
		d.piece.Event.Text = d.text.String()
		d.text.Reset()
		d.addUpdate(d.piece)
	}
}

func (d *draft) addUpdate(u Update) {
	e := entry{Cursor: u.Cursor}
	u.Cursor = 0
	data, err := json.Marshal(u)
	d.err = errors.Join(d.err, err)
	if len(data) <= attachBytes {
		e.Update = data
		d.add(e, nil)
		return
	}
	e.Attached = "update-" + rand.Text()
	d.add(e, map[string][]byte{e.Attached: data})
}

func (d *draft) add(e entry, attached map[string][]byte) {
	d.endText()
	data, err := json.Marshal(e)
	d.err = errors.Join(d.err, err)
	d.entries = append(d.entries, journal.Entry{Data: data, Attached: attached})
}

func (d *draft) empty() bool { return len(d.entries) == 0 && d.text.Len() == 0 }

// pending returns the entries, which stay in the draft until they are dropped.
func (d *draft) pending() ([]journal.Entry, error) {
	d.endText()
	return slices.Clone(d.entries), d.err
}

func (d *draft) drop(n int) { d.entries = slices.Delete(d.entries, 0, min(n, len(d.entries))) }
