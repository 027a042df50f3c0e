package console

import (
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/termtext"
)

// A longer paste is shown as a label: the text area slows down with its length, and cuts it at last.
const (
	shownPasteBytes = 4 << 10
	shownPasteLines = 40
)

// shownTab stands for a tab in the text area, which would turn a real one into spaces.
const shownTab = "␉"

// History holds the lines that the arrow keys bring back, and the long pastes in
// them. The zero History is empty.
type History struct {
	lines  []string
	pastes []string // each label, followed by its text
}

// add leaves out blank lines and repeats.
func (h *History) add(line string) {
	if n := len(h.lines); strings.TrimSpace(line) != "" && (n == 0 || h.lines[n-1] != line) {
		h.lines = append(h.lines, line)
	}
}

// fold returns what stands for a paste in the text area.
func (h *History) fold(paste string) string {
	paste = termtext.Clean(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(paste))
	if len(paste) <= shownPasteBytes && strings.Count(paste, "\n") <= shownPasteLines {
		return strings.ReplaceAll(paste, "\t", shownTab)
	}
	label := fmt.Sprintf("[paste %d: %d bytes]", len(h.pastes)/2+1, len(paste))
	h.pastes = append(h.pastes, label, paste)
	return label
}

// unfold returns line with its pastes as they were.
func (h *History) unfold(line string) string {
	return strings.NewReplacer(append([]string{shownTab, "\t"}, h.pastes...)...).Replace(line)
}
