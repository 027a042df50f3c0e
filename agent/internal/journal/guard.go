package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/store"
)

// ErrStore marks a failure of the store itself, as opposed to what it says
// about a key.
var ErrStore = errors.New("the store failed")

// storeTimeout keeps a store that has gone silent from holding a turn for good.
const storeTimeout = 15 * time.Second

// Guard returns s with a time limit on each read and write, its panics
// contained, and its failures marked with [ErrStore].
func Guard(s store.Store) store.Store { return guarded{contain.Store(s)} }

type guarded struct{ inner store.Store }

func (g guarded) Get(ctx context.Context, key string) (store.Item, error) {
	return guard(ctx, storeTimeout, func(ctx context.Context) (store.Item, error) { return g.inner.Get(ctx, key) })
}

func (g guarded) Put(ctx context.Context, key string, value []byte, opts store.PutOptions) (store.Revision, error) {
	return guard(ctx, storeTimeout, func(ctx context.Context) (store.Revision, error) { return g.inner.Put(ctx, key, value, opts) })
}

func (g guarded) Delete(ctx context.Context, key string, opts store.DeleteOptions) error {
	_, err := guard(ctx, storeTimeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, g.inner.Delete(ctx, key, opts) })
	return err
}

// Keys has longer, since some stores look at every key.
func (g guarded) Keys(ctx context.Context, prefix string) ([]string, error) {
	return guard(ctx, 20*storeTimeout, func(ctx context.Context) ([]string, error) { return g.inner.Keys(ctx, prefix) })
}

func guard[T any](ctx context.Context, limit time.Duration, op func(context.Context) (T, error)) (v T, err error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if v, err = op(limited); err == nil || ctx.Err() != nil {
		return v, err
	}
	for _, verdict := range []error{store.ErrNotFound, store.ErrConflict, store.ErrDamaged, store.ErrNewerFormat} {
		if errors.Is(err, verdict) {
			return v, err
		}
	}
	return v, fmt.Errorf("%w: %w", ErrStore, err)
}
