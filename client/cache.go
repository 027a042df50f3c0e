package client

import (
	"context"
	"crypto/rand"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

const (
	entryOverhead = 256 // roughly what an entry takes besides its key and result
	longestTTL    = 24 * time.Hour
)

// cache keeps the results that a server says stay fresh for a while.
type cache struct {
	maxBytes int

	mu      sync.Mutex
	entries *simplelru.LRU[cacheKey, cacheEntry] // made on first use
	bytes   int
	drops   int // counts change notices, so that a result which raced one is not kept
}

// cacheKey has a user and credentials only if the result is private.
type cacheKey struct {
	method, name, params string
	private              bool
	user                 clientcore.Responder
	credentials          string
}

func (k cacheKey) public() cacheKey {
	return cacheKey{method: k.method, name: k.name, params: k.params}
}

type cacheEntry struct {
	result  []byte
	expires time.Time
}

func cost(k cacheKey, e cacheEntry) int {
	return len(k.name) + len(k.params) + len(k.credentials) + len(e.result) + entryOverhead
}

// fetch returns the result of a request that may be cached. It must not be changed.
func (c *Client) fetch(ctx context.Context, o *clientcore.CallOptions) ([]byte, error) {
	key := cacheKey{method: o.Method, name: o.Name, params: string(o.Params) + metaKey(o.Meta), private: true, user: o.Responder, credentials: c.credentials()}
	result, drops := c.cache.get(key)
	if result != nil && !o.Uncached && o.Resume == nil && c.conn.Err() == nil {
		return result, nil
	}
	reply, err := c.conn.Do(ctx, &o.Request)
	if err != nil || !reply.Direct || !c.conn.Revision().Stateless {
		return reply.Result, err
	}
	var ttl float64
	var public bool
	for name, value := range codec.Members(reply.Result) {
		switch string(name) {
		case "ttlMs":
			ttl, _ = strconv.ParseFloat(string(value), 64) // a malformed one is zero
		case "cacheScope":
			public = codec.Unquote(value) == string(mcp.CachePublic)
		}
	}
	fresh := time.Duration(min(max(ttl, 0), float64(longestTTL.Milliseconds()))) * time.Millisecond
	if o.OnTTL != nil {
		o.OnTTL(fresh)
	}
	if o.Unkept {
		return reply.Result, nil
	}
	if public {
		key = key.public()
	} else if key.credentials != c.credentials() {
		return reply.Result, nil
	}
	c.cache.put(key, reply.Result, fresh, drops)
	return reply.Result, nil
}

// metaKey spells the part of _meta that a result may depend on, such as a tenant.
// Trace context differs in every request, and means nothing to the result.
func metaKey(meta mcp.Meta) string {
	var key []byte
	for _, name := range slices.Sorted(maps.Keys(meta)) {
		if name != "traceparent" && name != "tracestate" && name != "baggage" {
			key = append(codec.AppendString(append(key, 0), name), meta[name]...)
		}
	}
	return string(key)
}

func (c *Client) credentials() (fingerprint string) {
	if c.opts.Fingerprint == nil {
		return ""
	}
	if err := contain.Call(func() { fingerprint = c.opts.Fingerprint() }); err != nil {
		c.report("private results go uncached: %w", err)
		return rand.Text() // it matches no other
	}
	return fingerprint
}

func (c *cache) get(key cacheKey) (result []byte, drops int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		return nil, c.drops
	}
	for _, k := range [...]cacheKey{key, key.public()} {
		if e, ok := c.entries.Get(k); ok && time.Now().Before(e.expires) {
			return e.result, c.drops
		}
		c.entries.Remove(k)
	}
	return nil, c.drops
}

func (c *cache) put(key cacheKey, result []byte, ttl time.Duration, drops int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries != nil {
		c.entries.Remove(key)
		c.entries.Remove(key.public())
	}
	entry := cacheEntry{result, time.Now().Add(ttl)}
	if ttl == 0 || drops != c.drops || cost(key, entry) > c.maxBytes {
		return
	}
	if c.entries == nil {
		// The only error is for a size that is not positive.
		c.entries, _ = simplelru.NewLRU(math.MaxInt, func(k cacheKey, e cacheEntry) { c.bytes -= cost(k, e) })
	}
	c.entries.Add(key, entry)
	for c.bytes += cost(key, entry); c.bytes > c.maxBytes; {
		c.entries.RemoveOldest()
	}
}

// drop forgets the results of the given methods. If uri is set, it forgets only
// that resource and those of which it may be a part.
func (c *cache) drop(uri string, methods ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drops++; c.entries == nil {
		return
	}
	for _, key := range c.entries.Keys() {
		if slices.Contains(methods, key.method) && (uri == "" || strings.HasPrefix(uri, key.name)) {
			c.entries.Remove(key)
		}
	}
}
