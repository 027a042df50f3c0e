package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// options make users' own types encode as their tags lead them to expect from
// encoding/json, except that a nil slice or map is empty and not null.
var options = jsonv2.JoinOptions(
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
	jsonv2.Deterministic(true),
	jsonv1.OmitEmptyWithLegacySemantics(true),
	jsonv1.FormatDurationAsNano(true),
	jsonv1.FormatByteArrayAsArray(true),
	jsonv1.StringifyWithLegacySemantics(true),
)

// Marshal encodes v on one line.
func Marshal(v any) ([]byte, error) { return jsonv2.Marshal(v, options) }

// Unmarshal decodes data into v, matching member names by case. The result
// shares no memory with data.
func Unmarshal(data []byte, v any) error { return jsonv2.Unmarshal(data, v, options) }

// UnmarshalFolded is like [Unmarshal], but a name also matches in another case.
// It is for users' own structs, never for what a schema has checked.
func UnmarshalFolded(data []byte, v any) error {
	return jsonv2.Unmarshal(data, v, options, jsonv2.MatchCaseInsensitiveNames(true))
}

// Arguments encodes the arguments or params of a request, which must make an
// object. A json.RawMessage, jsontext.Value, []byte or string is taken as JSON
// and is returned in place. Nil, null and empty text all become {}.
func Arguments(v any, maxDepth int) (json.RawMessage, error) {
	var raw []byte
	switch v := v.(type) {
	case nil:
	case json.RawMessage:
		raw = v
	case jsontext.Value:
		raw = v
	case []byte:
		raw = v
	case string:
		raw = []byte(v)
	default:
		var err error
		if raw, err = Marshal(v); err != nil {
			return nil, err
		}
	}
	if raw = bytes.TrimSpace(raw); len(raw) == 0 || string(raw) == "null" {
		return json.RawMessage("{}"), nil
	}
	if err := Valid(raw, maxDepth); err != nil {
		return nil, err
	}
	if !IsObject(raw) {
		return nil, errors.New("not a JSON object")
	}
	return raw, nil
}

// AppendRaw appends valid JSON so that it is valid UTF-8 and lies on one line.
func AppendRaw(dst, value []byte) []byte {
	if !utf8.Valid(value) {
		value = []byte(validUTF8(string(value)))
	}
	start := len(dst)
	dst = append(dst, value...)
	// In valid JSON these two occur only as white space.
	for _, c := range [...]byte{'\n', '\r'} {
		for rest := dst[start:]; ; {
			i := bytes.IndexByte(rest, c)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
	return dst
}

// AppendMembers appends the members of a valid object, without its braces, to an
// object that is being written, with a comma before them where one is needed.
func AppendMembers(dst, object []byte) []byte {
	object = bytes.TrimSpace(object)
	if open(object, '{') == 0 {
		return dst
	}
	return AppendRaw(AppendComma(dst), object[1:len(object)-1])
}

// AppendComma appends a comma, unless dst ends by opening an object or array.
func AppendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}
