package session

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/store"
)

const (
	recordVersion = 1
	// A remembered revision expires soon and is not renewed by use, so that an
	// upgraded server, which still speaks the old one, is found out.
	revisionTTL  = 24 * time.Hour
	catalogTTL   = 30 * 24 * time.Hour
	storeTimeout = 5 * time.Second
)

// A record is what the Store remembers of a server: only the revision, or for
// a lazy server all that is needed to stand in for it.
type record struct {
	Version      int                     `json:"version"`
	Protocol     string                  `json:"protocol"`
	Server       *mcp.Implementation     `json:"server,omitempty"`
	Capabilities *mcp.ServerCapabilities `json:"capabilities,omitempty"`
	Instructions string                  `json:"instructions,omitempty"`
	Tools        []mcp.Tool              `json:"tools,omitempty"`
}

// memory is an upstream's place in the Store. Only the supervisor uses it.
type memory struct {
	store    store.Store // nil if there is none, or what it holds must be left alone
	key      string
	recalled bool
	protocol string   // as stored
	catalog  *catalog // as stored
}

func newMemory(def Server, opts *Options) memory {
	if opts.Store == nil {
		return memory{}
	}
	// Whatever may select another server, or other tools, is in the key. It is
	// hashed because some of it is secret.
	e, sum := def.Endpoint, sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q %q %q %q", def.Name, def.Protocol, e.Command, e.Args, e.Dir, e.URL, e.Transport)
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		fmt.Fprintf(sum, " env %q %q", name, e.Env[name])
	}
	for _, name := range slices.Sorted(maps.Keys(e.Header)) {
		fmt.Fprintf(sum, " header %q %q", name, e.Header[name])
	}
	kind := "revision/"
	if def.Supervision.Lazy {
		kind = "catalog/"
		fmt.Fprintf(sum, " user %q", opts.User)
	} else if e.InProcess != nil || def.Protocol != "" {
		return memory{} // there is no detection to save
	}
	return memory{store: opts.Store, key: "session/" + kind + hex.EncodeToString(sum.Sum(nil))}
}

// recall reads what is remembered, the first time that it is called.
func (u *upstream) recall(ctx context.Context) {
	mem := &u.memory
	if mem.store == nil || mem.recalled {
		return
	}
	mem.recalled = true
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	item, err := mem.store.Get(ctx, mem.key)
	if errors.Is(err, store.ErrNotFound) {
		return
	}
	var rec record
	if err == nil {
		rec, err = decodeRecord(item.Value)
	}
	if err != nil {
		mem.store = nil
		u.problem(fmt.Errorf("reading %s from the store: %w", mem.key, err))
		return
	}
	mem.protocol = rec.Protocol
	if rec.Server != nil && rec.Capabilities != nil {
		mem.catalog = newCatalog(u.def.Name, rec.Tools)
		u.mu.Lock()
		u.info = client.Info{Protocol: rec.Protocol, Server: *rec.Server, Capabilities: *rec.Capabilities, Instructions: rec.Instructions}
		u.mu.Unlock()
		u.setCatalog(mem.catalog)
	}
}

func decodeRecord(data []byte) (rec record, err error) {
	err = decodeVersioned(data, recordVersion, &rec)
	return rec, err
}

// decodeVersioned reads a stored JSON object whose "version" is at most newest.
func decodeVersioned(data []byte, newest int, into any) error {
	var head struct {
		Version int `json:"version"`
	}
	err := codec.Unmarshal(data, &head)
	switch {
	case err != nil:
	case head.Version > newest:
		return fmt.Errorf("%w: version %d, and this release reads up to %d", store.ErrNewerFormat, head.Version, newest)
	case head.Version < 1:
		err = errors.New("no version")
	default:
		err = codec.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	return nil
}

// remember stores what has changed. A failure costs only a slower start.
func (u *upstream) remember(ctx context.Context, info client.Info) {
	mem, current := &u.memory, u.catalog.Load()
	lazy := u.def.Supervision.Lazy
	if mem.store == nil || lazy && !current.known || mem.protocol == info.Protocol && (!lazy || mem.catalog == current) {
		return
	}
	rec, ttl := record{Version: recordVersion, Protocol: info.Protocol}, revisionTTL
	if lazy {
		rec.Server, rec.Capabilities, rec.Instructions, ttl = &info.Server, &info.Capabilities, info.Instructions, catalogTTL
		for i := range current.entries {
			rec.Tools = append(rec.Tools, current.entries[i].tool.Tool)
		}
	}
	data, err := codec.Marshal(rec)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		_, err = mem.store.Put(ctx, mem.key, data, store.PutOptions{TTL: ttl})
	}
	if err != nil {
		u.problem(fmt.Errorf("writing %s to the store: %w", mem.key, err))
		return
	}
	mem.protocol, mem.catalog = info.Protocol, current
}
