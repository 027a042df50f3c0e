package console

import (
	"bufio"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/termtext"
)

func ExampleConsole_Stream() {
	ui := Open(os.Stdin, os.Stdout, os.Stderr, true)
	defer ui.Close()
	ui.Stream("an unfinished ")
	ui.Stream(styled.Bold.Line("line"))
	ui.Print("the next")
	// Output:
	// an unfinished line
	// the next
}

func readAll(typed string) (keys []key) {
	for r := bufio.NewReader(strings.NewReader(typed)); ; {
		k, err := readKey(r)
		if err != nil {
			return keys
		}
		keys = append(keys, k)
	}
}

func TestKeys(t *testing.T) {
	got := readAll("é\x1b[1~\x1b[15~\x1b\r\x1b[200~a\r\n\x03b\x1b[201~\n")
	want := []key{{insert: "é"}, {stroke: "\x1b[H"}, {}, {insert: "\n"}, {insert: "a\n␃b"}, {stroke: "\r"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzKeys(f *testing.F) {
	f.Add("a\x1b[200~\x1b[201~\x1b[1;5D\xff\x1b")
	f.Fuzz(func(t *testing.T, typed string) {
		for _, k := range readAll(typed) {
			if k.insert != termtext.Clean(k.insert) {
				t.Errorf("%q inserts %q", typed, k.insert)
			}
		}
	})
}

func TestLayoutPlacesTheCursor(t *testing.T) {
	for _, tt := range []struct {
		in          input
		rows        []styled.Text
		row, column int
	}{
		{input{text: "日本語です", pos: 9}, []styled.Text{"> 日本語", "  です"}, 1, 2},
		{input{text: "ab\ncd", pos: 2}, []styled.Text{"> ab", "  cd"}, 0, 4},
		{input{text: "ab\n", pos: 3}, []styled.Text{"> ab", "  "}, 1, 2},
		{input{text: "é1", pos: 3, secret: true}, []styled.Text{"> **"}, 0, 4},
	} {
		tt.in.label = "> "
		if rows, row, column := tt.in.layout(9); !slices.Equal(rows, tt.rows) || row != tt.row || column != tt.column {
			t.Errorf("%q: got %q with the cursor at %d, %d", tt.in.text, rows, row, column)
		}
	}
}

// A server may ask outside any call, while the main prompt waits.
func TestADialogBorrowsTheKeyboardFromTheMainPrompt(t *testing.T) {
	in, keyboard, err := os.Pipe()
	null, nullErr := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err = errors.Join(err, nullErr); err != nil {
		t.Fatal(err)
	}
	c := Open(in, null, null, true)
	c.attended = true
	t.Cleanup(func() { c.Close(); keyboard.Close(); in.Close(); null.Close() })

	c.floor <- struct{}{} // as ReadLine does, so that the dialog can only borrow
	main := make(chan string)
	go func() {
		line, _ := c.read(context.Background(), Prompt{}, c.lend) // an error gives the wrong line
		main <- line
	}()
	dialog, err := c.Dialog(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := keyboard.WriteString("answer\nmessage\n"); err != nil {
		t.Fatal(err)
	}
	answer, err := dialog.Ask(Prompt{})
	dialog.Close()
	if message := <-main; err != nil || answer != "answer" || message != "message" {
		t.Errorf("the dialog got %q, %v, and the main prompt %q", answer, err, message)
	}
}
