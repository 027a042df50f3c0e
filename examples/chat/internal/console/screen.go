package console

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
)

// A screen is the device for a terminal: a Bubble Tea program behind calls that block.
type screen struct {
	program *tea.Program
	out     *os.File
	color   bool
	ended   chan struct{} // the program has given the terminal back
}

// openScreen reports false if the terminal cannot be taken over. It calls
// interrupt for Ctrl-C, and fail if the terminal is lost later.
func openScreen(in, out *os.File, interrupt, fail func()) (*screen, bool) {
	s := &screen{out: out, color: os.Getenv("NO_COLOR") == "", ended: make(chan struct{})}
	m := &model{size: s.size(), color: s.color, interrupt: interrupt}
	s.program = tea.NewProgram(m, tea.WithInput(in), tea.WithOutput(out), tea.WithoutSignalHandler(),
		tea.WithFilter(func(_ tea.Model, msg tea.Msg) tea.Msg { return s.resizing(m, msg) }))
	go func() {
		defer close(s.ended)
		if _, err := s.program.Run(); err != nil && m.started {
			fail()
		}
	}()
	return s, s.do(func(m *model) { m.started = true })
}

// resizing sees each message before Bubble Tea does. That redraws from as many
// rows up as it drew, so the cursor first skips those that the terminal has added.
func (s *screen) resizing(m *model, msg tea.Msg) tea.Msg {
	if _, resized := msg.(tea.WindowSizeMsg); !resized {
		return msg
	}
	size := s.size() // which is never zero, as a serial line's is
	if rows := m.folded(size.Width); rows > 0 {
		_, _ = s.out.WriteString(ansi.CursorUp(rows)) // the program notices a lost terminal
	}
	return size
}

// do runs f on the program's goroutine and waits for it. It reports false if the program has ended.
func (s *screen) do(f func(*model)) bool {
	done := make(chan struct{})
	s.program.Send(change(func(m *model) {
		defer close(done)
		f(m)
	}))
	select {
	case <-done:
		return true
	case <-s.ended:
		return false
	}
}

func (s *screen) close() {
	s.program.Quit()
	<-s.ended
}

func (s *screen) size() tea.WindowSizeMsg {
	width, height, err := term.GetSize(int(s.out.Fd()))
	if err != nil || width < 4 || height < 2 {
		width, height = 80, 24
	}
	return tea.WindowSizeMsg{Width: width, Height: height}
}

func (s *screen) print(lines []styled.Text, _ bool) {
	if len(lines) > 0 {
		// Bubble Tea gives a tab no width when it counts rows, and skips an empty text.
		s.program.Println(cmp.Or(strings.ReplaceAll(render(lines, s.color), "\t", "    "), ansi.EraseLineRight))
	}
}

func (s *screen) read(ctx context.Context, p Prompt, lend <-chan chan struct{}) (string, error) {
	e := newEditor(p, ctx.Done())
	err := s.edit(ctx, e, lend)
	s.do(func(m *model) { m.blur(e) })
	if main := lend != nil; main || err == nil { // a question that was not answered leaves no line
		s.print(styled.Indent(styled.Plain.Block(e.shown()).Lines(), p.Label, "  "), false)
	}
	return e.text(), err
}

// edit gives e the keyboard until its line ends. Completions are found here, since they may take long.
func (s *screen) edit(ctx context.Context, e *editor, lend <-chan chan struct{}) error {
	for s.do(func(m *model) { m.focus(e) }) {
		select {
		case err := <-e.ended:
			return err
		case text := <-e.tabbed:
			start, words := e.prompt.Complete(ctx, text)
			s.do(func(*model) { e.complete(start, words) })
		case back := <-lend:
			s.do(func(m *model) { m.blur(e) })
			<-back
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.ended:
		}
	}
	return io.EOF
}

func (s *screen) holdInput() (giveBack func()) {
	var held []tea.Msg
	s.do(func(m *model) { held, m.typed = m.typed, nil })
	return func() { s.do(func(m *model) { m.typed = append(held, m.typed...) }) }
}
