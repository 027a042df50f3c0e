// Package toolargs turns what a model wrote into the arguments of a tool. It is
// never applied to a program's own call.
package toolargs

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
)

// Read returns the object that text holds, also if it was encoded once more as a
// string. No text at all is the empty object. Its errors are fit for a model.
func Read(text []byte) (json.RawMessage, error) {
	if text = bytes.TrimSpace(text); codec.IsString(text) && json.Valid(text) {
		text = codec.UnquoteBytes(text)
	}
	args, err := llm.ToolCall{Arguments: string(text)}.Input()
	if err == nil {
		err = check(args)
	}
	if err != nil {
		return nil, err
	}
	return args, nil
}

// check refuses, besides what is not JSON, duplicate keys, with which a person
// could approve one value and a server act on the other.
func check(value []byte) error {
	if err := codec.Valid(value, codec.DefaultMaxDepth); err != nil {
		return err
	}
	if !jsontext.Value(value).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return errors.New("an object in the arguments has the same key twice")
	}
	return nil
}
