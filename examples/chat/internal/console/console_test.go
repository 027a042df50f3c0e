package console

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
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
