package upstream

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
	"github.com/patchbay/patchbay/internal/contain"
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

// memory is a server's place in the Store. Only the supervisor uses it.
type memory struct {
	store    store.Store // nil if there is none, or what it holds must be left alone
	key      string
	lazy     bool
	recalled bool
	protocol string   // as stored
	tools    *Toolset // as stored
}

func newMemory(cfg *Config) memory {
	if cfg.Store == nil {
		return memory{}
	}
	// Whatever may select another server, or other tools, is in the key. It is
	// hashed because some of it is secret.
	e, sum := cfg.Endpoint, sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q %q %q %q", cfg.Client.Name, cfg.Client.Protocol, e.Command, e.Args, e.Dir, e.URL, e.Transport)
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		fmt.Fprintf(sum, " env %q %q", name, e.Env[name])
	}
	for _, name := range slices.Sorted(maps.Keys(e.Header)) {
		fmt.Fprintf(sum, " header %q %q", name, e.Header[name])
	}
	kind := "revision/"
	if cfg.Supervision.Lazy {
		kind = "catalog/"
		fmt.Fprintf(sum, " user %q", cfg.User)
	} else if e.InProcess != nil || cfg.Client.Protocol != "" {
		return memory{} // there is no detection to save
	}
	return memory{store: contain.Store(cfg.Store), lazy: cfg.Supervision.Lazy, key: "session/" + kind + hex.EncodeToString(sum.Sum(nil))}
}

// recall returns what is remembered, the first time that it is called.
func (m *memory) recall(ctx context.Context) (rec record, err error) {
	if m.store == nil || m.recalled {
		return rec, nil
	}
	bounded, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	item, err := m.store.Get(bounded, m.key)
	if m.recalled = ctx.Err() == nil; !m.recalled || errors.Is(err, store.ErrNotFound) {
		return rec, nil
	}
	if err == nil {
		err = DecodeVersioned(item.Value, recordVersion, &rec)
	}
	if err != nil {
		m.store = nil
		return record{}, fmt.Errorf("reading %s from the store: %w", m.key, err)
	}
	m.protocol = rec.Protocol
	return rec, nil
}

// DecodeVersioned reads a stored JSON object whose "version" is at most newest.
func DecodeVersioned(data []byte, newest int, into any) error {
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
func (m *memory) remember(ctx context.Context, info client.Info, tools *Toolset) error {
	if m.store == nil || m.lazy && !tools.Known || m.protocol == info.Protocol && (!m.lazy || m.tools == tools) {
		return nil
	}
	rec, ttl := record{Version: recordVersion, Protocol: info.Protocol}, revisionTTL
	if m.lazy {
		rec.Server, rec.Capabilities, rec.Instructions, ttl = &info.Server, &info.Capabilities, info.Instructions, catalogTTL
		for i := range tools.All {
			rec.Tools = append(rec.Tools, tools.All[i].Tool)
		}
	}
	data, err := codec.Marshal(rec)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		_, err = m.store.Put(ctx, m.key, data, store.PutOptions{TTL: ttl})
	}
	if err != nil {
		return fmt.Errorf("writing %s to the store: %w", m.key, err)
	}
	m.protocol, m.tools = info.Protocol, tools
	return nil
}
