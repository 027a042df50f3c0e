package contain

import (
	"context"

	"github.com/patchbay/patchbay/store"
)

// Store returns a Store whose methods fail where those of s panic.
func Store(s store.Store) store.Store {
	if _, done := s.(safeStore); done || s == nil {
		return s
	}
	return safeStore{s}
}

type safeStore struct{ store store.Store }

func (s safeStore) Get(ctx context.Context, key string) (_ store.Item, err error) {
	defer Recover(&err)
	return s.store.Get(ctx, key)
}

func (s safeStore) Put(ctx context.Context, key string, value []byte, opts store.PutOptions) (_ store.Revision, err error) {
	defer Recover(&err)
	return s.store.Put(ctx, key, value, opts)
}

func (s safeStore) Delete(ctx context.Context, key string, opts store.DeleteOptions) (err error) {
	defer Recover(&err)
	return s.store.Delete(ctx, key, opts)
}

func (s safeStore) Keys(ctx context.Context, prefix string) (_ []string, err error) {
	defer Recover(&err)
	return s.store.Keys(ctx, prefix)
}
