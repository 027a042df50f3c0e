package console

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
)

// frameTime is how often the [View] is drawn, which keeps spinners turning.
const frameTime = 80 * time.Millisecond

// clearScreen leaves the top row empty. Bubble Tea redraws by erasing from the live
// area down, and tmux copies the screen to its scrollback if that starts at the top.
const clearScreen = ansi.CursorHomePosition + ansi.EraseEntireScreen + "\n"

// model is the live area as a [tea.Model]. Other goroutines reach it by a change.
type model struct {
	size      tea.WindowSizeMsg
	color     bool
	interrupt func()
	started   bool

	view   View
	editor *editor   // nil while nobody reads
	typed  []tea.Msg // keys and pastes that no editor has taken yet
	drawn  []int     // the widths of the rows above the cursor, and of its own row up to it
}

type (
	change func(*model)
	frame  struct{}
)

func (m *model) Init() tea.Cmd {
	return tea.Tick(frameTime, func(time.Time) tea.Msg { return frame{} })
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case frame:
		return m, m.Init()
	case change:
		msg(m)
	case tea.WindowSizeMsg:
		m.size = msg
		m.focus(m.editor)
	case tea.PasteMsg:
		m.typed = append(m.typed, msg)
	case tea.KeyPressMsg:
		switch msg.String() {
		case "ctrl+c":
			m.typed = nil
			m.interrupt()
		case "ctrl+l":
			return m, tea.Sequence(tea.Raw(clearScreen), tea.ClearScreen)
		case "ctrl+z":
			return m, suspend()
		default:
			m.typed = append(m.typed, msg)
		}
	}
	for len(m.typed) > 0 && m.editor != nil && m.editor.listening() {
		m.editor.update(m.typed[0])
		m.typed = m.typed[1:]
	}
	return m, nil
}

func (m *model) focus(e *editor) {
	if m.editor = e; e != nil {
		e.resize(m.size.Width - 1)
	}
}

func (m *model) blur(e *editor) {
	if m.editor == e { // a dialog may have the keyboard already
		m.editor = nil
	}
}

func (m *model) View() tea.View {
	var rows []styled.Text
	if m.view != nil {
		rows = m.view(m.size.Width - 1)
	}
	typed, x, y := []styled.Text{" "}, 0, 0 // never empty, or Bubble Tea loses count of the rows
	if m.editor != nil {
		typed, x, y = m.editor.layout()
	}
	rows, y = slices.Concat(rows, typed), len(rows)+y
	// Of more rows than fit, those around the cursor are shown.
	height := max(m.size.Height-1, 1) // see clearScreen
	first := min(max(len(rows)-height, 0), y)
	rows, y = rows[first:min(first+height, len(rows))], y-first
	m.drawn = m.drawn[:0]
	for i := range rows {
		if rows[i] = rows[i].Cut(m.size.Width - 1); i < y {
			m.drawn = append(m.drawn, rows[i].Width())
		}
	}
	m.drawn = append(m.drawn, min(x+1, rows[y].Width()))
	view := tea.NewView(render(rows, m.color))
	view.Cursor = tea.NewCursor(x, y)
	return view
}

// folded returns how many rows a terminal adds above the cursor when it is
// narrowed to width.
func (m *model) folded(width int) (rows int) {
	for _, used := range m.drawn {
		rows += max(used-1, 0) / width
	}
	return rows
}
