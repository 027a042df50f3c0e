package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/store"
)

// record is the stored format of a turn.
type record struct {
	Version    int             `json:"version"`
	Status     state.Status    `json:"status"`
	LeaseUntil time.Time       `json:"leaseUntil,omitzero"`
	Turn       json.RawMessage `json:"turn"`
}

func (r *record) busy() bool { return r.Status == state.Running && time.Now().Before(r.LeaseUntil) }

// A journal is one process's hold on a stored turn. Each write is conditional on
// the one before, so a process that has lost the turn can start nothing more,
// whatever the clocks say.
type journal struct {
	store  store.Store
	id     string
	key    string
	limits Limits

	// writing orders the turn's writes and the lease's. It is a channel so that
	// no mutex is held around the user's Store.
	writing  chan struct{}
	last     record
	revision store.Revision
}

// newJournal puts the user in the key, so that an ID is useless to another.
func (a *Agent) newJournal(id string) *journal {
	return &journal{
		store: a.opts.Store, id: id, limits: a.opts.Limits, writing: make(chan struct{}, 1),
		key: "agent/turn/" + url.PathEscape(a.session.User()) + "/" + url.PathEscape(id),
	}
}

// load reads a stored turn.
func (a *Agent) load(ctx context.Context, id string) (*journal, *state.Turn, error) {
	if a.opts.Store == nil {
		return nil, nil, errNoStore
	}
	j, s := a.newJournal(id), new(state.Turn)
	item, err := j.store.Get(ctx, j.key)
	if err == nil {
		err = decodeStored(item.Value, &j.last)
	}
	if err == nil {
		if err = json.Unmarshal(j.last.Turn, s); err == nil {
			err = validate(s, j.last.Status)
		}
		if err != nil {
			err = fmt.Errorf("%w: %w", store.ErrDamaged, err)
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("agent: reading turn %q: %w", id, err)
	}
	j.revision = item.Revision
	return j, s, nil
}

func validate(s *state.Turn, st state.Status) error {
	if !slices.Contains([]state.Status{state.Suspended, state.Running, state.Interrupted, state.Finished}, st) || len(s.Messages) == 0 {
		return errors.New("the turn has no known status or no messages")
	}
	if err := s.Validate(); err != nil {
		return err
	}
	return (&Conversation{Messages: s.History()}).Validate()
}

// Save implements [state.Journal].
func (j *journal) Save(ctx context.Context, st state.Status, s *state.Turn) error {
	data, err := json.Marshal(s)
	if err != nil {
		return fmt.Errorf("agent: encoding the turn: %w", err)
	}
	return j.write(ctx, func(r *record) { r.Status, r.Turn = st, data })
}

// write outlasts ctx: what a canceled turn did must still be recorded, and a
// write cut short would leave the revision unknown.
func (j *journal) write(ctx context.Context, edit func(*record)) error {
	j.writing <- struct{}{}
	defer func() { <-j.writing }()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(j.limits.Lease, 10*time.Second))
	defer cancel()

	r := record{Version: formatVersion, Status: j.last.Status, Turn: j.last.Turn}
	if edit(&r); r.Status == state.Running {
		r.LeaseUntil = time.Now().Add(j.limits.Lease).UTC()
	}
	data, err := json.Marshal(r)
	if err != nil {
		return fmt.Errorf("agent: encoding the turn: %w", err)
	}
	revision, err := j.store.Put(ctx, j.key, data, store.PutOptions{
		IfRevision: j.revision, IfAbsent: j.revision == "", TTL: max(j.limits.Retention, j.limits.Lease),
	})
	switch {
	case errors.Is(err, store.ErrConflict):
		return ErrBusy
	case err != nil:
		return fmt.Errorf("agent: storing the turn: %w", err)
	}
	j.last, j.revision = r, revision
	return nil
}

// keepAlive renews the lease until stop is called, and calls lost if another
// process has taken the turn. Other failures are left to the next save.
func (j *journal) keepAlive(ctx context.Context, lost func(error)) (stop func()) {
	if j == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		ticker := time.NewTicker(max(j.limits.Lease/3, time.Millisecond))
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				err := guard("the store", func() error { return j.write(ctx, func(*record) {}) })
				if errors.Is(err, ErrBusy) {
					lost(err)
				}
			}
		}
	})
	return func() { cancel(); wg.Wait() }
}
