package console

import (
	"context"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/termtext"
)

// typeIn returns an editor of that width after the keys: a string is pasted, and a rune pressed.
func typeIn(p Prompt, width int, keys ...any) *editor {
	e := newEditor(p, nil)
	e.resize(width)
	for _, key := range keys {
		switch key := key.(type) {
		case string:
			e.update(tea.PasteMsg{Content: key})
		case rune:
			e.update(tea.KeyPressMsg{Code: key})
		}
	}
	return e
}

func TestLayoutPlacesTheCursor(t *testing.T) {
	for _, tt := range []struct {
		e    *editor
		rows []styled.Text
		x, y int
	}{
		{typeIn(Prompt{Label: "> "}, 9, "日本語です", tea.KeyLeft), []styled.Text{"> 日本語", "  です"}, 4, 1},
		{typeIn(Prompt{Label: "> "}, 9, "ab\ncd", tea.KeyUp), []styled.Text{"> ab", "  cd"}, 4, 0},
		{typeIn(Prompt{Label: "> "}, 9, "ab\n"), []styled.Text{"> ab", "  "}, 2, 1},
		{typeIn(Prompt{Label: "> ", Secret: true}, 9, "é1"), []styled.Text{"> **"}, 4, 0},
		{typeIn(Prompt{Label: "long label>"}, 9, "y"), []styled.Text{"long", "label>", "  y"}, 3, 2},
	} {
		if rows, x, y := tt.e.layout(); !slices.Equal(rows, tt.rows) || x != tt.x || y != tt.y {
			t.Errorf("%q: got %q with the cursor at %d, %d", tt.e.text(), rows, x, y)
		}
	}
}

func TestAPasteIsKeptWholeAndCanBeRecalled(t *testing.T) {
	for _, paste := range []string{"a\tb\n\tc", strings.Repeat("x", shownPasteBytes), strings.Repeat("a\tline\n", 50_000)} {
		p := Prompt{History: new(History)}
		e := typeIn(p, 80, "<", strings.ReplaceAll(paste, "\n", "\r\n"), ">", tea.KeyEnter)
		if want := "<" + paste + ">"; e.text() != want || typeIn(p, 80, tea.KeyUp).text() != want {
			t.Errorf("a paste of %d bytes became %.40q", len(paste), e.text())
		}
		if folded := strings.HasPrefix(e.shown(), "<[paste 1: "); folded != (len(paste) > shownPasteBytes) {
			t.Errorf("a paste of %d bytes is shown as %.40q", len(paste), e.shown())
		}
	}
}

func TestHistoryKeepsTheDraft(t *testing.T) {
	p := Prompt{History: &History{lines: []string{"one", "two"}}}
	if got := typeIn(p, 80, "draft", tea.KeyUp, tea.KeyUp, tea.KeyUp).text(); got != "one" {
		t.Errorf("the oldest line is %q", got)
	}
	if got := typeIn(p, 80, "draft", tea.KeyUp, tea.KeyDown, tea.KeyDown).text(); got != "draft" {
		t.Errorf("the draft is %q", got)
	}
}

func TestCompletionInTheMiddleOfTheText(t *testing.T) {
	p := Prompt{Complete: func(context.Context, string) (int, []string) { return 0, nil }}
	e := typeIn(p, 80, "é\nde!", tea.KeyLeft, tea.KeyTab)
	if before := <-e.tabbed; before != "é\nde" || e.listening() {
		t.Fatalf("Tab asked about %q", before)
	}
	e.complete(len("é\n"), []string{"demo:a", "demo:b"})
	if e.insert("|"); e.text() != "é\ndemo:|!" || !e.listening() {
		t.Errorf("got %q", e.text())
	}
}

func FuzzPaste(f *testing.F) {
	f.Add("a\x1b[2J\r\n\x03\t\u202e\xff")
	f.Fuzz(func(t *testing.T, paste string) {
		rows, _, _ := typeIn(Prompt{}, 20, paste).layout()
		if shown := render(rows, true); paste != "" && shown != termtext.Clean(shown) {
			t.Errorf("%q is shown as %q", paste, shown)
		}
	})
}
