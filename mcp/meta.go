package mcp

import (
	"encoding/json"
	"fmt"
)

// Fields holds the members of a JSON object by name.
type Fields map[string]json.RawMessage

// Meta is the _meta object that most messages and definitions may carry.
type Meta map[string]json.RawMessage

// The keys of [Meta] that the protocol reserves.
const (
	MetaProgressToken      = "progressToken"
	MetaProtocolVersion    = "io.modelcontextprotocol/protocolVersion"
	MetaClientInfo         = "io.modelcontextprotocol/clientInfo"
	MetaClientCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaLogLevel           = "io.modelcontextprotocol/logLevel"
	MetaServerInfo         = "io.modelcontextprotocol/serverInfo"
	MetaSubscriptionID     = "io.modelcontextprotocol/subscriptionId"
	MetaRelatedTask        = "io.modelcontextprotocol/related-task"
)

// MetaViolations is the key under which a Patchbay server's tool error lists, as
// [Violation] values, how the arguments departed from the schema.
const MetaViolations = "patchbay/violations"

// Get decodes the value under key into v. It reports whether there was a value
// that fits v.
func (m Meta) Get(key string, v any) bool {
	raw, ok := m[key]
	return ok && decode(raw, v) == nil
}

// Set stores the JSON encoding of v under key, making the map if it is nil.
func (m *Meta) Set(key string, v any) error {
	raw, err := encode(v)
	if err != nil {
		return fmt.Errorf("_meta key %q: %w", key, err)
	}
	if *m == nil {
		*m = Meta{}
	}
	(*m)[key] = raw
	return nil
}
