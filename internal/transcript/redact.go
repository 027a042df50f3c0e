package transcript

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/secret"
	"github.com/patchbay/patchbay/mcp"
)

const (
	redacted = "[redacted]"
	// minSecret keeps values such as "true" from being blanked out everywhere.
	minSecret = 6
	// The memory for secrets that may come again.
	maxSecrets, maxSecretBytes = 1024, 16 << 10
	// maxDepth is the nesting below which all is redacted, since each level reads
	// and copies what it contains.
	maxDepth = 64
)

// Redactor takes secrets out of messages, and leaves what is needed to play them.
// It belongs to one [Recorder].
type Redactor struct {
	words    []string
	patterns []*regexp.Regexp
	secrets  []string
	depth    int // how many objects and arrays the present value lies within
	embedded int // how many strings of JSON the present value lies within
}

// NewRedactor returns a Redactor for values whose keys look like credentials or
// contain one of words, for text that matches one of patterns, and for the values
// of the variables in environ that look like credentials.
func NewRedactor(words []string, patterns []*regexp.Regexp, environ []string) *Redactor {
	r := &Redactor{words: words, patterns: patterns}
	for _, variable := range environ {
		// The shell's own PWD is a folder.
		if name, value, _ := strings.Cut(variable, "="); name != "PWD" && secret.IsKey(name, words) {
			r.remember(value)
		}
	}
	return r
}

func (r *Redactor) remember(value string) {
	if len(value) < minSecret || len(value) > maxSecretBytes || len(r.secrets) == maxSecrets || slices.Contains(r.secrets, value) {
		return
	}
	r.secrets = append(r.secrets, value)
}

func (r *Redactor) redact(line []byte) []byte {
	known := len(r.secrets)
	out := r.envelope(line)
	if len(r.secrets) > known { // one may stand earlier in this very line
		out = r.envelope(line)
	}
	return out
}

func (r *Redactor) envelope(value []byte) []byte {
	if codec.IsArray(value) {
		return mapMembers(value, func(_ string, m []byte) []byte { return r.envelope(m) })
	}
	if !codec.IsObject(value) {
		return r.value(value, byKey)
	}
	return mapMembers(value, func(name string, member []byte) []byte {
		if name == "jsonrpc" || name == "id" || name == "method" {
			return member
		}
		return r.member(name, member)
	})
}

// A scope says what becomes of the values in a part of a message.
type scope int

const (
	byKey  scope = iota // those under a credential's key go
	hidden              // all go
	schema              // keys name fields, and hold no values of theirs
)

func (r *Redactor) member(name string, value []byte) []byte {
	switch name {
	case mcp.MetaProgressToken, "maxTokens":
		return value
	case "inputSchema", "outputSchema", "requestedSchema":
		return r.value(value, schema)
	case "inputRequests", "inputResponses": // their keys name questions
		return mapMembers(value, func(_ string, m []byte) []byte { return r.value(m, byKey) })
	}
	if secret.IsKey(name, r.words) {
		return r.value(value, hidden)
	}
	return r.value(value, byKey)
}

func (r *Redactor) value(value []byte, s scope) []byte {
	r.depth++
	defer func() { r.depth-- }()
	switch {
	case r.depth > maxDepth:
		return codec.AppendString(nil, redacted)
	case codec.IsObject(value) && s == byKey:
		// Headers and variables often come as {"name": "X-Api-Key", "value": …}.
		pair := secret.IsKey(codec.Unquote(codec.Get(value, "name"))+" "+codec.Unquote(codec.Get(value, "key")), r.words)
		return mapMembers(value, func(name string, member []byte) []byte {
			if pair && name == "value" {
				return r.value(member, hidden)
			}
			return r.member(name, member)
		})
	case codec.IsObject(value) || codec.IsArray(value):
		return mapMembers(value, func(_ string, member []byte) []byte { return r.value(member, s) })
	case s == hidden && !strings.ContainsRune("tfn", rune(value[0])):
		r.remember(cmp.Or(codec.Unquote(value), string(value)))
		return codec.AppendString(nil, redacted)
	case !codec.IsString(value):
		return value
	}
	original := codec.Unquote(value)
	text := original
	if inner := embedded(text); inner != nil && r.embedded == secret.MaxEmbedded {
		text = redacted
	} else if inner != nil {
		r.embedded++
		if clean := string(r.value(inner, s)); strings.Contains(clean, redacted) {
			text = clean
		}
		r.embedded--
	}
	text = secret.Hide(text, r.secrets)
	for _, pattern := range r.patterns {
		text = pattern.ReplaceAllLiteralString(text, redacted)
	}
	if text == original {
		return value
	}
	return codec.AppendString(nil, text)
}
