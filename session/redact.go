package session

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/internal/jsontree"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/secret"
)

const (
	redacted          = "[redacted]"
	defaultAuditBytes = 4 << 10
)

// redact returns arguments as a record has them: without secrets, and cut to size.
func (a Audit) redact(args []byte) string {
	tree, err := jsontree.Decode(args)
	if err != nil {
		return ""
	}
	data, err := json.Marshal(a.scrub(tree, 0))
	if err != nil {
		return ""
	}
	if limit := max(cmp.Or(a.MaxBytes, defaultAuditBytes), 0); len(data) > limit {
		return fmt.Sprintf("%s… (%d bytes in all)", strings.ToValidUTF8(string(data[:limit]), ""), len(data))
	}
	return string(data)
}

// scrub redacts a value that lies within that many strings of JSON.
func (a Audit) scrub(value any, embedded int) any {
	switch v := value.(type) {
	case map[string]any:
		// Headers and variables often come as {"name": "X-Api-Key", "value": …}.
		pair := false
		for k, inner := range v {
			if name, ok := inner.(string); ok && (strings.EqualFold(k, "name") || strings.EqualFold(k, "key")) {
				pair = pair || secret.IsKey(name, a.Redact)
			}
		}
		for k, inner := range v {
			if secret.IsKey(k, a.Redact) || pair && strings.EqualFold(k, "value") {
				v[k] = redacted
			} else {
				v[k] = a.scrub(inner, embedded)
			}
		}
	case []any:
		for i, inner := range v {
			v[i] = a.scrub(inner, embedded)
		}
	case string:
		return a.scrubText(v, embedded)
	}
	return value
}

// scrubText looks into a string of JSON, which models often pass in place of an object.
func (a Audit) scrubText(text string, embedded int) string {
	data := []byte(strings.TrimSpace(text))
	if !codec.IsObject(data) && !codec.IsArray(data) || !json.Valid(data) {
		return text
	}
	if embedded == secret.MaxEmbedded {
		return redacted
	}
	tree, err := jsontree.Decode(data)
	if err == nil {
		data, err = json.Marshal(a.scrub(tree, embedded+1))
	}
	if err != nil {
		return redacted
	}
	return string(data)
}
