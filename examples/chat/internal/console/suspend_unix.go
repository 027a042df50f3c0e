//go:build unix

package console

import (
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
)

// suspend answers Ctrl-Z. [tea.Suspend] would wait for ever where no shell controls jobs.
func suspend() tea.Cmd { return tea.Exec(pause{}, nil) }

type pause struct{}

func (pause) SetStdin(io.Reader)  {}
func (pause) SetStdout(io.Writer) {}
func (pause) SetStderr(io.Writer) {}

func (pause) Run() error {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	defer signal.Stop(resumed)
	err := syscall.Kill(0, syscall.SIGTSTP) // the whole job, which includes "go run"
	select {
	case <-resumed:
	case <-time.After(time.Second): // without job control the signal is dropped
	}
	return err
}
