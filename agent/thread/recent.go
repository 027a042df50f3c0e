package thread

import (
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/llm"
)

// In bytes of stored entries: how much is remembered in all, and from what size on
// a thread is worth it.
const (
	recentBytes = 32 << 20
	longBytes   = 16 << 10
)

// contents are what a log's first entries add up to.
type contents struct {
	logID       string
	read, bytes int    // of entries
	cursor      Cursor // of the last update among them
	turn        *state.Turn
	sent        []sent
}

// clone returns contents whose messages a program may change.
func (c contents) clone() contents {
	c.turn, c.sent = c.turn.Clone(), slices.Clone(c.sent)
	c.turn.Messages = slices.Clone(c.turn.Messages)
	for i := range c.turn.Messages {
		c.turn.Messages[i].Parts = cloneParts(c.turn.Messages[i].Parts)
	}
	return c
}

func cloneParts(parts []llm.Part) []llm.Part {
	parts = slices.Clone(parts)
	for i := range parts {
		p := &parts[i]
		if p.ToolCall != nil {
			p.ToolCall = new(*p.ToolCall)
		}
		if p.ToolResult != nil {
			p.ToolResult = new(*p.ToolResult)
			p.ToolResult.Parts = cloneParts(p.ToolResult.Parts)
		}
	}
	return parts
}

// recent remembers the long threads that were read last, so that the next turn in
// one reads only what is new. A log only grows, so nothing here is ever out of date.
type recent struct {
	mu      sync.Mutex
	threads *simplelru.LRU[Key, contents]
	bytes   int
}

func newRecent() *recent {
	r := new(recent)
	r.threads, _ = simplelru.NewLRU(math.MaxInt, func(_ Key, c contents) { r.bytes -= c.bytes }) // the size is positive
	return r
}

func (r *recent) get(key Key) (contents, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.threads.Get(key)
}

func (r *recent) put(key Key, c contents) {
	if c.bytes < longBytes || c.bytes > recentBytes {
		return
	}
	c = c.clone()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.threads.Remove(key)
	r.threads.Add(key, c)
	for r.bytes += c.bytes; r.bytes > recentBytes; {
		r.threads.RemoveOldest()
	}
}

func (r *recent) forget(user string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range r.threads.Keys() {
		if key.User == user {
			r.threads.Remove(key)
		}
	}
}
