package store

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Memory is a Store that lives and dies with its process. It needs no closing.
type Memory struct {
	mu      sync.Mutex
	entries map[string]entry
	sweepAt int // the size at which expired entries are next dropped
}

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{} }

// Get implements [Store].
func (m *Memory) Get(ctx context.Context, key string) (Item, error) {
	if err := ctx.Err(); err != nil {
		return Item{}, err
	}
	m.mu.Lock()
	e := m.live(key)
	m.mu.Unlock()
	if e.absent() {
		return Item{}, ErrNotFound
	}
	return Item{Value: bytes.Clone(e.Value), Revision: e.Revision}, nil
}

// Put implements [Store].
func (m *Memory) Put(ctx context.Context, key string, value []byte, opts PutOptions) (Revision, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if err := opts.Validate(); err != nil {
		return "", err
	}
	e := newEntry(key, bytes.Clone(value), opts.TTL)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.live(key).admits(opts.IfRevision, opts.IfAbsent); err != nil {
		return "", err
	}
	if m.entries == nil {
		m.entries = map[string]entry{}
	}
	// Sweeping whenever the map has doubled bounds the expired entries that
	// nobody asks for again, at constant cost per write and with no goroutine.
	if len(m.entries) >= m.sweepAt {
		maps.DeleteFunc(m.entries, func(_ string, e entry) bool { return e.expired() })
		m.sweepAt = 2*len(m.entries) + 16
	}
	m.entries[key] = e
	return e.Revision, nil
}

// Delete implements [Store].
func (m *Memory) Delete(ctx context.Context, key string, opts DeleteOptions) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.live(key).admits(opts.IfRevision, false); err != nil {
		return err
	}
	delete(m.entries, key)
	return nil
}

// Keys implements [Store].
func (m *Memory) Keys(ctx context.Context, prefix string) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var keys []string
	for key := range m.entries {
		if strings.HasPrefix(key, prefix) && !m.live(key).absent() {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys, nil
}

// live returns the entry under key, dropping it first if it has expired.
func (m *Memory) live(key string) entry {
	e := m.entries[key]
	if e.expired() {
		delete(m.entries, key)
		return entry{}
	}
	return e
}
