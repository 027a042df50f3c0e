package thread

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/patchbay/patchbay/agent/internal/journal"
	"github.com/patchbay/patchbay/store"
)

const (
	maxTitleBytes = 1 << 10
	maxPage       = 1000
)

// placeForm matches a thread's place in a listing: when it was updated, and its log's ID.
var placeForm = regexp.MustCompile(`^\d{14}\.\d{9}\w+$`)

// ListOptions select a page of threads. The zero value is the first.
type ListOptions struct {
	// Limit bounds the page. The default is 50, and the most is 1,000.
	Limit int
	// After is the Next of the page before.
	After string
}

// A Page is some of a user's threads.
type Page struct {
	Threads []Info `json:"threads"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// List returns a user's threads, the latest updated first. It reads one small
// record for each of them, whatever the page. If some are damaged or from a newer
// release, it returns the others together with an error.
func (t *Threads) List(ctx context.Context, user string, opts ListOptions) (Page, error) {
	after, err := base64.RawURLEncoding.DecodeString(opts.After)
	switch {
	case err != nil || len(after) > 0 && !placeForm.Match(after):
		return Page{}, invalid("/after", "format", "After is not the Next of a Page")
	case opts.Limit < 0:
		return Page{}, invalid("/limit", "minimum", "the limit is negative")
	case opts.Limit > maxPage:
		return Page{}, overLimit("threads in a page", maxPage)
	}
	type listed struct {
		place string
		info  Info
	}
	var mu sync.Mutex
	var all []listed
	err = t.eachHead(ctx, user, func(log *journal.Log[meta]) error {
		m := log.Meta()
		place := m.Updated.UTC().Format("20060102150405.000000000") + log.ID()
		if m.Status != "" && (len(after) == 0 || place < string(after)) {
			mu.Lock()
			defer mu.Unlock()
			all = append(all, listed{place, m.info()})
		}
		return nil
	})
	if err != nil && !unreadable(err) {
		return Page{}, err
	}
	slices.SortFunc(all, func(a, b listed) int { return strings.Compare(b.place, a.place) })
	page := Page{Threads: []Info{}}
	if limit := cmp.Or(opts.Limit, 50); len(all) > limit {
		all, page.Next = all[:limit], base64.RawURLEncoding.EncodeToString([]byte(all[limit-1].place))
	}
	for _, l := range all {
		page.Threads = append(page.Threads, l.info)
	}
	return page, err
}

func unreadable(err error) bool {
	return !errors.Is(err, ErrStore) && (errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNewerFormat))
}

// eachKey calls do for the keys with a prefix, several at once. What is
// unreadable does not keep it from the rest.
func (t *Threads) eachKey(ctx context.Context, prefix string, do func(key string) error) error {
	keys, skipped := t.store.Keys(ctx, prefix)
	if skipped != nil && !unreadable(skipped) {
		return fmt.Errorf("thread: %w", skipped)
	}
	var once sync.Once
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, key := range keys {
		group.Go(func() error {
			if err := failed.Err(); err != nil {
				return err
			}
			err := do(key)
			if unreadable(err) {
				once.Do(func() { skipped = err })
			} else if !errors.Is(err, store.ErrNotFound) {
				return err
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil || skipped != nil {
		return fmt.Errorf("thread: %w", cmp.Or(err, skipped))
	}
	return nil
}

func (t *Threads) eachHead(ctx context.Context, user string, do func(*journal.Log[meta]) error) error {
	return t.eachKey(ctx, headsOf(user), func(key string) error {
		log := &journal.Log[meta]{Store: t.store, Version: formatVersion, Key: key}
		if err := log.Read(ctx); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		return do(log)
	})
}

// Rename gives a thread a title of at most 1 KiB, also while a turn runs.
func (t *Threads) Rename(ctx context.Context, key Key, title string) error {
	if len(title) > maxTitleBytes {
		return overLimit("bytes in a title", maxTitleBytes)
	}
	_, err := t.change(ctx, key, headOnly, func(c *change) error {
		c.meta.Title = title
		return nil
	})
	return err
}

// Delete stops a thread's turn as [Threads.Erase] does, and removes the thread. One
// that does not exist is no error. If Delete fails, call it again.
func (t *Threads) Delete(ctx context.Context, key Key) error {
	defer t.recent.forget(key.User)
	r := t.record(key)
	if err := t.halt(ctx, key); err != nil && !errors.Is(err, store.ErrNotFound) && !unreadable(err) {
		return err
	}
	if err := t.remove(ctx, r.log.Key); err != nil {
		return r.failed("deleting", err)
	}
	return t.sweep(ctx, key.User, r.log.Prefix)
}

// Erase stops a user's turns and removes all their threads, with the turns and
// results that any Agent has stored for them in the same store. It also closes
// their Session on this replica. Their logins stay: see [host.Host.Logout].
//
// It waits for a turn to end for at most eight times [Options.Poll]. One that takes
// longer can no longer store anything or start a call. If Erase fails, call it again.
func (t *Threads) Erase(ctx context.Context, user string) error {
	defer t.pool.Drop(user)
	defer t.recent.forget(user)
	err := t.eachHead(ctx, user, func(log *journal.Log[meta]) error {
		return t.halt(ctx, Key{User: user, ID: string(log.Meta().ID)})
	})
	if err != nil && !unreadable(err) {
		return err
	}
	var errs []error
	for _, prefix := range append(journal.PrefixesOf(user), headsOf(user)) {
		errs = append(errs, t.eachKey(ctx, prefix, func(key string) error { return t.remove(ctx, key) }))
	}
	return cmp.Or(append(errs, t.sweep(ctx, user, partsOf(user)))...)
}

// halt stops a turn whose thread is about to be removed. It does not wait long for a
// dead replica or a stuck tool: once the head is gone, the turn can store nothing, and
// so start no call.
func (t *Threads) halt(ctx context.Context, key Key) error {
	return t.stopLatest(ctx, key, time.Now().Add(8*t.opts.Poll))
}

func (t *Threads) remove(ctx context.Context, key string) error {
	return t.store.Delete(ctx, key, store.DeleteOptions{})
}

// sweep removes the parts under a prefix, except those of a thread that has been
// made since its head was removed.
func (t *Threads) sweep(ctx context.Context, user, prefix string) error {
	var heads sync.Map // each thread's func() (logID, error)
	return t.eachKey(ctx, prefix, func(key string) error {
		thread, rest, _ := strings.Cut(strings.TrimPrefix(key, partsOf(user)), "/")
		read, _ := heads.LoadOrStore(thread, sync.OnceValues(func() (string, error) {
			log := &journal.Log[meta]{Store: t.store, Version: formatVersion, Key: headsOf(user) + thread}
			err := log.Read(ctx)
			return log.ID(), err
		}))
		id, err := read.(func() (string, error))()
		if errors.Is(err, store.ErrNotFound) || err == nil && !strings.HasPrefix(rest, id+"/") {
			return t.remove(ctx, key)
		}
		return err
	})
}
