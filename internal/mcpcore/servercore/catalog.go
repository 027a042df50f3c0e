package servercore

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"sync"
	"unique"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
)

// A listed value is an entry of a listing.
type listed interface {
	// encode returns its definition as rev has it.
	encode(rev *revision.Revision) ([]byte, error)
}

// A catalog holds the entries of one listing, in the order of their keys, so that
// a cursor outlives changes and means the same on every replica.
type catalog[T listed] struct {
	mu      sync.RWMutex
	entries map[string]entry[T]
	keys    []string // sorted; nil after a change
	pages   map[pageKey]page
}

// A page is encoded once, and shared by all servers that list the same.
type page = unique.Handle[string]

type entry[T any] struct {
	value  T
	digest [sha256.Size]byte // of its definition, to tell a change
}

type pageKey struct {
	rev   *revision.Revision
	start int
}

const cursorPrefix = "after:"

// put adds or replaces an entry, and reports whether the listing changed.
func (c *catalog[T]) put(key string, value T, definition []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[string]entry[T]{}
	}
	digest := sha256.Sum256(definition)
	changed := c.entries[key].digest != digest
	c.entries[key] = entry[T]{value, digest}
	if changed {
		c.keys, c.pages = nil, nil
	}
	return changed
}

// remove reports whether there was such an entry.
func (c *catalog[T]) remove(key string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, ok := c.entries[key]
	if ok {
		delete(c.entries, key)
		c.keys, c.pages = nil, nil
	}
	return ok
}

// get returns the zero T if there is no such entry.
func (c *catalog[T]) get(key string) T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[key].value
}

func (c *catalog[T]) all() []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	values := make([]T, 0, len(c.entries))
	for _, e := range c.entries {
		values = append(values, e.value)
	}
	return values
}

// list answers a request for one page, which goes into the result under member.
func (c *catalog[T]) list(call *Call, member string) error {
	after, err := readCursor(call.params)
	if err != nil {
		return err
	}
	if refresh := call.srv.cfg.BeforeList; refresh != nil && after == "" {
		refresh(call.ctx, call)
	}
	page, err := c.page(call.rev, after, call.srv.Limits())
	if err != nil {
		return err
	}
	call.out = append(append(codec.AppendString(call.out, member), ':'), page...)
	call.era.cacheHints(call, nil, "")
	return nil
}

// page returns the array of the entries that follow the key after, and then the
// cursor member if there are more.
func (c *catalog[T]) page(rev *revision.Revision, after string, limits *Limits) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pages == nil {
		c.keys, c.pages = slices.Sorted(maps.Keys(c.entries)), map[pageKey]page{}
	}
	start, found := slices.BinarySearch(c.keys, after)
	if found {
		start++
	}
	cached, expected := c.pages[pageKey{rev, start}]
	if cached != (page{}) {
		return cached.Value(), nil
	}
	out, end := []byte{'['}, start
	for ; end < len(c.keys) && end-start < limits.PageSize && len(out) < limits.MessageBytes/4; end++ {
		definition, err := c.entries[c.keys[end]].value.encode(rev)
		if err != nil {
			return "", err
		}
		out = append(codec.AppendComma(out), definition...)
	}
	out = append(out, ']')
	if end < len(c.keys) {
		out = codec.AppendString(append(out, `,"nextCursor":`...), cursorAfter(c.keys[end-1]))
	}
	made := unique.Make(string(out))
	// Only pages that are reached from the first are kept, so that made-up cursors
	// cannot fill the cache.
	if start == 0 || expected {
		c.pages[pageKey{rev, end}] = page{}
		c.pages[pageKey{rev, start}] = made
	}
	return made.Value(), nil
}

func cursorAfter(key string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(cursorPrefix + key))
}

// readCursor returns the key after which a page starts, or "" for the first.
func readCursor(params []byte) (string, error) {
	cursor := codec.Get(params, "cursor")
	if codec.IsNull(cursor) || string(cursor) == `""` {
		return "", nil
	}
	text, err := base64.RawURLEncoding.DecodeString(codec.Unquote(cursor))
	key, ok := strings.CutPrefix(string(text), cursorPrefix)
	if err != nil || !ok {
		return "", mcp.Errorf(mcp.CodeInvalidParams, "the cursor is not one that this server gave")
	}
	return key, nil
}

// own makes *definition a deep copy of itself, so that its author cannot change
// it later, and returns its encoding.
func own[T any](definition *T) ([]byte, error) {
	encoded, err := codec.Marshal(definition)
	if err != nil {
		return nil, err
	}
	*definition = *new(T)
	return encoded, codec.Unmarshal(encoded, definition)
}
