package thread

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/internal/journal"
	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/store"
)

const (
	formatVersion = 1
	maxIDBytes    = 16 << 10
	// dispatchGrace is how long a dispatched turn may lack an owner before it
	// counts as interrupted.
	dispatchGrace = time.Minute
)

// A thread is a [journal.Log] under thread/USER/head/ID, with its parts under
// thread/USER/part/ID/. USER and ID are hashes, so that no name is a prefix of
// another, or too long for a store.
func headsOf(user string) string { return "thread/" + hash(user) + "/head/" }
func partsOf(user string) string { return "thread/" + hash(user) + "/part/" }

func hash(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x", sum[:20])
}

// meta is the metadata of a thread's log. While a turn has an Owner, only that
// one appends entries; others change only Title, Stop, Asking and Answers. Its
// slices and maps are replaced, never written to.
type meta struct {
	ID      []byte    `json:"id"` // not a string, which JSON would make valid UTF-8
	Title   string    `json:"title,omitempty"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	Cursor  Cursor    `json:"cursor"`

	Turn    string   `json:"turn,omitempty"`
	Status  Status   `json:"status"`
	Failure *Failure `json:"failure,omitempty"`
	// Open says that the turn can go on from its stored state. Otherwise a retry
	// is a new turn.
	Open       bool `json:"open,omitempty"`
	Dispatched bool `json:"dispatched,omitempty"`

	Owner string    `json:"owner,omitempty"`
	Until time.Time `json:"until,omitzero"`
	Stop  bool      `json:"stop,omitempty"`

	Asking   []question                   `json:"asking,omitempty"`
	Answers  map[string]*mcp.ElicitResult `json:"answers,omitempty"`
	Declined []string                     `json:"declined,omitempty"` // the servers that the user will not log in to
}

func (m *meta) held() bool { return m.Owner != "" && time.Now().Before(m.Until) }

// status is the stored Status in the light of the lease.
func (m *meta) status() Status {
	switch {
	case m.Status != Running:
		return m.Status
	case m.held() && len(m.Asking) > 0:
		return Waiting
	case m.held(), m.Dispatched && time.Since(m.Until) < dispatchGrace:
		return Running
	}
	return Interrupted
}

// release leaves the turn with a status and no owner.
func (m *meta) release(status Status, failure *Failure) {
	m.Status, m.Failure, m.Updated = status, failure, time.Now().UTC()
	m.Owner, m.Until, m.Asking, m.Answers = "", time.Time{}, nil, nil
	if status == Running {
		m.Until = m.Updated
	}
}

func (m *meta) info() Info {
	return Info{ID: string(m.ID), Title: m.Title, Created: m.Created, Updated: m.Updated, Status: m.status(), Failure: m.Failure, Cursor: m.Cursor}
}

// An entry of a thread's log is a change of the turn, an update, or both: a
// user's message is stored once, in the change.
type entry struct {
	journal.Change
	Update json.RawMessage `json:"update,omitempty"`
	// Attached names the attachment that holds the update, if it is large.
	Attached string `json:"attached,omitempty"`
	// Sent is the ID of a user's message, and Cursor that of the update.
	Sent   string `json:"sent,omitempty"`
	Cursor Cursor `json:"cursor,omitempty"`
	// Rewound is the ID of the message that is taken back.
	Rewound string `json:"rewound,omitempty"`
}

// A sent message is one of the user's.
type sent struct {
	id     string
	index  int // among the turn's messages
	cursor Cursor
}

// A record is a thread as far as it has been read.
type record struct {
	key    Key
	log    journal.Log[meta]
	recent *recent
	contents
}

func (t *Threads) record(key Key) *record {
	id := hash(key.ID)
	return &record{key: key, recent: t.recent, contents: contents{turn: new(state.Turn)}, log: journal.Log[meta]{
		Store: t.store, Version: formatVersion, Key: headsOf(key.User) + id, Prefix: partsOf(key.User) + id + "/",
	}}
}

// open returns an unread record. If a turn of this replica has ended in the
// thread and could not be stored, it tries that first.
func (t *Threads) open(key Key) *record {
	if r := t.local(key); r != nil && r.ended() {
		_ = r.flush() // reading will fail likewise
	}
	return t.record(key)
}

func (r *record) exists() bool { return r.log.Meta().Status != "" }

// head reads the thread's metadata.
func (r *record) head(ctx context.Context) (meta, error) {
	err := r.log.Read(ctx)
	if r.log.ID() != r.logID {
		r.contents = contents{logID: r.log.ID(), turn: new(state.Turn)}
	}
	if err == nil && !r.exists() {
		err = store.ErrNotFound
	}
	return r.log.Meta(), r.failed("reading", err)
}

// load brings the record up to date.
func (r *record) load(ctx context.Context) (meta, error) {
	m, _, err := r.loadSince(ctx, math.MaxUint64)
	return m, err
}

// loadSince also returns new entries, with at least all that lie after a cursor.
func (r *record) loadSince(ctx context.Context, after Cursor) (meta, []entry, error) {
	for {
		m, err := r.head(ctx)
		if err != nil {
			return m, nil, err
		}
		if c, ok := r.recent.get(r.key); ok && c.logID == r.logID && r.read < c.read && c.read <= r.log.Len() && c.cursor <= after {
			r.contents = c.clone()
		}
		entries, err := r.catchUp(ctx)
		if err == nil && len(entries) > 0 {
			r.recent.put(r.key, r.contents)
		}
		if !errors.Is(err, store.ErrConflict) {
			return m, entries, r.failed("reading", err)
		}
	}
}

func (r *record) catchUp(ctx context.Context) ([]entry, error) {
	raw, err := r.log.Entries(ctx, r.read)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(raw))
	for i := range entries {
		e := &entries[i]
		if err := json.Unmarshal(raw[i], e); err != nil {
			return nil, fmt.Errorf("%w: %w", store.ErrDamaged, err)
		}
		r.bytes, r.cursor = r.bytes+len(raw[i]), max(r.cursor, e.Cursor)
		if e.Sent != "" && e.Message != nil {
			r.sent = append(r.sent, sent{id: e.Sent, index: len(r.turn.Messages), cursor: e.Cursor})
		}
		if err := e.Apply(r.turn); err != nil {
			return nil, err
		}
		if e.Keep != nil {
			r.sent = slices.DeleteFunc(r.sent, func(s sent) bool { return s.index >= *e.Keep })
		}
	}
	r.read += len(entries)
	if len(entries) > 0 {
		if err := validate(r.turn); err != nil {
			return nil, fmt.Errorf("%w: %w", store.ErrDamaged, err)
		}
	}
	return entries, nil
}

func validate(t *state.Turn) error {
	if len(t.Messages) == 0 && len(t.Calls) > 0 {
		return errors.New("the turn has calls but no messages")
	}
	if err := t.Validate(); err != nil {
		return err
	}
	return (&agent.Conversation{Messages: t.History()}).Validate()
}

func (r *record) find(messageID string) (sent, bool) {
	if i := slices.IndexFunc(r.sent, func(s sent) bool { return s.id == messageID }); i >= 0 {
		return r.sent[i], true
	}
	return sent{}, false
}

// update returns the update in an entry that has a Cursor.
func (r *record) update(ctx context.Context, e *entry) (u Update, err error) {
	switch data := e.Update; {
	case e.Sent != "" && e.Message != nil:
		u = Update{Kind: UserMessage, MessageID: e.Sent, Message: *e.Message}
	case e.Rewound != "":
		u = Update{Kind: Rewound, MessageID: e.Rewound}
	default:
		if e.Attached != "" {
			if data, err = r.log.Attachment(ctx, e.Attached); err != nil {
				return u, r.failed("reading", err)
			}
		}
		if err := json.Unmarshal(data, &u); err != nil {
			return u, r.failed("reading", fmt.Errorf("%w: %w", store.ErrDamaged, err))
		}
	}
	u.Cursor = e.Cursor
	return u, nil
}

// result describes a record that is loaded.
func (r *record) result(ctx context.Context) (*agent.Result, error) {
	m := r.log.Meta()
	d := &state.Driver{ID: m.Turn, Turn: r.turn, Status: state.Finished}
	if m.Open {
		d.Status = state.Interrupted
	}
	res, err := new(agent.Agent).Lookup(state.Drive(ctx, d), m.Turn)
	switch {
	case err != nil || res.Suspension == nil:
	case m.status() == Waiting && len(m.Asking) > 0:
		res.Suspension.Questions, err = public(m.Asking)
	case m.status() == Running: // they cannot be answered yet
		res.Suspension.Questions = []agent.Question{}
	}
	return res, err
}

func (r *record) failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("thread: %s %.80q: %w", doing, r.key.ID, err)
}
