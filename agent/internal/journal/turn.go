package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/store"
)

// turnVersion is that of a turn outside any thread. Version 1 was not a log: its
// one key held the whole turn.
const turnVersion = 2

// The user is in each key, so that an ID is useless to another.
func prefix(kind, user string) string { return "agent/" + kind + "/" + url.PathEscape(user) + "/" }

// ResultsOf returns what the keys of a user's kept results start with, outside
// any thread.
func ResultsOf(user string) string { return prefix("result", user) }

// PrefixesOf returns what all keys start with that an Agent writes for a user.
func PrefixesOf(user string) []string {
	return []string{prefix("turn", user), prefix("history", user), ResultsOf(user)}
}

// A Turn is the log of a turn outside any thread. It starts with the whole
// conversation, but shares those segments with the conversation's earlier turns.
// Only one goroutine at a time may use it.
type Turn struct {
	log   Log[turnMeta]
	saved *state.Turn // what the log's entries add up to
}

type turnMeta struct {
	Status     state.Status `json:"status"`
	LeaseUntil time.Time    `json:"leaseUntil,omitzero"`
}

// NewTurn returns a turn that is yet to be loaded or saved.
func NewTurn(s store.Store, user, id string) *Turn {
	return &Turn{log: Log[turnMeta]{
		Store: Guard(s), Version: turnVersion, Key: prefix("turn", user) + url.PathEscape(id), Prefix: prefix("history", user), Shared: true,
	}}
}

// Status is what was last loaded or saved.
func (t *Turn) Status() state.Status { return t.log.Meta().Status }

// Busy reports whether a process had the turn under a lease that still holds.
func (t *Turn) Busy() bool {
	return t.Status() == state.Running && time.Now().Before(t.log.Meta().LeaseUntil)
}

// Load reads the turn. It does not look into the messages.
func (t *Turn) Load(ctx context.Context) (*state.Turn, error) {
	item, err := t.log.Store.Get(ctx, t.log.Key)
	if err != nil {
		return nil, err
	}
	var first struct {
		Version int `json:"version"`
		turnMeta
		Turn state.Turn `json:"turn"`
	}
	if err := Decode(item.Value, turnVersion, &first); err != nil {
		return nil, err
	}
	s := &first.Turn
	if first.Version == 1 { // the next Save replaces it with a log
		t.log.head.Meta, t.log.revision = first.turnMeta, item.Revision
	} else if s, err = t.replay(ctx, item); err != nil {
		return nil, err
	}
	known := []state.Status{state.Suspended, state.Running, state.Interrupted, state.Finished}
	if err = s.Validate(); !slices.Contains(known, t.Status()) || len(s.Messages) == 0 {
		err = errors.New("the turn has no known status or no messages")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	if first.Version > 1 {
		t.saved = s.Clone()
	}
	return s, nil
}

func (t *Turn) replay(ctx context.Context, head store.Item) (*state.Turn, error) {
	if err := t.log.use(head); err != nil {
		return nil, err
	}
	entries, err := t.log.Entries(ctx, 0)
	if errors.Is(err, store.ErrConflict) {
		return nil, store.ErrNotFound
	}
	s := new(state.Turn)
	for _, data := range entries {
		var c Change
		if err := json.Unmarshal(data, &c); err != nil {
			return nil, fmt.Errorf("%w: %w", store.ErrDamaged, err)
		}
		if err := c.Apply(s); err != nil {
			return nil, err
		}
	}
	return s, err
}

// Save stores a status and what has changed in s, which may be nil for nothing.
// A running turn is leased for lease. It fails with [store.ErrConflict] if someone
// else has written since.
func (t *Turn) Save(ctx context.Context, status state.Status, s *state.Turn, lease, ttl time.Duration) error {
	var entries []Entry
	if s != nil {
		changes, err := Diff(t.saved, s)
		if err != nil {
			return err
		}
		for _, c := range changes {
			data, err := json.Marshal(c)
			if err != nil {
				return err
			}
			entries = append(entries, Entry{Data: data})
		}
	}
	m := turnMeta{Status: status}
	if status == state.Running {
		m.LeaseUntil = time.Now().Add(lease).UTC()
	}
	err := t.log.Append(ctx, m, ttl, entries...)
	if err == nil && s != nil {
		t.saved = s.Clone()
	}
	return err
}
