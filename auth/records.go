package auth

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/store"
)

const recordVersion = 1

// The kinds of record. A store key is "auth/", the kind, "/" and a digest.
const (
	kindGrant        = "grant"        // tokens, by user, resource and issuer
	kindCurrent      = "current"      // the issuer whose grant is in use, by user and resource
	kindChallenge    = "challenge"    // the last challenge that awaits a login, likewise
	kindLease        = "lease"        // held while refreshing, likewise
	kindPending      = "pending"      // a login under way, by user, resource and state
	kindRegistration = "registration" // a dynamic client, by issuer, name and redirect URL
	kindBinding      = "binding"      // the issuer of a pre-registered client, by resource and client
)

type record[T any] struct {
	Version int `json:"version"`
	Data    *T  `json:"data"`
}

// digest hashes parts so that no choice of them can pass for another.
func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:20])
}

func sharedKey(kind string, parts ...string) string { return "auth/" + kind + "/" + digest(parts...) }

// key returns a store key that belongs to this user and resource.
func (c *Client) key(kind string, parts ...string) string {
	return sharedKey(kind, append([]string{c.identity}, parts...)...)
}

// read returns the record under key, or nil if there is none.
func read[T any](ctx context.Context, s store.Store, key string) (*T, store.Revision, error) {
	item, err := s.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	// The decoder's own error is dropped: it may quote a token.
	var r record[T]
	err = json.Unmarshal(item.Value, &r)
	if r.Version > recordVersion {
		return nil, "", fmt.Errorf("%w: %s has version %d, and this release reads %d", store.ErrNewerFormat, key, r.Version, recordVersion)
	}
	if err != nil || r.Version < 1 || r.Data == nil {
		return nil, "", fmt.Errorf("%w: %s", store.ErrDamaged, key)
	}
	return r.Data, item.Revision, nil
}

// swap writes data if key is still at rev, where "" stands for absent.
func swap[T any](ctx context.Context, s store.Store, key string, rev store.Revision, data *T, ttl time.Duration) (store.Revision, error) {
	value, err := json.Marshal(record[T]{Version: recordVersion, Data: data})
	if err != nil {
		return "", err
	}
	return s.Put(ctx, key, value, store.PutOptions{IfRevision: rev, IfAbsent: rev == "", TTL: ttl})
}

// discard deletes the record under key if it is readable and obsolete. Failing
// is harmless: nothing depends on the record's absence.
func discard[T any](ctx context.Context, s store.Store, key string, obsolete func(*T) bool) {
	if data, rev, _ := read[T](ctx, s, key); data != nil && obsolete(data) {
		_ = s.Delete(ctx, key, store.DeleteOptions{IfRevision: rev})
	}
}

// replace writes data over whatever is under key, unless that cannot be read.
func replace[T any](ctx context.Context, s store.Store, key string, data *T, ttl time.Duration) (store.Revision, error) {
	for {
		_, rev, err := read[T](ctx, s, key)
		if err != nil {
			return "", err
		}
		if rev, err = swap(ctx, s, key, rev, data, ttl); !errors.Is(err, store.ErrConflict) || ctx.Err() != nil {
			return rev, err
		}
	}
}
