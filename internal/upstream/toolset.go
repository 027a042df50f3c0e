package upstream

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"sync"

	"github.com/patchbay/patchbay/internal/jsontree"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/schema"
	"github.com/patchbay/patchbay/internal/mcpcore/tooldef"
	"github.com/patchbay/patchbay/internal/rank"
	"github.com/patchbay/patchbay/mcp"
)

// A Toolset is a server's tools at one moment. It never changes, so calls read it
// without a lock and Sessions share it.
type Toolset struct {
	Known bool   // false until the server has been listed or remembered
	All   []Tool // sorted by name
	// Index is the server's part of tool search. It is filled on first use.
	Index rank.Segment

	byName map[string]*Tool // by qualified name and by alias; only the first has a colon
}

// A Tool is a tool's definition, and its names in a Session.
type Tool struct {
	mcp.Tool
	Def                          *tooldef.Def
	Server, QualifiedName, Alias string

	hashOnce sync.Once
	hash     string
}

// newToolset takes tools that are sorted by name.
func newToolset(server string, tools []mcp.Tool, schemas *schema.Cache) *Toolset {
	set := &Toolset{Known: true, All: make([]Tool, len(tools)), byName: make(map[string]*Tool, 2*len(tools))}
	for i, t := range tools {
		name := alias(server, t.Name, 0)
		for salt := 1; set.byName[name] != nil; salt++ {
			name = alias(server, t.Name, salt)
		}
		set.All[i] = Tool{Tool: t, Def: tooldef.New(&t, schemas), Server: server, QualifiedName: server + ":" + t.Name, Alias: name}
		set.byName[set.All[i].QualifiedName], set.byName[name] = &set.All[i], &set.All[i]
	}
	return set
}

// Find returns the tool with that qualified name or alias, or nil.
func (s *Toolset) Find(name string) *Tool { return s.byName[name] }

// is reports whether s, which may be nil, has just these tools.
func (s *Toolset) is(tools []mcp.Tool) bool {
	if s == nil || !s.Known || len(s.All) != len(tools) {
		return false
	}
	for i := range tools {
		if !reflect.DeepEqual(&s.All[i].Tool, &tools[i]) {
			return false
		}
	}
	return true
}

// Digest returns the hash of the definition, or "" if it has none, which no pin
// matches.
func (t *Tool) Digest() string {
	t.hashOnce.Do(func() {
		data, err := codec.Marshal(t.Tool)
		if err != nil {
			return
		}
		// Through a tree and back sorts the keys and unifies the escapes, while
		// numbers keep their digits.
		tree, err := jsontree.Decode(data)
		if err == nil {
			data, err = json.Marshal(tree)
		}
		if err == nil {
			sum := sha256.Sum256(data)
			t.hash = "sha256:" + hex.EncodeToString(sum[:])
		}
	})
	return t.hash
}
