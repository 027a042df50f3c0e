package console

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
)

const (
	pasteOn    = ansi.SetModeBracketedPaste
	pasteOff   = ansi.ResetModeBracketedPaste
	showCursor = ansi.ShowCursor
	frameTime  = 80 * time.Millisecond
)

// A View draws the live area at a width. It is called many times a second, and
// must not call the Console.
type View func(width int) []styled.Text

// screen is the state of the live area.
type screen struct {
	view     View
	input    *input // the line being typed, if any
	frame    string // as last drawn
	above    []int  // the widths of the drawn rows above the cursor
	column   int    // of the cursor
	inLine   bool   // without a live area: the last line of out is unfinished
	released bool
}

type size struct{ width, height int }

func (c *Console) size() size {
	width, height, err := term.GetSize(int(c.out.Fd()))
	if err != nil || width < 4 || height < 2 {
		return size{80, 24}
	}
	return size{width, height}
}

// Width returns the columns to fit output to, or 0 for no limit.
func (c *Console) Width() int {
	if !c.Live() {
		return 0
	}
	return c.size().width - 1
}

// Print writes finished lines of output.
func (c *Console) Print(lines ...styled.Text) { c.print(c.out, lines) }

// Note writes finished lines that are not the output a script is after.
func (c *Console) Note(lines ...styled.Text) { c.print(c.notes, lines) }

func (c *Console) print(to *os.File, lines []styled.Text) {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(c.render(line) + "\n")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Live() {
		c.paint(strings.ReplaceAll(text.String(), "\n", "\r\n"))
		return
	}
	if c.screen.inLine {
		c.screen.inLine = false
		c.write(c.out, "\n")
	}
	c.write(to, text.String())
}

// Stream writes a piece of output at once, where there is no live area. The
// next Print or Note finishes the line, even if it has none of its own.
func (c *Console) Stream(piece styled.Text) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if text := c.render(piece); text != "" {
		c.write(c.out, text)
		c.screen.inLine = !strings.HasSuffix(text, "\n")
	}
}

// Show has view draw the live area from now on. A nil view empties it.
func (c *Console) Show(view View) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.screen.view = view
	if c.Live() {
		c.paint("")
	}
}

func (c *Console) render(t styled.Text) string {
	if !c.color {
		t = t.Strip()
	}
	return string(t)
}

// write needs mu, except before the Console is shared.
func (c *Console) write(to *os.File, text string) {
	if _, err := to.WriteString(text); err != nil && to == c.out {
		select {
		case <-c.broken:
		default:
			close(c.broken)
		}
	}
}

// tick keeps spinners turning, and notices a change of size.
func (c *Console) tick() {
	ticker := time.NewTicker(frameTime)
	defer ticker.Stop()
	for {
		select {
		case <-c.closed:
			return
		case <-ticker.C:
			c.mu.Lock()
			c.paint("")
			c.mu.Unlock()
		}
	}
}

// paint writes finished text where the live area was, and the live area below
// it, in one write so that nothing flickers. The caller holds mu.
func (c *Console) paint(finished string) {
	s, size := &c.screen, c.size()
	if s.released {
		return
	}
	var rows []styled.Text
	if s.view != nil {
		rows = slices.Clone(s.view(size.width - 1))
	}
	row, column, cursor := len(rows), 0, ansi.HideCursor
	if s.input == nil {
		rows = append(rows, "")
	} else {
		typed, r, col := s.input.layout(size.width - 1)
		rows, row, column, cursor = append(rows, typed...), row+r, col, showCursor
	}
	// A row that has scrolled off could not be erased again.
	first := min(max(len(rows)-size.height, 0), row)
	rows, row = rows[first:min(first+size.height, len(rows))], row-first

	drawn, widths := make([]string, len(rows)), make([]int, len(rows))
	for i, text := range rows {
		text = text.Cut(size.width - 1)
		drawn[i], widths[i] = c.render(text), text.Width()
	}
	frame := strings.Join(drawn, "\r\n") + "\r" + move(ansi.CursorUp, len(rows)-1-row) + move(ansi.CursorForward, column) + cursor
	if finished != "" || frame != s.frame {
		c.write(c.out, s.erase(size)+finished+frame)
		s.frame, s.above, s.column = frame, widths[:row], column
	}
}

// erase returns what removes the live area and leaves the cursor at its start.
func (s *screen) erase(now size) string {
	// If the window was narrowed, the terminal has folded the rows.
	up := s.column / now.width
	for _, width := range s.above {
		up += 1 + max(width-1, 0)/now.width
	}
	s.frame, s.above, s.column = "", nil, 0
	// Erasing from the top left corner would push the screen into the scrollback
	// of some terminals, so it starts one column in.
	return "\r" + move(ansi.CursorUp, up) + ansi.CursorForward(1) + ansi.EraseScreenBelow + "\r" + ansi.EraseLineRight
}

// move is needed because a terminal takes a distance of 0 for 1.
func move(sequence func(int) string, n int) string {
	if n <= 0 {
		return ""
	}
	return sequence(n)
}

func (c *Console) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.write(c.out, c.screen.erase(c.size())+ansi.CursorHomePosition+ansi.EraseEntireScreen)
}
