package markdown_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/examples/chat/internal/markdown"
	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/termtext"
)

func ExampleStream() {
	stream := markdown.NewStream(20)
	finished := stream.Write("A list of **two** short items:\n\n- on")
	finished = append(finished, stream.Write("e\n- two")...)
	for _, line := range append(finished, stream.Flush()...) {
		fmt.Println(line.Strip())
	}
	// Output:
	// A list of two short
	// items:
	//
	// • one
	// • two
}

// render returns the lines of source, written in pieces of size bytes.
func render(source string, size int) string {
	stream := markdown.NewStream(30)
	var lines []styled.Text
	for piece := range slices.Chunk([]byte(source), size) {
		lines = append(lines, stream.Write(string(piece))...)
	}
	var text strings.Builder
	for _, line := range append(lines, stream.Flush()...) {
		text.WriteString(string(line.Strip()) + "\n")
	}
	return text.String()
}

var cases = map[string]string{
	strings.Repeat(">", 18) + " deep":                     strings.Repeat("│ ", 11) + ">> deep\n",
	"# T\n\n*a* `b*` ~~c~~ \\* &amp;\nd":                  "T\n\na b* c * &\nd\n",
	"9. a\n\n10. b\n    - c\n\n> q\n>\n> r":               "9. a\n10. b\n    • c\n\n│ q\n│ \n│ r\n",
	"```go\na\n\n\tb\n```\n\nend":                         "  a\n  \n      b\n\nend\n",
	"[bank](http://x.example) <b>":                        "bank (http://x.example) <b>\n",
	"[a][1]\n\n[1]: http://x.example":                     "[a][1]\n\n[1]: http://x.example\n",
	"\x1b[2J &#27; `\a`":                                  "␛[2J ␛ ␇\n",
	"p\n\n|a|n|\n|-|-:|\n|日本|10|\n\nq":                    "p\n\na      n\n────────\n日本  10\n\nq\n",
	"|k|v|\n|-|-|\n|a|one two three four five six seven|": "k  v\n──────────────────────────────\na  one two three four five six\n   seven\n",
}

func TestPiecesOfAnySizeGiveTheSameLines(t *testing.T) {
	for source, want := range cases {
		for _, size := range []int{1, 2, 5, len(source)} {
			if got := render(source, size); got != want {
				t.Errorf("%q in pieces of %d:\n%s\nwant:\n%s", source, size, got, want)
			}
		}
	}
}

func TestALongBlockIsHandedOutBeforeItEnds(t *testing.T) {
	stream := markdown.NewStream(30)
	given := len(stream.Write("```\n"))
	for range 100 {
		given += len(stream.Write("line\n"))
	}
	if tail := len(stream.Tail()); given+tail != 100 || tail > 10 {
		t.Errorf("%d lines were handed out, and %d kept", given, tail)
	}
}

func TestAHugeParagraphIsShownAsWritten(t *testing.T) {
	source := "*short*\n\n*long* " + strings.Repeat("[a](", 20_000)
	got := render(source, len(source))
	if !strings.HasPrefix(got, "short\n\n*long*") || strings.Count(got, "[") != 20_000 {
		t.Errorf("got %.100q", got)
	}
}

func FuzzStream(f *testing.F) {
	for source := range cases {
		f.Add(source, uint8(3))
	}
	f.Fuzz(func(t *testing.T, source string, size uint8) {
		if got := render(source, int(size)+1); got != termtext.Clean(got) {
			t.Errorf("control characters in %q", got)
		}
	})
}
