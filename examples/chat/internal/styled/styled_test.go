package styled_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
)

func ExampleStyle_Line() {
	fmt.Printf("%q\n", styled.Bold.Line("a name\nthat clears the screen: \x1b[2J"))
	// Output: "\x1b[1ma name that clears the screen: ␛[2J\x1b[m"
}

func TestEachWrappedLineClosesItsStyle(t *testing.T) {
	got := (styled.Red.Line("one two three") + " x").Wrap(7)
	if want := []styled.Text{styled.Red.Line("one two"), styled.Red.Line("three") + " x"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestColumnsCountCellsAndKeepNamesWhole(t *testing.T) {
	got := styled.Columns([][]styled.Text{{"日本", "a"}, {"x", "a long text"}, {"y", ""}}, 10)
	if want := []styled.Text{"日本  a", "x     a l…", "y"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := styled.Columns([][]styled.Text{{"server:tool", "about"}}, 5); got[0] != "server:tool …" {
		t.Errorf("got %q", got)
	}
}
