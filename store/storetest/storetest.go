package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay/patchbay/store"
)

// Run runs the suite. It calls open once for each subtest, for an empty store.
// Expiry is checked in real time, which takes a fraction of a second.
func Run(t *testing.T, open func(t *testing.T) store.Store) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(subject)
	}{
		{"ValuesComeBackUnchanged", values},
		{"AnyKeyWorks", keys},
		{"KeysMatchesPrefixesLiterally", prefixes},
		{"ConditionalWrites", conditions},
		{"RevisionsAreNeverReused", revisions},
		{"Expiry", expiry},
		{"BadOptionsChangeNothing", badOptions},
		{"EndedContextChangesNothing", endedContext},
		{"RacesHaveOneWinner", races},
		{"NoUpdateIsLost", counter},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(subject{t, open(t)}) })
	}
}

// A subject is a store whose unexpected errors end the test.
type subject struct {
	*testing.T
	store store.Store
}

func (s subject) put(key, value string, opts store.PutOptions) store.Revision {
	s.Helper()
	rev, err := s.store.Put(s.Context(), key, []byte(value), opts)
	if err != nil || rev == "" {
		s.Fatalf("Put(%.40q, %+v) = %q, %v", key, opts, rev, err)
	}
	return rev
}

func (s subject) delete(key string, opts store.DeleteOptions) {
	s.Helper()
	if err := s.store.Delete(s.Context(), key, opts); err != nil {
		s.Fatalf("Delete(%.40q, %+v): %v", key, opts, err)
	}
}

func (s subject) want(key, value string, rev store.Revision) store.Item {
	s.Helper()
	item, err := s.store.Get(s.Context(), key)
	if err != nil || string(item.Value) != value || item.Revision != rev {
		s.Fatalf("Get(%.40q) = %.40q at %q, %v; want %.40q at %q", key, item.Value, item.Revision, err, value, rev)
	}
	return item
}

func (s subject) wantAbsent(key string) {
	s.Helper()
	if _, err := s.store.Get(s.Context(), key); !errors.Is(err, store.ErrNotFound) {
		s.Fatalf("Get(%.40q): %v, want ErrNotFound", key, err)
	}
}

func (s subject) wantKeys(prefix string, want ...string) {
	s.Helper()
	if got, err := s.store.Keys(s.Context(), prefix); err != nil || !slices.Equal(got, want) {
		s.Fatalf("Keys(%q) = %.40q, %v; want %.40q", prefix, got, err, want)
	}
}

// wantStale checks that rev lets nobody write or delete key.
func (s subject) wantStale(key string, rev store.Revision) {
	s.Helper()
	if _, err := s.store.Put(s.Context(), key, nil, store.PutOptions{IfRevision: rev}); !errors.Is(err, store.ErrConflict) {
		s.Fatalf("Put at a stale revision: %v, want ErrConflict", err)
	}
	if err := s.store.Delete(s.Context(), key, store.DeleteOptions{IfRevision: rev}); !errors.Is(err, store.ErrConflict) {
		s.Fatalf("Delete at a stale revision: %v, want ErrConflict", err)
	}
}

func values(s subject) {
	s.wantAbsent("k")
	for _, value := range []string{"text", "", "\x00\xff\r\n\n", strings.Repeat("large\n", 1<<18)} {
		s.want("k", value, s.put("k", value, store.PutOptions{}))
	}
	mine := []byte("mine")
	rev, err := s.store.Put(s.Context(), "k", mine, store.PutOptions{})
	if err != nil {
		s.Fatal(err)
	}
	clear(mine)
	clear(s.want("k", "mine", rev).Value)
	s.want("k", "mine", rev)
	s.delete("k", store.DeleteOptions{})
	s.wantAbsent("k")
	s.delete("k", store.DeleteOptions{})
}

func keys(s subject) {
	all := []string{"", ".", "..", "../up", "/a/b", `c:\d`, "CON", "case", "Case", "a b\n", "\x00\xff", "é", "e\u0301", strings.Repeat("long", 1000)}
	revs := map[string]store.Revision{}
	for _, key := range all {
		revs[key] = s.put(key, "of "+key, store.PutOptions{})
	}
	for _, key := range all {
		s.want(key, "of "+key, revs[key])
	}
	slices.Sort(all)
	s.wantKeys("", all...)
}

func prefixes(s subject) {
	s.wantKeys("")
	for _, key := range []string{"b", "a/2", "a/1", "ab", "a*", "a?", "a[b]", `a\b`, "a%", "a_"} {
		s.put(key, "", store.PutOptions{})
	}
	s.wantKeys("a/", "a/1", "a/2")
	s.wantKeys("c")
	for _, key := range []string{"a*", "a?", "a[b]", `a\b`, "a%", "a_"} {
		s.wantKeys(key, key)
	}
	s.delete("a/1", store.DeleteOptions{})
	s.wantKeys("a/", "a/2")
}

func conditions(s subject) {
	first := s.put("k", "1", store.PutOptions{IfAbsent: true})
	if _, err := s.store.Put(s.Context(), "k", nil, store.PutOptions{IfAbsent: true}); !errors.Is(err, store.ErrConflict) {
		s.Fatalf("Put with IfAbsent over a key: %v, want ErrConflict", err)
	}
	second := s.put("k", "2", store.PutOptions{IfRevision: first})
	s.wantStale("k", first)
	s.want("k", "2", second)
	s.delete("k", store.DeleteOptions{IfRevision: second})
	s.wantStale("k", second)
	s.wantAbsent("k")
}

func revisions(s subject) {
	seen := map[store.Revision]bool{}
	for range 3 {
		for range 2 {
			seen[s.put("k", "same", store.PutOptions{})] = true
		}
		s.delete("k", store.DeleteOptions{})
	}
	if len(seen) != 6 {
		s.Fatalf("6 writes had %d distinct revisions", len(seen))
	}
}

func expiry(s subject) {
	const brief = 30 * time.Millisecond
	lasting := s.put("lasting", "v", store.PutOptions{TTL: time.Hour})
	s.put("rescued", "v", store.PutOptions{TTL: brief})
	rescued := s.put("rescued", "v", store.PutOptions{})
	s.put("tiny", "v", store.PutOptions{TTL: time.Nanosecond})
	// One key for each operation, since any of them may be what clears it away.
	revs := map[string]store.Revision{}
	for _, key := range []string{"get", "swap", "create", "list"} {
		revs[key] = s.put(key, "v", store.PutOptions{TTL: brief})
	}
	time.Sleep(3 * brief)
	s.wantAbsent("get")
	s.wantStale("swap", revs["swap"])
	s.put("create", "anew", store.PutOptions{IfAbsent: true})
	s.wantKeys("", "create", "lasting", "rescued")
	s.want("lasting", "v", lasting)
	s.want("rescued", "v", rescued)
}

func badOptions(s subject) {
	rev := s.put("k", "v", store.PutOptions{})
	for _, opts := range []store.PutOptions{{TTL: -time.Second}, {IfAbsent: true, IfRevision: rev}} {
		if _, err := s.store.Put(s.Context(), "k", nil, opts); err == nil || errors.Is(err, store.ErrConflict) {
			s.Errorf("Put(%+v): %v, want an error about the options", opts, err)
		}
	}
	s.want("k", "v", rev)
}

func endedContext(s subject) {
	rev := s.put("k", "v", store.PutOptions{})
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	_, getErr := s.store.Get(ctx, "k")
	_, putErr := s.store.Put(ctx, "k", nil, store.PutOptions{})
	_, keysErr := s.store.Keys(ctx, "")
	for name, err := range map[string]error{"Get": getErr, "Put": putErr, "Keys": keysErr, "Delete": s.store.Delete(ctx, "k", store.DeleteOptions{})} {
		if !errors.Is(err, context.Canceled) {
			s.Errorf("%s: %v, want context.Canceled", name, err)
		}
	}
	s.want("k", "v", rev)
}

const racers = 8

func races(s subject) {
	race := func(what string, try func() error) {
		var winners atomic.Int32
		var wg sync.WaitGroup
		for range racers {
			wg.Go(func() {
				if err := try(); err == nil {
					winners.Add(1)
				} else if !errors.Is(err, store.ErrConflict) {
					s.Error(err)
				}
			})
		}
		if wg.Wait(); winners.Load() != 1 {
			s.Errorf("%d racers won at %s", winners.Load(), what)
		}
	}
	put := func(key string, opts store.PutOptions) func() error {
		return func() error {
			_, err := s.store.Put(s.Context(), key, nil, opts)
			return err
		}
	}
	for round := range 5 {
		key := fmt.Sprint(round)
		race("creating", put(key, store.PutOptions{IfAbsent: true}))
		race("swapping", put(key, store.PutOptions{IfRevision: s.put(key, "", store.PutOptions{})}))
		opts := store.DeleteOptions{IfRevision: s.put(key, "", store.PutOptions{})}
		race("deleting", func() error { return s.store.Delete(s.Context(), key, opts) })
	}
}

func counter(s subject) {
	const each = 5
	s.put("n", "0", store.PutOptions{})
	var wg sync.WaitGroup
	for range racers {
		wg.Go(func() {
			for done := 0; done < each; {
				item, err := s.store.Get(s.Context(), "n")
				if err == nil {
					n, _ := strconv.Atoi(string(item.Value))
					_, err = s.store.Put(s.Context(), "n", fmt.Append(nil, n+1), store.PutOptions{IfRevision: item.Revision})
				}
				if err == nil {
					done++
				} else if !errors.Is(err, store.ErrConflict) {
					s.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	if item, err := s.store.Get(s.Context(), "n"); err != nil || !bytes.Equal(item.Value, fmt.Append(nil, racers*each)) {
		s.Fatalf("the counter is at %q, %v; want %d", item.Value, err, racers*each)
	}
}
