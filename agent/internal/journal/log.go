// Package journal keeps turns in a [store.Store], as logs of what changed. It
// serves the suspended turns of package agent and the threads of agent/thread.
//
// A store can only replace one key at a time, so a [Log] has one key that
// changes, its head. The head holds the owner's metadata and the newest entries.
// When those outgrow [segmentBytes] they move to a segment, a key that never
// changes and is named by its content. A segment counts only once a head refers
// to it, and each write of the head is conditional on the one before. So a write
// happens whole or not at all, and whoever has been overtaken can add nothing,
// whatever the clocks say.
package journal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchbay/patchbay/store"
)

const (
	// segmentBytes weighs what each write of the head repeats against the number
	// of keys that a reader fetches.
	segmentBytes = 2 << 10
	// groupSize is how many segments a head lists, and so how many a reader
	// fetches at once.
	groupSize = 16
)

// An Entry is one addition to a [Log].
type Entry struct {
	Data json.RawMessage
	// Attached is large data by name, which only [Log.Attachment] fetches. It
	// lasts as long as the log.
	Attached map[string][]byte
}

// A Log is a reader's or writer's view of one log, with metadata of type M.
// Only one goroutine at a time may use it.
type Log[M any] struct {
	Store   store.Store
	Key     string // of the head
	Version int    // of the head's format, M and the entries included
	// Prefix starts the keys of segments and attachments.
	Prefix string
	// Shared says that logs with the same Prefix and the same first entries have
	// those segments in common.
	Shared bool

	head     head[M]
	revision store.Revision
}

type head[M any] struct {
	Version int `json:"version"`
	Meta    M   `json:"meta"`
	// ID tells the log from one that was under its key before.
	ID string `json:"id"`
	// Sealed counts the entries in segments.
	Sealed int `json:"sealed,omitempty"`
	// Expires is a time before which no segment or attachment does. Zero is never.
	Expires time.Time `json:"expires,omitzero"`
	segment
}

// Meta returns the metadata.
func (l *Log[M]) Meta() M { return l.head.Meta }

// ID is different for each log that is ever under the key, and empty if there
// is none.
func (l *Log[M]) ID() string { return l.head.ID }

// Len counts the entries.
func (l *Log[M]) Len() int { return l.head.Sealed + len(l.head.Entries) }

// Parts returns the prefix of the log's segments and attachments.
func (l *Log[M]) Parts() string {
	if l.Shared {
		return l.Prefix
	}
	return l.Prefix + l.head.ID + "/"
}

// Read fetches the head. After [store.ErrNotFound] the Log is empty, and
// [Log.Append] creates it.
func (l *Log[M]) Read(ctx context.Context) error {
	item, err := l.Store.Get(ctx, l.Key)
	if errors.Is(err, store.ErrNotFound) {
		l.head, l.revision = head[M]{}, ""
	}
	if err != nil || item.Revision == l.revision {
		return err
	}
	return l.use(item)
}

func (l *Log[M]) use(item store.Item) error {
	var h head[M]
	if err := Decode(item.Value, l.Version, &h); err != nil {
		return err
	}
	if h.ID == "" || h.Sealed < 0 {
		return fmt.Errorf("%w: not the head of a log", store.ErrDamaged)
	}
	l.head, l.revision = h, item.Revision
	return nil
}

// Append adds entries and replaces the metadata, or fails with
// [store.ErrConflict] if the head has changed since it was read. The log lasts
// for ttl from now, or for good if that is zero.
//
// While a log is being created, a reader may find it with no entries and zero
// metadata.
func (l *Log[M]) Append(ctx context.Context, meta M, ttl time.Duration, entries ...Entry) error {
	next := *l
	h := &next.head
	h.Version, h.Meta = l.Version, meta
	h.Earlier, h.Entries, h.Attached = slices.Clip(h.Earlier), slices.Clip(h.Entries), slices.Clip(h.Attached)
	if h.ID == "" {
		h.ID = rand.Text()[:16]
	}
	parts := next.parts(ttl)
	if !lasts(h.Expires, ttl) {
		// Segments are written to last twice as long as the head, so that an
		// active log has to renew them only about once in each ttl.
		if err := parts.renew(ctx, h.segment); err != nil {
			return l.unlessOvertaken(ctx, err)
		}
		h.Expires = parts.expires
	}

	size := 0
	for _, data := range h.Entries {
		size += len(data)
	}
	for _, e := range entries {
		for name, data := range e.Attached {
			parts.add(name, data)
			h.Attached = append(h.Attached, name)
		}
		h.Entries = append(h.Entries, e.Data)
		if size += len(e.Data); size >= segmentBytes {
			if err := next.seal(parts); err != nil {
				return err
			}
			size = 0
		}
	}
	ownParts := len(parts.added) > 0 && !l.Shared
	if ownParts && l.revision == "" {
		// Whoever clears away parts takes those without a head for litter.
		if err := next.put(ctx, &head[M]{Version: l.Version, ID: h.ID}, time.Hour); err != nil {
			return err
		}
	}
	if err := parts.flush(ctx); err != nil {
		return err
	}
	if parts.expires.Before(h.Expires) {
		h.Expires = parts.expires
	}
	err := next.put(ctx, h, ttl)
	if err == nil {
		*l = next
	} else if ownParts && errors.Is(err, store.ErrConflict) {
		next.discard(ctx, parts)
	}
	return err
}

func (l *Log[M]) put(ctx context.Context, h *head[M], ttl time.Duration) error {
	data, err := json.Marshal(h)
	if err == nil {
		l.revision, err = l.Store.Put(ctx, l.Key, data, store.PutOptions{IfRevision: l.revision, IfAbsent: l.revision == "", TTL: ttl})
	}
	return err
}

// seal moves the head's entries to a segment. Only the first segment of each
// group lists the group before.
func (l *Log[M]) seal(parts *parts) error {
	h := &l.head
	s := segment{Entries: h.Entries, Attached: h.Attached}
	if len(h.Earlier) == groupSize {
		s.Earlier, h.Earlier = h.Earlier, nil
	}
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	name := segmentName(h.Sealed, data)
	parts.add(name, data)
	h.Sealed += len(s.Entries)
	h.segment = segment{Earlier: append(h.Earlier, name)}
	return nil
}

// discard removes what a failed Append wrote to a log that is gone, since
// whoever deleted it may not have seen that.
func (l *Log[M]) discard(ctx context.Context, parts *parts) {
	now := *l
	if err := now.Read(ctx); errors.Is(err, store.ErrNotFound) || err == nil && now.ID() != l.ID() {
		for name := range parts.added {
			_ = l.Store.Delete(ctx, parts.prefix+name, store.DeleteOptions{}) // the next deletion gets what is left
		}
	}
}

// unlessOvertaken tells a damaged log from one that was deleted while it was read.
func (l *Log[M]) unlessOvertaken(ctx context.Context, err error) error {
	if errors.Is(err, store.ErrDamaged) {
		if now := *l; errors.Is(now.Read(ctx), store.ErrNotFound) || now.ID() != l.ID() {
			return store.ErrConflict
		}
	}
	return err
}

// Entries returns the entries from the index from on. It fails with
// [store.ErrConflict] if the log was deleted meanwhile.
func (l *Log[M]) Entries(ctx context.Context, from int) ([]json.RawMessage, error) {
	segments := []segment{l.head.segment}
	if from < l.head.Sealed {
		var err error
		if segments, err = l.parts(0).walk(ctx, l.head.segment, from, nil); err != nil {
			return nil, l.unlessOvertaken(ctx, err)
		}
	}
	var all []json.RawMessage
	for _, s := range slices.Backward(segments) {
		all = append(all, s.Entries...)
	}
	skip := len(all) - (l.Len() - from)
	if skip < 0 || skip > len(all) {
		return nil, fmt.Errorf("%w: entries are missing from the log", store.ErrDamaged)
	}
	return all[skip:], nil
}

// Attachment returns what an entry attached under name, or [store.ErrNotFound].
func (l *Log[M]) Attachment(ctx context.Context, name string) ([]byte, error) {
	p, err := l.parts(0).get(ctx, name)
	return p.data, err
}

// Decode reads JSON whose member "version" must be from 1 to newest. It looks
// at that first, since a later format may not fit v.
func Decode[T any](data []byte, newest int, v *T) error {
	var head struct {
		Version int `json:"version"`
	}
	err := json.Unmarshal(data, &head)
	switch {
	case err != nil:
	case head.Version > newest:
		return fmt.Errorf("%w: version %d", store.ErrNewerFormat, head.Version)
	case head.Version < 1:
		return fmt.Errorf("%w: no format version", store.ErrDamaged)
	default:
		err = json.Unmarshal(data, v)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	return nil
}
