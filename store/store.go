package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"
)

// Errors that every Store reports through [errors.Is].
var (
	// ErrNotFound means that the key is absent or has expired.
	ErrNotFound = errors.New("store: not found")
	// ErrConflict means that a write's condition did not hold. Nothing changed.
	ErrConflict = errors.New("store: changed by someone else")
	// ErrDamaged means that stored data cannot be read. It is left as it is.
	ErrDamaged = errors.New("store: damaged data")
	// ErrNewerFormat means that a later release wrote the data. It is left as it is.
	ErrNewerFormat = errors.New("store: data in a newer format")
)

// A Store maps keys to values, both arbitrary bytes. Each write is atomic.
// It is safe for concurrent use, and keeps no slice that it is given or returns.
// An expired key behaves in every way as an absent one.
type Store interface {
	// Get returns the item under key, or ErrNotFound.
	Get(ctx context.Context, key string) (Item, error)
	// Put replaces the value and the expiry of key and returns the new
	// revision, or ErrConflict if a condition in opts does not hold.
	Put(ctx context.Context, key string, value []byte, opts PutOptions) (Revision, error)
	// Delete removes key, or returns ErrConflict if the condition in opts does
	// not hold. Without a condition, an absent key is no error.
	Delete(ctx context.Context, key string, opts DeleteOptions) error
	// Keys returns the keys that start with prefix, sorted. It is not a
	// snapshot: a key written or deleted meanwhile may or may not appear.
	Keys(ctx context.Context, prefix string) ([]string, error)
}

// A Revision identifies one write. It is opaque, never empty, and never used
// again, not even after its key is deleted and made anew.
type Revision string

// An Item is a value and the write that it came from.
type Item struct {
	Value    []byte
	Revision Revision
}

// PutOptions qualifies a write. The zero value writes always and for good.
type PutOptions struct {
	// IfRevision, if set, writes only if the key is at this revision.
	IfRevision Revision
	// IfAbsent writes only if the key does not exist.
	IfAbsent bool
	// TTL, if set, is the time after which the key expires.
	TTL time.Duration
}

// Validate reports options that make no sense. Every Put starts with it.
func (o PutOptions) Validate() error {
	if o.TTL < 0 {
		return fmt.Errorf("store: negative TTL %v", o.TTL)
	}
	if o.IfAbsent && o.IfRevision != "" {
		return errors.New("store: IfAbsent and IfRevision exclude each other")
	}
	return nil
}

// DeleteOptions qualifies a deletion. The zero value deletes always.
type DeleteOptions struct {
	// IfRevision, if set, deletes only if the key is at this revision. Of
	// several callers that race with one revision, exactly one succeeds.
	IfRevision Revision
}

// entry is an item as Memory and Dir hold it. The zero entry is an absent key.
type entry struct {
	Item
	key     string
	expires time.Time // zero for never
}

func newEntry(key string, value []byte, ttl time.Duration) entry {
	e := entry{key: key, Item: Item{Value: value, Revision: Revision(rand.Text())}}
	if ttl > 0 {
		e.expires = time.Now().Add(ttl)
	}
	return e
}

func (e entry) absent() bool { return e.Revision == "" }

func (e entry) expired() bool { return !e.expires.IsZero() && !time.Now().Before(e.expires) }

// admits returns ErrConflict unless e meets a write's conditions.
func (e entry) admits(ifRevision Revision, ifAbsent bool) error {
	if ifAbsent && !e.absent() || ifRevision != "" && ifRevision != e.Revision {
		return ErrConflict
	}
	return nil
}
