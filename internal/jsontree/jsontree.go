// Package jsontree reads JSON of any shape without rounding its numbers.
package jsontree

import (
	"bytes"
	"encoding/json"
)

// Decode returns the first value in data as maps, slices, strings, booleans, nil
// and [json.Number].
func Decode(data []byte) (tree any, err error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	err = dec.Decode(&tree)
	return tree, err
}
