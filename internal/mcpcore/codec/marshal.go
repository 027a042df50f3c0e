package codec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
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
	jsonv2.WithMarshalers(jsonv2.MarshalToFunc(marshalNumber)),
	jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(unmarshalNumber)),
)

// lenient also takes the structs that only encoding/json does, such as one that
// embeds a sync.Mutex or has a tag with a stray comma.
var lenient = jsonv2.JoinOptions(options, jsonv1.ReportErrorsWithLegacySemantics(true))

// The library would take a json.Number for the string that it is in Go.
func marshalNumber(enc *jsontext.Encoder, n json.Number) error {
	value := jsontext.Value(cmp.Or(n, "0"))
	if value.Kind() != '0' {
		return fmt.Errorf("%.40q is not a number", n)
	}
	return enc.WriteValue(value)
}

func unmarshalNumber(dec *jsontext.Decoder, n *json.Number) error {
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported // leaves it to the library
	}
	value, err := dec.ReadValue()
	*n = json.Number(value)
	return err
}

// Marshal encodes v on one line.
func Marshal(v any) ([]byte, error) { return jsonv2.Marshal(v, lenient) }

// Unmarshal decodes data into v, matching member names by case. The result
// shares no memory with data.
func Unmarshal(data []byte, v any) error { return unmarshal(data, v, options) }

// UnmarshalFolded is like [Unmarshal], but a name also matches in another case.
// It is for users' own structs, never for what a schema has checked.
func UnmarshalFolded(data []byte, v any) error { return unmarshal(data, v, folded) }

var folded = jsonv2.JoinOptions(options, jsonv2.MatchCaseInsensitiveNames(true))

// unmarshal is lenient only after the library has objected to a struct: that way
// of decoding reads the data twice, and its errors say less.
func unmarshal(data []byte, v any, opts jsonv2.Options) error {
	err := jsonv2.Unmarshal(data, v, opts)
	if err == nil {
		return nil
	}
	first, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok || first.Err == nil || first.GoType == nil || first.GoType.Kind() != reflect.Struct {
		return err
	}
	again := jsonv2.Unmarshal(data, v, opts, lenient)
	if other, ok := errors.AsType[*jsonv1.UnmarshalTypeError](again); again == nil || ok && other.Type != first.GoType {
		return again
	}
	return err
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
	if c := (cursor{data: object}); !c.enter('{') || !c.more() {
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
