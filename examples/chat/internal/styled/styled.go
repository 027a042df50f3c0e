// Package styled is text that is safe to put on a terminal.
//
// A string becomes a [Text] only through a [Style], which takes its control
// characters out. Whatever prints takes a Text, so the compiler finds the place
// where a server's or a model's words would have gone out unchecked.
package styled

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/patchbay/patchbay/termtext"
)

// Text holds no control character but newlines, tabs and the sequences of styles.
type Text string

// A Style is the parameters of an SGR sequence.
type Style string

// The styles use the terminal's own palette, so they suit light and dark themes.
const (
	Plain     Style = ""
	Bold      Style = "1"
	Dim       Style = "2"
	Italic    Style = "3"
	Underline Style = "4"
	Struck    Style = "9"
	Red       Style = "31"
	Green     Style = "32"
	Yellow    Style = "33"
	Magenta   Style = "35"
	Cyan      Style = "36"
)

const reset = "\x1b[m"

// And returns both styles at once.
func (s Style) And(other Style) Style {
	return Style(strings.Trim(string(s+";"+other), ";"))
}

// Block styles text that may have several lines.
func (s Style) Block(text string) Text {
	text = termtext.Clean(text)
	if s == Plain || text == "" {
		return Text(text)
	}
	open := "\x1b[" + string(s) + "m"
	return Text(open + strings.ReplaceAll(text, "\n", reset+"\n"+open) + reset)
}

// Line styles text that must stay on one line.
func (s Style) Line(text string) Text { return s.Block(termtext.Line(text)) }

// Linef is [Style.Line] with a format.
func (s Style) Linef(format string, args ...any) Text { return s.Line(fmt.Sprintf(format, args...)) }

// Strip returns t without its styles.
func (t Text) Strip() Text { return Text(ansi.Strip(string(t))) }

// Width returns the columns that one line takes.
func (t Text) Width() int { return ansi.StringWidth(string(t)) }

// Cut shortens one line to width columns, with an ellipsis.
func (t Text) Cut(width int) Text { return Text(ansi.Truncate(string(t), width, "…")) }

// Pad fills one line with spaces up to width columns.
func (t Text) Pad(width int) Text { return t + Repeat(" ", width-t.Width()) }

// Lines splits t at its newlines.
func (t Text) Lines() []Text {
	var lines []Text
	for line := range strings.SplitSeq(string(t), "\n") {
		lines = append(lines, Text(line))
	}
	return lines
}

// Wrap breaks t into lines of at most width columns, between words where it
// can. Each line opens and closes its own styles. A width of 0 is no limit.
func (t Text) Wrap(width int) []Text {
	if width <= 0 {
		return t.Lines()
	}
	lines := Text(ansi.Wrap(strings.ReplaceAll(string(t), "\t", "    "), width, "")).Lines()
	var open Text
	for i, line := range lines {
		line = open + line
		open = ""
		if at := strings.LastIndexByte(string(line), ansi.ESC); at >= 0 && !strings.HasPrefix(string(line[at:]), reset) {
			open = line[at : at+strings.IndexByte(string(line[at:]), 'm')+1]
			line += reset
		}
		lines[i] = line
	}
	return lines
}

// Repeat returns t n times over, or nothing if n is not positive.
func Repeat(t Text, n int) Text { return Text(strings.Repeat(string(t), max(n, 0))) }

// Indent puts first before the first line and rest before the others, in place.
func Indent(lines []Text, first, rest Text) []Text {
	for i := range lines {
		lines[i], first = first+lines[i], rest
	}
	return lines
}

// Columns aligns rows of one-line cells, and cuts each row to width unless that is 0.
func Columns(rows [][]Text, width int) []Text {
	const widest = 40 // one long name must not push every row aside
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], min(cell.Width(), widest))
		}
	}
	lines := make([]Text, len(rows))
	for n, row := range rows {
		for i, cell := range row {
			lines[n] += cell.Pad(widths[i]) + "  "
		}
		lines[n] = Text(strings.TrimRight(string(lines[n]), " "))
		if width > 0 && len(row) > 0 {
			lines[n] = lines[n].Cut(max(width, row[0].Width()+2)) // the first cell is a name to copy
		}
	}
	return lines
}
