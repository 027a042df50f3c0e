package wire

import (
	"encoding/base64"
	"fmt"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
)

// A body is written by appending, because the tools and the history are large and
// are sent again at every step. The history goes last, so that each request of a
// turn begins with the bytes of the one before, which is what a prompt cache needs.

// OpenBody starts the body of the request, with room for all of it.
func (c *Call) OpenBody() []byte {
	size := 1024 + len(c.Request.System)
	for _, members := range c.Tools.members {
		size += len(members) + 40
	}
	for _, m := range c.Messages {
		size += encodedSize(m.Parts)
	}
	return append(make([]byte, 0, size), '{')
}

// encodedSize guesses the bytes of parts in JSON, with some escapes.
func encodedSize(parts []llm.Part) (n int) {
	for _, p := range parts {
		n += 64 + len(p.Text)*5/4 + base64.StdEncoding.EncodedLen(len(p.Data))
		switch {
		case p.ToolCall != nil:
			n += 64 + len(p.ToolCall.Name) + len(p.ToolCall.Arguments)*5/4
		case p.ToolResult != nil:
			n += encodedSize(p.ToolResult.Parts)
		case p.Reasoning != nil:
			n += len(p.Reasoning.Data)
		}
	}
	return n
}

// VendorFields returns the request's fields for this vendor, or nil.
func (c *Call) VendorFields() ([]byte, error) {
	fields := c.Request.VendorFields[c.Service.Vendor]
	if len(fields) > 0 && (!valid(fields) || !codec.IsObject(fields)) {
		return nil, fmt.Errorf("VendorFields[%q] is not a JSON object", c.Service.Vendor)
	}
	return fields, nil
}

// CloseBody ends the body, and merges the vendor's fields into it.
func (c *Call) CloseBody(body []byte) ([]byte, error) {
	body = append(body, '}')
	fields, err := c.VendorFields()
	if len(fields) == 0 {
		return body, err
	}
	return appendMerged(make([]byte, 0, len(body)+len(fields)), body, fields), nil
}

// appendMerged appends ours as changed by theirs: objects are merged, lists are
// joined, null removes a member, and anything else replaces it.
func appendMerged(b, ours, theirs []byte) []byte {
	switch {
	case theirs == nil:
		return append(b, ours...)
	case codec.IsArray(ours) && codec.IsArray(theirs):
		b = append(b, ours[:len(ours)-1]...)
		for element := range codec.Elements(theirs) {
			b = codec.AppendRaw(codec.AppendComma(b), element)
		}
		return append(b, ']')
	case !codec.IsObject(ours) || !codec.IsObject(theirs):
		return codec.AppendRaw(b, theirs)
	}
	b = append(b, '{')
	for name, value := range codec.Members(theirs) { // new members first: the history stays last
		if !codec.IsNull(value) && codec.Get(ours, string(name)) == nil {
			b = codec.AppendRaw(AppendName(b, string(name)), value)
		}
	}
	for name, value := range codec.Members(ours) {
		if change := codec.Get(theirs, string(name)); change == nil || !codec.IsNull(change) {
			b = appendMerged(AppendName(b, string(name)), value, change)
		}
	}
	return append(b, '}')
}

// AppendName starts a member of an open object.
func AppendName(b []byte, name string) []byte {
	return append(codec.AppendString(codec.AppendComma(b), name), ':')
}

// AppendText appends a string member to an open object.
func AppendText(b []byte, name, value string) []byte {
	return codec.AppendString(AppendName(b, name), value)
}

// AppendData appends a member that holds data in base64, after a prefix that
// needs no escapes.
func AppendData(b []byte, name, prefix string, data []byte) []byte {
	b = append(append(AppendName(b, name), '"'), prefix...)
	return append(base64.StdEncoding.AppendEncode(b, data), '"')
}

// Open starts the next element of an open list with text.
func Open(b []byte, text string) []byte { return append(codec.AppendComma(b), text...) }
