package agent

import (
	"encoding/json"
	"errors"
	"regexp"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay/patchbay/internal/mcpcore/servercore/typed"
)

// longDigits finds what may be an integer that a float64 would round.
var longDigits = regexp.MustCompile(`\d{16}`)

// decode fills a Go value from what a model wrote, once its schema has passed it.
// Where the type says any, an integer beyond 2^53 becomes a [json.Number].
func decode[T any](data []byte, value *T) error {
	if err := typed.Decode(data, value); err != nil || !longDigits.Match(data) {
		return err
	}
	var again exact[T]
	if err := typed.Decode(data, &again); err != nil {
		return err
	}
	*value = again.value
	return nil
}

// exact decodes its value with the decoder's own options, and with exactInteger.
type exact[T any] struct{ value T }

func (e *exact[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	others, _ := jsonv2.GetOption(dec.Options(), jsonv2.WithUnmarshalers)
	return jsonv2.UnmarshalDecode(dec, &e.value, jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(jsonv2.UnmarshalFromFunc(exactInteger), others)))
}

var longInteger = regexp.MustCompile(`^-?\d{16,}$`)

func exactInteger(dec *jsontext.Decoder, value *any) error {
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported // leaves it to the library
	}
	text, err := dec.ReadValue()
	if err != nil {
		return err
	}
	number, err := strconv.ParseFloat(string(text), 64)
	if *value = number; max(number, -number) >= 1<<53 && longInteger.Match(text) {
		*value = json.Number(text)
	}
	return err
}
