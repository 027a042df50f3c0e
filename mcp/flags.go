package mcp

import (
	"bytes"
	"encoding/json"
)

// The flags in this file are plain bools, which are left out when false. One that
// a peer spelled out as false is kept in Extra, and so is encoded as it came.

// keepFalse adds the named member of object to f if it is false.
func (f *Fields) keepFalse(object []byte, name string) {
	if !bytes.Contains(object, []byte(`"`+name+`"`)) && !bytes.Contains(object, []byte(`\u`)) {
		return
	}
	var members map[string]json.RawMessage
	if decode(object, &members) == nil && string(members[name]) == "false" {
		*f = f.with(name, "false")
	}
}

// MarshalJSON implements [json.Marshaler].
func (v CallToolResult) MarshalJSON() ([]byte, error) {
	type plain CallToolResult
	v.Extra = v.Extra.unless(v.IsError, "isError")
	return encode(plain(v))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (v *CallToolResult) UnmarshalJSON(data []byte) error {
	type plain CallToolResult
	defer v.Extra.keepFalse(data, "isError")
	return decode(data, (*plain)(v))
}

// MarshalJSON implements [json.Marshaler].
func (v PromptArgument) MarshalJSON() ([]byte, error) {
	type plain PromptArgument
	v.Extra = v.Extra.unless(v.Required, "required")
	return encode(plain(v))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (v *PromptArgument) UnmarshalJSON(data []byte) error {
	type plain PromptArgument
	defer v.Extra.keepFalse(data, "required")
	return decode(data, (*plain)(v))
}

// MarshalJSON implements [json.Marshaler].
func (v Completion) MarshalJSON() ([]byte, error) {
	type plain Completion
	v.Extra = v.Extra.unless(v.HasMore, "hasMore")
	return encode(plain(v))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (v *Completion) UnmarshalJSON(data []byte) error {
	type plain Completion
	defer v.Extra.keepFalse(data, "hasMore")
	return decode(data, (*plain)(v))
}
