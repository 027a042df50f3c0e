package schema

import (
	"crypto/sha256"

	lru "github.com/hashicorp/golang-lru/v2"
)

const defaultCacheEntries = 1024

// A Cache remembers the outcome of compiling the most recently used schemas,
// failures included. It is safe for concurrent use.
type Cache struct {
	entries *lru.Cache[[sha256.Size]byte, compiled]
}

type compiled struct {
	schema *Schema
	err    error
}

// NewCache returns a cache of that many schemas, or of a default number if
// entries is not positive.
func NewCache(entries int) *Cache {
	if entries <= 0 {
		entries = defaultCacheEntries
	}
	c, _ := lru.New[[sha256.Size]byte, compiled](entries) // fails only for a size below one
	return &Cache{entries: c}
}

// Compile is like the function [Compile], but reuses earlier work. It hashes
// raw each time, so a hot path should hold on to the Schema.
func (c *Cache) Compile(raw []byte) (*Schema, error) {
	key := sha256.Sum256(raw)
	entry, ok := c.entries.Get(key)
	if !ok {
		entry.schema, entry.err = Compile(raw)
		c.entries.Add(key, entry)
	}
	return entry.schema, entry.err
}
