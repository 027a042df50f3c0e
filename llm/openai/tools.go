package openai

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/toolschema"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

const toolCacheBytes = 32 << 20

// A toolCache holds tools repaired and encoded, so that one that has not
// changed costs a look-up and a copy.
type toolCache struct {
	dialect        toolschema.Dialect
	maxDescription int

	mu      sync.Mutex
	entries map[toolKey]encodedTool
	bytes   int
}

type toolKey struct{ name, description, schema string }

type encodedTool struct {
	name    string // on the wire
	members []byte // name, description and parameters, which both APIs share
	err     error
}

// get returns the encoded tool, and whether it was encoded just now.
func (c *toolCache) get(t llm.Tool) (encodedTool, bool) {
	c.mu.Lock()
	e, ok := c.entries[toolKey{t.Name, t.Description, string(t.InputSchema)}]
	c.mu.Unlock()
	if ok {
		return e, false
	}
	e = c.encode(t)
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

func (c *toolCache) encode(t llm.Tool) encodedTool {
	schema, err := toolschema.Repair(t.InputSchema, c.dialect)
	if err != nil {
		return encodedTool{err: err}
	}
	name := c.wireName(t.Name)
	b := codec.AppendString([]byte(`"name":`), name)
	if description := t.Description; description != "" {
		if runes := []rune(description); c.maxDescription > 0 && len(runes) > c.maxDescription {
			description = string(runes[:c.maxDescription-1]) + "…"
		}
		b = codec.AppendString(append(b, `,"description":`...), description)
	}
	return encodedTool{name: name, members: codec.AppendRaw(append(b, `,"parameters":`...), schema)}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// wireName returns name, or a stable stand-in where the service would refuse it.
func (c *toolCache) wireName(name string) string {
	legal := notInName.ReplaceAllString(name, "_")
	if legal == "" || c.dialect == toolschema.Gemini && legal[0] <= '9' { // a digit or a hyphen
		legal = "_" + legal
	}
	if legal == name && len(name) <= 64 {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.55s_%x", legal, sum[:4])
}

// A toolSet is the tools of one request.
type toolSet struct {
	encoded []byte            // a JSON array, or nil for none
	names   map[string]string // from the wire's name to the caller's
	omitted []llm.OmittedTool
}

// offer encodes the request's tools. They are sorted by name, so that a change
// in their order does not spoil the service's prompt cache.
func (c *call) offer() toolSet {
	tools := slices.Clone(c.req.Tools)
	slices.SortStableFunc(tools, func(a, b llm.Tool) int { return strings.Compare(a.Name, b.Name) })
	opening, closing := `{"type":"function","function":{`, `}}`
	if c.api == Responses {
		// Responses is strict unless told otherwise, which makes every argument required.
		opening, closing = `{"type":"function",`, `,"strict":false}`
	}
	set := toolSet{names: make(map[string]string, len(tools))}
	forced := c.req.ToolChoice.Name
	pieces := make([][]byte, 0, len(tools))
	for _, t := range tools {
		e, fresh := c.tools.get(t)
		if fresh && e.err != nil {
			c.opts.Logger.Warn("a tool's schema cannot be repaired", "model", c.String(), "tool", t.Name, "error", e.err)
		}
		room := c.preset.maxTools - len(pieces)
		if forced > t.Name {
			room-- // keep a place for it
		}
		if _, taken := set.names[e.name]; taken {
			e.err = errors.New("another tool has the same name")
		} else if e.err == nil && c.preset.maxTools > 0 && room <= 0 {
			e.err = &mcp.LimitError{Limit: "tools in a request to " + c.preset.label, Max: int64(c.preset.maxTools)}
		}
		if e.err != nil {
			set.omitted = append(set.omitted, llm.OmittedTool{Name: t.Name, Err: e.err})
			continue
		}
		set.names[e.name] = t.Name
		pieces = append(pieces, e.members)
	}
	if len(pieces) > 0 {
		set.encoded = slices.Concat([]byte("["+opening), bytes.Join(pieces, []byte(closing+","+opening)), []byte(closing+"]"))
	}
	return set
}

// setTools puts the tools and the choice among them into the request.
func (c *call) setTools(x *exchange) {
	if c.offered.encoded == nil {
		return // services refuse an empty list, and a choice without a list
	}
	x.members["tools"] = c.offered.encoded
	switch choice := c.req.ToolChoice; {
	case choice.Name != "":
		format := `{"type":"function","function":{"name":%q}}`
		if c.api == Responses {
			format = `{"type":"function","name":%q}`
		}
		x.members["tool_choice"] = fmt.Appendf(nil, format, c.tools.wireName(choice.Name))
	case choice.Mode != llm.ToolsAuto:
		x.members["tool_choice"] = codec.AppendString(nil, string(choice.Mode))
	}
}
