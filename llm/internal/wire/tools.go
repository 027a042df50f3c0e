package wire

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/toolschema"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// ToolRules say which tools a service takes.
type ToolRules struct {
	Dialect        toolschema.Dialect
	SchemaMember   string // of a tool's definition
	OmitEmpty      bool   // a schema without properties is left out
	MaxTools       int    // 0 for any number
	MaxDescription int    // in characters; 0 for any length
}

// Name returns a tool's name, or a stable stand-in where the service would refuse it.
func (r ToolRules) Name(name string) string {
	legal := strings.Map(func(c rune) rune {
		if isNameRune(c) {
			return c
		}
		return '_'
	}, name)
	if legal == "" || r.Dialect == toolschema.Gemini && legal[0] <= '9' { // a digit or a hyphen
		legal = "_" + legal
	}
	if legal == name && len(name) <= 64 {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.55s_%x", legal, sum[:4])
}

// IsName reports whether every service takes the characters of s in a name or an id.
func IsName(s string) bool {
	return !strings.ContainsFunc(s, func(c rune) bool { return !isNameRune(c) })
}

func isNameRune(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-'
}

func (r ToolRules) encode(t llm.Tool) encodedTool {
	schema, err := toolschema.Repair(t.InputSchema, r.Dialect)
	if err != nil {
		return encodedTool{err: err}
	}
	name := r.Name(t.Name)
	b := codec.AppendString([]byte(`"name":`), name)
	if description := t.Description; description != "" {
		if runes := []rune(description); r.MaxDescription > 0 && len(runes) > r.MaxDescription {
			description = string(runes[:r.MaxDescription-1]) + "…"
		}
		b = AppendText(b, "description", description)
	}
	if !r.OmitEmpty || string(codec.Get(schema, "properties")) != "{}" {
		b = codec.AppendRaw(AppendName(b, r.SchemaMember), schema)
	}
	return encodedTool{name: name, members: b}
}

const toolCacheBytes = 32 << 20

// A toolCache holds tools repaired and encoded, so that one that has not
// changed costs a look-up and a copy.
type toolCache struct {
	rules ToolRules

	mu      sync.RWMutex
	entries map[toolKey]encodedTool
	bytes   int
}

type toolKey struct{ name, description, schema string }

type encodedTool struct {
	name    string // on the wire
	members []byte // name, description and schema, without braces
	err     error
}

// get returns the encoded tool, and whether it was encoded just now.
func (c *toolCache) get(t llm.Tool) (encodedTool, bool) {
	c.mu.RLock()
	e, ok := c.entries[toolKey{t.Name, t.Description, string(t.InputSchema)}]
	c.mu.RUnlock()
	if ok {
		return e, false
	}
	e = c.rules.encode(t)
	size := 128 + len(t.Name) + len(t.Description) + len(t.InputSchema) + len(e.members)
	if size > toolCacheBytes {
		return e, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes += size; c.entries == nil || c.bytes > toolCacheBytes {
		c.entries, c.bytes = map[toolKey]encodedTool{}, size
	}
	c.entries[toolKey{t.Name, t.Description, string(t.InputSchema)}] = e
	return e, true
}

// A ToolSet is the tools of one request.
type ToolSet struct {
	Names   map[string]string // from the wire's name to the caller's
	members [][]byte
	omitted []llm.OmittedTool
}

// offer encodes the request's tools. They are sorted by name, so that a change
// in their order does not spoil the service's prompt cache.
func (s *Service) offer(req *llm.Request) ToolSet {
	tools := make([]*llm.Tool, len(req.Tools))
	for i := range tools {
		tools[i] = &req.Tools[i]
	}
	slices.SortStableFunc(tools, func(a, b *llm.Tool) int { return strings.Compare(a.Name, b.Name) })
	set := ToolSet{Names: make(map[string]string, len(tools)), members: make([][]byte, 0, len(tools))}
	for _, t := range tools {
		e, fresh := s.tools.get(*t)
		if fresh && e.err != nil {
			s.Logger.Warn("a tool's schema cannot be repaired", "model", s.String(), "tool", t.Name, "error", e.err)
		}
		room := s.Tools.MaxTools - len(set.members)
		if req.ToolChoice.Name > t.Name {
			room-- // keep a place for it
		}
		if _, taken := set.Names[e.name]; taken {
			e.err = errors.New("another tool has the same name")
		} else if e.err == nil && s.Tools.MaxTools > 0 && room <= 0 {
			e.err = &mcp.LimitError{Limit: "tools in a request to " + s.Base.Host, Max: int64(s.Tools.MaxTools)}
		}
		if e.err != nil {
			set.omitted = append(set.omitted, llm.OmittedTool{Name: t.Name, Err: e.err})
			continue
		}
		set.Names[e.name] = t.Name
		set.members = append(set.members, e.members)
	}
	return set
}

// Append appends the tools to an open list, each between opening and closing.
func (set ToolSet) Append(b []byte, opening, closing string) []byte {
	for _, members := range set.members {
		b = append(append(append(codec.AppendComma(b), opening...), members...), closing...)
	}
	return b
}
