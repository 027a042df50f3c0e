package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

//go:generate go run methods_gen.go

func encode(v any) ([]byte, error) {
	return jsonv2.Marshal(v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsonv2.Deterministic(true))
}

func decode(data []byte, v any) error {
	return jsonv2.Unmarshal(data, v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// with returns a copy of f that has one more member. It is how a required
// member is encoded although its field is zero.
func (f Fields) with(name, value string) Fields {
	out := Fields{name: json.RawMessage(value)}
	maps.Copy(out, f)
	return out
}

// unless returns f, without the named member if its field has taken over.
func (f Fields) unless(set bool, name string) Fields {
	if set && f[name] != nil {
		f = maps.Clone(f)
		delete(f, name)
	}
	return f
}

// MarshalJSON implements [json.Marshaler].
func (c Content) MarshalJSON() ([]byte, error) {
	require := func(absent bool, name, value string) {
		if absent {
			c.Extra = c.Extra.with(name, value)
		}
	}
	switch c.Type {
	case "":
		if c.Extra == nil {
			return nil, errors.New("a content block has no type")
		}
	case ContentText:
		require(c.Text == "", "text", `""`)
	case ContentImage, ContentAudio:
		require(c.Data == "", "data", `""`)
		require(c.MIMEType == "", "mimeType", `""`)
	case ContentResourceLink:
		require(c.Name == "", "name", `""`)
	case ContentToolUse:
		require(c.Input == nil, "input", `{}`)
	case ContentToolResult:
		require(c.Content == nil, "content", `[]`)
	}
	c.Extra = c.Extra.unless(c.IsError, "isError")
	type plain Content
	return encode(plain(c))
}

// UnmarshalJSON implements [json.Unmarshaler]. A block that is null is an empty text.
func (c *Content) UnmarshalJSON(data []byte) error {
	type plain Content
	if *c = (Content{}); string(data) == "null" {
		c.Type = ContentText
		return nil
	}
	if decode(data, (*plain)(c)) == nil {
		switch c.Type {
		case ContentText, ContentImage, ContentAudio, ContentResource, ContentResourceLink, ContentToolUse:
			return nil
		case ContentToolResult:
			c.Extra.keepFalse(data, "isError")
			return nil
		}
	}
	// Another kind of block may use a known name for something else, and a known
	// kind may have one odd member. Either way the block is kept whole.
	var members Fields
	if err := decode(data, &members); err != nil {
		return err
	}
	*c = Content{Extra: members}
	if decode(members["type"], &c.Type) == nil {
		delete(members, "type")
	}
	if c.Type == ContentText && decode(members["text"], &c.Text) == nil {
		delete(members, "text")
	}
	return nil
}

// MarshalJSON implements [json.Marshaler].
func (r ResourceContents) MarshalJSON() ([]byte, error) {
	if r.Extra = r.Extra.unless(r.Text != "" || r.Blob != "", "blob"); r.Text == "" && r.Blob == "" && r.Extra["blob"] == nil {
		r.Extra = r.Extra.with("text", `""`)
	}
	type plain ResourceContents
	return encode(plain(r))
}

// UnmarshalJSON implements [json.Unmarshaler]. An empty blob stays a blob.
func (r *ResourceContents) UnmarshalJSON(data []byte) error {
	type plain ResourceContents
	v := struct {
		*plain
		Blob *string `json:"blob"`
	}{plain: (*plain)(r)}
	err := decode(data, &v)
	if v.Blob != nil {
		if r.Blob = *v.Blob; r.Blob == "" {
			r.Extra = r.Extra.with("blob", `""`)
		}
	}
	return err
}

// UnmarshalJSON implements [json.Unmarshaler]. A schema that is null is absent.
func (t *Tool) UnmarshalJSON(data []byte) error {
	type plain Tool
	if err := decode(data, (*plain)(t)); err != nil {
		return err
	}
	if string(t.InputSchema) == "null" {
		t.InputSchema = nil
	}
	if string(t.OutputSchema) == "null" {
		t.OutputSchema = nil
	}
	return nil
}

// MarshalJSON implements [json.Marshaler].
func (s SamplingContent) MarshalJSON() ([]byte, error) {
	if len(s) == 1 {
		return encode(s[0])
	}
	return encode([]Content(s))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (s *SamplingContent) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return decode(data, (*[]Content)(s))
	}
	*s = make(SamplingContent, 1)
	return decode(data, &(*s)[0])
}
