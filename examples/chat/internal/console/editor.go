package console

import (
	"cmp"
	"io"
	"strings"
	"unicode/utf8"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
)

const (
	choiceRows  = 6  // of completions
	leastColumn = 12 // for the text beside a label; with less, the label has rows of its own
)

// An editor is a text area with a label, history and completion. It belongs to
// the model's goroutine for as long as it has the focus.
type editor struct {
	prompt  Prompt
	area    textarea.Model
	width   int
	choices []string

	history  *History
	recalled int    // the index of the line that is shown, or that after the last
	draft    string // what was typed before the first ↑

	canceled <-chan struct{}
	ended    chan error  // nil for Enter
	tabbed   chan string // the text before the cursor, to be answered with complete
	waiting  bool        // for the reader of either
}

func newEditor(p Prompt, canceled <-chan struct{}) *editor {
	e := &editor{
		prompt: p, area: textarea.New(), history: cmp.Or(p.History, new(History)),
		canceled: canceled, ended: make(chan error, 1), tabbed: make(chan string, 1),
	}
	e.recalled = len(e.history.lines)
	e.area.Prompt, e.area.ShowLineNumbers = "", false
	e.area.DynamicHeight, e.area.MaxHeight, e.area.MaxWidth = true, 0, 0
	e.area.SetStyles(textarea.Styles{})
	e.area.SetVirtualCursor(false)
	e.area.Focus()
	e.area.SetValue(p.Text)
	return e
}

// listening reports whether the next key is this editor's.
func (e *editor) listening() bool {
	select {
	case <-e.canceled:
		return false
	default:
		return !e.waiting
	}
}

func (e *editor) update(msg tea.Msg) {
	e.choices = nil
	switch msg := msg.(type) {
	case tea.PasteMsg:
		e.insert(e.history.fold(msg.Content))
	case tea.KeyPressMsg:
		e.press(msg)
	}
}

func (e *editor) press(key tea.KeyPressMsg) {
	row, line := e.area.Line(), e.area.LineInfo()
	switch name := key.String(); {
	case name == "enter", name == "ctrl+j", name == "ctrl+m":
		e.history.add(e.area.Value())
		e.waiting = true
		e.ended <- nil
	case name == "ctrl+d" && e.area.Value() == "":
		e.waiting = true
		e.ended <- io.EOF
	case name == "tab" && e.prompt.Complete != nil:
		before, _ := e.aroundCursor()
		e.waiting = true
		e.tabbed <- before
	case name == "alt+enter", name == "shift+enter":
		e.insert("\n")
	case (name == "up" || name == "ctrl+p") && row == 0 && line.RowOffset == 0:
		e.recall(e.recalled - 1)
	case (name == "down" || name == "ctrl+n") && row == e.area.LineCount()-1 && line.RowOffset == line.Height-1:
		e.recall(e.recalled + 1)
	default:
		e.area, _ = e.area.Update(key) // its commands are for a clipboard, which the terminal has
		e.area.ClearSelection()
	}
}

func (e *editor) insert(text string) { e.area, _ = e.area.Update(tea.PasteMsg{Content: text}) }

func (e *editor) recall(i int) {
	lines := e.history.lines
	if i < 0 || i > len(lines) {
		return
	}
	if e.recalled == len(lines) {
		e.draft = e.area.Value()
	}
	if e.recalled = i; i == len(lines) {
		e.area.SetValue(e.draft)
	} else {
		e.area.SetValue(lines[i])
	}
}

func (e *editor) aroundCursor() (before, after string) {
	text := e.area.Value()
	lines := strings.SplitAfter(text, "\n")
	before = strings.Join(lines[:e.area.Line()], "") + string([]rune(lines[e.area.Line()])[:e.area.Column()])
	return before, text[len(before):]
}

// complete extends the word at start as far as the candidates agree, and lists them.
func (e *editor) complete(start int, words []string) {
	if e.waiting = false; len(words) == 0 {
		return
	}
	before, after := e.aroundCursor()
	common := words[0]
	for _, word := range words {
		for !strings.HasPrefix(word, common) {
			_, n := utf8.DecodeLastRuneInString(common)
			common = common[:len(common)-n]
		}
	}
	if len(words) > 1 {
		if e.choices = words; !strings.HasPrefix(common, before[start:]) {
			return
		}
	}
	e.area.SetValue(after)
	e.area.MoveToBegin()
	e.insert(before[:start] + string(styled.Plain.Line(common)))
}

// text returns what was typed and pasted.
func (e *editor) text() string { return e.history.unfold(e.area.Value()) }

// shown returns what may be seen of it.
func (e *editor) shown() string {
	if e.prompt.Secret {
		return strings.Repeat("*", utf8.RuneCountInString(e.area.Value()))
	}
	return strings.ReplaceAll(e.area.Value(), shownTab, "\t")
}

func (e *editor) resize(width int) {
	e.width = width
	_, beside := e.label()
	e.area.SetWidth(width - beside.Width())
}

// label returns the rows above the text, and what stands before its first row.
func (e *editor) label() (above []styled.Text, beside styled.Text) {
	if label := e.prompt.Label; label.Width() > max(e.width-leastColumn, 2) {
		return label.Wrap(e.width), "  "
	}
	return nil, e.prompt.Label
}

// layout returns the rows, and the cursor's place in them.
func (e *editor) layout() (rows []styled.Text, x, y int) {
	var text []styled.Text
	switch {
	case e.area.Value() == "":
		text = append(text, styled.Dim.Line(e.prompt.Hint))
	case e.prompt.Secret:
		text, x = append(text, styled.Plain.Line(e.shown())), min(e.area.Column(), e.area.Width())
	default:
		for row := range strings.SplitSeq(ansi.Strip(e.area.View()), "\n") {
			text = append(text, styled.Plain.Line(strings.TrimRight(row, " ")))
		}
		cursor := e.area.Cursor()
		x, y = cursor.X, cursor.Y
	}
	rows, beside := e.label()
	x, y = x+beside.Width(), y+len(rows)
	rows = append(rows, styled.Indent(text, beside, styled.Repeat(" ", beside.Width()))...)
	if len(e.choices) > 0 {
		list := styled.Dim.Line(strings.Join(e.choices, "  ")).Wrap(e.width - 2)
		if len(list) > choiceRows {
			list = append(list[:choiceRows], styled.Dim.Linef("… %d in all", len(e.choices)))
		}
		rows = append(rows, styled.Indent(list, "  ", "  ")...)
	}
	return rows, x, y
}
