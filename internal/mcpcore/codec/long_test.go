package codec

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

// pieces are what the block-wise paths tell apart, valid ones first.
var pieces = []string{
	`a`, `bcdefgh`, `\"`, `\"`, `\\`, `\\\"`, `\n`, `\t`, `\/`, `\b`, `\u00e9`, `\u0001`, `\ud83d\ude00`, `\ud83d`, `é`, "\xff", "\xdc\xa2\x82",
	strings.Repeat("x", 61), strings.Repeat(`\"k\":1,`, 40), strings.Repeat(`\\`, 33),
	`"`, `\`, `\x`, `\u12`, "\n", "\x1f",
}

const validPieces = 20

// FuzzLongString holds the paths that only long strings take against encoding/json.
// Each byte of the input picks a piece, so that short inputs span many blocks.
func FuzzLongString(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range 300 {
		picks, kinds := make([]byte, 10+n), 1+n%validPieces
		for i := range picks {
			picks[i] = byte(random.IntN(kinds))
		}
		if n%3 == 0 {
			picks[random.IntN(len(picks))] = byte(random.IntN(len(pieces)))
		}
		f.Add(picks)
	}
	f.Fuzz(func(t *testing.T, picks []byte) {
		quoted := []byte{'"'}
		for _, p := range picks {
			quoted = append(quoted, pieces[int(p)%len(pieces)]...)
		}
		quoted = append(quoted, '"')
		// What follows the string puts its end within a block too.
		array := bytes.Join([][]byte{[]byte("["), quoted, []byte(","), quoted, []byte("]")}, nil)
		if err := Valid(array, 1); (err == nil) != json.Valid(array) {
			t.Fatalf("Valid(%q): %v", array, err)
		}
		var want, back string
		if json.Unmarshal(quoted, &want) != nil {
			return
		}
		for element := range Elements(array) {
			if !bytes.Equal(element, quoted) {
				t.Fatalf("the element %q was read as %q", quoted, element)
			}
		}
		if got := Unquote(quoted); got != want {
			t.Fatalf("Unquote(%q) = %q, want %q", quoted, got, want)
		}
		if again := AppendString(nil, want); json.Unmarshal(again, &back) != nil || back != want {
			t.Fatalf("%q was quoted as %q", want, again)
		}
	})
}
