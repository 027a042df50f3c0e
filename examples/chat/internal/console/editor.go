package console

import (
	"context"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
)

// An editor has a [term.Terminal] edit the line, but draws the line itself: the
// Terminal knows nothing of the live area, wide characters or several lines.
//
// To the Terminal it is the keyboard. It follows each key with syncKey, for which
// the Terminal calls back with the line and takes a changed one.
type editor struct {
	c       *Console
	ctx     context.Context
	lend    <-chan chan struct{}
	prompt  Prompt
	state   input
	pending string // to insert at the next syncKey
}

const syncKey = '\x1f'

func (c *Console) edit(ctx context.Context, p Prompt, lend <-chan chan struct{}) (string, error) {
	e := &editor{c: c, ctx: ctx, lend: lend, prompt: p, state: input{label: p.Label, hint: p.Hint, secret: p.Secret}}
	t := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{e, io.Discard}, "")
	t.AutoCompleteCallback = e.onKey
	if p.History != nil {
		t.History = p.History
	}
	_, err := t.ReadLine()

	c.mu.Lock()
	c.screen.input = nil
	c.mu.Unlock()
	var echo []styled.Text
	if main := lend != nil; main || err == nil { // a question that was not answered leaves no line
		shown, _ := e.state.shown()
		echo = styled.Indent(styled.Plain.Block(shown).Lines(), p.Label, "  ")
	}
	c.Print(echo...)
	return e.state.text, err
}

func (e *editor) Read(p []byte) (int, error) {
	k, err := e.c.nextKey(e.ctx, e.state, e.lend)
	if err != nil {
		return 0, err
	}
	e.pending, e.state.choices = k.insert, nil
	return copy(p, k.stroke+string(syncKey)), nil
}

func (e *editor) onKey(line string, pos int, key rune) (string, int, bool) {
	before, after := line[:pos]+e.pending, line[pos:]
	if key == '\t' && e.prompt.Complete != nil {
		before = e.complete(before)
	}
	e.pending, e.state.text, e.state.pos = "", before+after, len(before)
	return e.state.text, e.state.pos, true
}

// complete extends text as far as the candidates agree, and lists them.
func (e *editor) complete(text string) string {
	start, words := e.prompt.Complete(e.ctx, text)
	if len(words) == 0 {
		return text
	}
	common := words[0]
	for _, word := range words {
		for !strings.HasPrefix(word, common) {
			_, n := utf8.DecodeLastRuneInString(common)
			common = common[:len(common)-n]
		}
	}
	if len(words) > 1 {
		e.state.choices = words
		if !strings.HasPrefix(common, text[start:]) {
			return text
		}
	}
	return text[:start] + string(styled.Plain.Line(common))
}

// input is a line being typed, as it is drawn.
type input struct {
	label   styled.Text
	hint    string
	secret  bool
	text    string
	pos     int // of the cursor, in bytes
	choices []string
}

func (in input) shown() (text string, pos int) {
	if in.secret {
		return strings.Repeat("*", utf8.RuneCountInString(in.text)), utf8.RuneCountInString(in.text[:in.pos])
	}
	return in.text, in.pos
}

// layout returns the rows at a width, and the cursor's place in them.
func (in input) layout(width int) (rows []styled.Text, row, column int) {
	const choiceRows = 6
	text, pos := in.shown()
	line := in.label.Cut(width - 1)
	used := line.Width()
	for at := 0; ; {
		cluster, w := ansi.FirstGraphemeCluster(text[at:], ansi.GraphemeWidth)
		if cluster == "\t" {
			w = 1
		}
		if used+w > width {
			rows, line, used = append(rows, line), "  ", 2
		}
		if at <= pos {
			row, column = len(rows), used
		}
		if at += len(cluster); cluster == "" {
			break
		}
		if cluster == "\n" {
			rows, line, used = append(rows, line), "  ", 2
		} else {
			line, used = line+styled.Plain.Line(cluster), used+w
		}
	}
	if text == "" {
		line += styled.Dim.Line(in.hint)
	}
	rows = append(rows, line)
	if len(in.choices) > 0 {
		list := styled.Dim.Line(strings.Join(in.choices, "  ")).Wrap(width - 2)
		if len(list) > choiceRows {
			list = append(list[:choiceRows], styled.Dim.Linef("… %d in all", len(in.choices)))
		}
		rows = append(rows, styled.Indent(list, "  ", "  ")...)
	}
	return rows, row, column
}

// History holds the lines that the arrow keys bring back. The zero History is empty.
type History struct{ lines []string }

// Add implements [term.History]. It leaves out blank lines and repeats.
func (h *History) Add(line string) {
	if strings.TrimSpace(line) != "" && (len(h.lines) == 0 || h.At(0) != line) {
		h.lines = append(h.lines, line)
	}
}

// Len implements [term.History].
func (h *History) Len() int { return len(h.lines) }

// At implements [term.History].
func (h *History) At(i int) string { return h.lines[len(h.lines)-1-i] }
