package termtext_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/patchbay/patchbay/termtext"
)

func TestClean(t *testing.T) {
	for in, want := range map[string]string{
		"plain\n\tñ 日本 👩\u200d💻": "plain\n\tñ 日本 👩\u200d💻",
		"a\r\nb\rc":              "a\nbc",
		"\x1b]52;c;aGk=\a":       "␛]52;c;aGk=␇",
		"\u009b2J\x9b2J":         "�2J�2J",
		"a\u202eb\u2066c":        "a�b�c",
		"a\U000e0041\x7f\x00":    "a�␡␀",
		"a\u2028b":               "a\nb",
	} {
		if got := termtext.Clean(in); got != want {
			t.Errorf("Clean(%q) = %q, want %q", in, got, want)
		}
	}
}

func FuzzLine(f *testing.F) {
	f.Add("a\x1b[0m\n\xc2\u0085\u2029\t")
	f.Fuzz(func(t *testing.T, s string) {
		got := termtext.Line(s)
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) || termtext.Clean(got) != got {
			t.Errorf("Line(%q) = %q", s, got)
		}
	})
}

func ExampleClean() {
	fmt.Println(termtext.Clean("done\x1b[2J\r\nnext"))
	// Output:
	// done␛[2J
	// next
}

func ExampleLine() {
	fmt.Println(termtext.Line("echo\nAllow? [y/N]"))
	// Output: echo Allow? [y/N]
}
