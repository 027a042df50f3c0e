package journal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/patchbay/patchbay/store"
)

// partVersion is that of the envelope of segments and attachments: a line of
// JSON, and then the data as it is.
const partVersion = 1

// A segment is a run of entries.
type segment struct {
	// Earlier names the group of segments before this one, oldest first.
	Earlier  []string          `json:"earlier,omitempty"`
	Entries  []json.RawMessage `json:"entries,omitempty"`
	Attached []string          `json:"attached,omitempty"`
}

// segmentName starts with the index of the first entry, so that a reader
// fetches only the segments that it needs.
func segmentName(first int, data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%d-%x", first, sum[:12])
}

func firstEntry(segmentName string) int {
	digits, _, _ := strings.Cut(segmentName, "-")
	n, _ := strconv.Atoi(digits) // a bad name fits no content
	return n
}

// A part is a stored segment or attachment.
type part struct {
	Version int       `json:"version"`
	Expires time.Time `json:"expires,omitzero"`

	data     []byte
	revision store.Revision
}

// lasts reports whether what expires then suits a head that is written now with
// ttl. The margin is for clocks that differ.
func lasts(expires time.Time, ttl time.Duration) bool {
	if ttl == 0 || expires.IsZero() {
		return ttl == 0 && expires.IsZero()
	}
	return time.Until(expires)-ttl >= ttl/4
}

// parts reads and writes the segments and attachments of a log, for one write
// of its head.
type parts struct {
	store  store.Store
	prefix string
	shared bool
	ttl    time.Duration // of the head
	added  map[string][]byte

	mu      sync.Mutex
	expires time.Time // the earliest of all that were written or renewed
}

func (l *Log[M]) parts(ttl time.Duration) *parts {
	p := &parts{store: l.Store, prefix: l.Parts(), shared: l.Shared, ttl: ttl, added: map[string][]byte{}}
	p.expires, _ = p.term()
	return p
}

// term is how long a part that is written now lasts.
func (ps *parts) term() (time.Time, time.Duration) {
	if ps.ttl == 0 {
		return time.Time{}, 0
	}
	ttl := max(ps.ttl, 2*ps.ttl) // the product may overflow
	return time.Now().Add(ttl).UTC(), ttl
}

func (ps *parts) add(name string, data []byte) { ps.added[name] = data }

func (ps *parts) get(ctx context.Context, name string) (part, error) {
	item, err := ps.store.Get(ctx, ps.prefix+name)
	if err != nil {
		return part{}, err
	}
	line, data, _ := bytes.Cut(item.Value, []byte("\n"))
	p := part{data: data, revision: item.Revision}
	err = Decode(line, partVersion, &p)
	return p, err
}

// need is get for a part that the log refers to.
func (ps *parts) need(ctx context.Context, name string) (part, error) {
	p, err := ps.get(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("%w: %q is missing", store.ErrDamaged, ps.prefix+name)
	}
	return p, err
}

// put writes p anew. One that was read is not brought back if it has been
// deleted since.
func (ps *parts) put(ctx context.Context, name string, p part) error {
	expires, ttl := ps.term()
	line, err := json.Marshal(part{Version: partVersion, Expires: expires})
	if err != nil {
		return err
	}
	value := slices.Concat(line, []byte("\n"), p.data)
	_, err = ps.store.Put(ctx, ps.prefix+name, value, store.PutOptions{IfRevision: p.revision, TTL: ttl})
	return err
}

// keep makes a stored part last.
func (ps *parts) keep(ctx context.Context, name string, p part) (err error) {
	for !lasts(p.Expires, ps.ttl) {
		if err = ps.put(ctx, name, p); !errors.Is(err, store.ErrConflict) {
			return err
		}
		if p, err = ps.need(ctx, name); err != nil {
			return err
		}
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p.Expires.Before(ps.expires) {
		ps.expires = p.Expires
	}
	return nil
}

// flush writes what was added.
func (ps *parts) flush(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(groupSize)
	for name, data := range ps.added {
		group.Go(func() error {
			if ps.shared {
				switch p, err := ps.get(ctx, name); {
				case err == nil:
					return ps.keep(ctx, name, p)
				case !errors.Is(err, store.ErrNotFound):
					return err
				}
			}
			return ps.put(ctx, name, part{data: data})
		})
	}
	return group.Wait()
}

// renew makes all the parts before and of the head's segment last.
func (ps *parts) renew(ctx context.Context, last segment) error {
	segments, err := ps.walk(ctx, last, 0, ps.keep)
	if err != nil {
		return err
	}
	for _, s := range segments {
		for _, name := range s.Attached {
			p, err := ps.need(ctx, name)
			if err == nil {
				err = ps.keep(ctx, name, p)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// walk returns last and the segments before it, newest first, back to the one
// that has the entry from. It shows each that it fetches to visit, if that is
// not nil.
func (ps *parts) walk(ctx context.Context, last segment, from int, visit func(context.Context, string, part) error) ([]segment, error) {
	all := []segment{last}
	for names := last.Earlier; len(names) > 0; names = all[len(all)-1].Earlier {
		for len(names) > 1 && firstEntry(names[1]) <= from {
			names = names[1:]
		}
		fetched := make([]segment, len(names))
		var group errgroup.Group
		group.SetLimit(groupSize)
		for i, name := range names {
			group.Go(func() error {
				p, err := ps.need(ctx, name)
				switch {
				case err != nil:
					return err
				case segmentName(firstEntry(name), p.data) != name || json.Unmarshal(p.data, &fetched[i]) != nil:
					return fmt.Errorf("%w: %q has changed", store.ErrDamaged, ps.prefix+name)
				case visit != nil:
					return visit(ctx, name, p)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		slices.Reverse(fetched)
		if all = append(all, fetched...); firstEntry(names[0]) <= from {
			break
		}
	}
	return all, nil
}
