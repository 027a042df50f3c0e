package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/patchbay/patchbay/agent/internal/journal"
	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/store"
)

// A storedTurn is one process's hold on a turn in the store. Each write is
// conditional on the one before, so a process that has lost the turn can start
// nothing more, whatever the clocks say.
type storedTurn struct {
	id     string
	limits Limits

	// writing orders the turn's writes and the lease's. It is a channel so that
	// no mutex is held around the user's Store.
	writing chan struct{}
	log     *journal.Turn
}

func (a *Agent) newStoredTurn(id string) *storedTurn {
	return &storedTurn{id: id, limits: a.opts.Limits, writing: make(chan struct{}, 1), log: journal.NewTurn(a.opts.Store, a.session.User(), id)}
}

// load reads a stored turn.
func (a *Agent) load(ctx context.Context, id string) (*storedTurn, *state.Turn, error) {
	if a.opts.Store == nil {
		return nil, nil, errNoStore
	}
	j := a.newStoredTurn(id)
	s, err := j.log.Load(ctx)
	if err == nil {
		if err = (&Conversation{Messages: s.History()}).Validate(); err != nil {
			err = fmt.Errorf("%w: %w", store.ErrDamaged, err)
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("agent: reading turn %q: %w", id, err)
	}
	return j, s, nil
}

// Save implements [state.Journal]. It outlasts ctx: what a canceled turn did must
// still be recorded, and a write cut short may or may not have happened.
func (j *storedTurn) Save(ctx context.Context, status state.Status, s *state.Turn) error {
	j.writing <- struct{}{}
	defer func() { <-j.writing }()
	switch err := j.log.Save(context.WithoutCancel(ctx), status, s, j.limits.Lease, max(j.limits.Retention, j.limits.Lease)); {
	case errors.Is(err, store.ErrConflict):
		return ErrBusy
	case err != nil:
		return fmt.Errorf("agent: storing the turn: %w", err)
	}
	return nil
}

// keepAlive renews the lease until stop is called, and calls lost if another
// process has taken the turn. Other failures are left to the next save.
func (j *storedTurn) keepAlive(ctx context.Context, lost func(error)) (stop func()) {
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
				if err := j.Save(ctx, state.Running, nil); errors.Is(err, ErrBusy) {
					lost(err)
				}
			}
		}
	})
	return func() { cancel(); wg.Wait() }
}
