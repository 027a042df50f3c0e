package transcript

import "github.com/patchbay/patchbay/internal/mcpcore/codec"

// These let a Redactor serve for traffic that is shown and not recorded.

// Remember adds a secret to those that are taken out wherever they come.
func (r *Redactor) Remember(value string) { r.remember(value) }

// Text redacts a message, or else any text.
func (r *Redactor) Text(text string) string {
	if data := []byte(text); (codec.IsObject(data) || codec.IsArray(data)) && codec.Valid(data, codec.DefaultMaxDepth) == nil {
		return string(r.redact(data))
	}
	return codec.Unquote(r.redact(codec.AppendString(nil, text)))
}
