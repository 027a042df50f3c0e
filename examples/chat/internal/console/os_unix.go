//go:build unix

package console

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"
)

func enableEscapes(*os.File) bool { return true }

// suspend does for Ctrl-Z what the terminal would do if it were not raw.
func (c *Console) suspend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	defer signal.Stop(resumed)

	c.release()
	_ = syscall.Kill(0, syscall.SIGTSTP) // the whole job, which includes "go run"
	select {
	case <-resumed:
	case <-time.After(time.Second): // without job control the signal is dropped
	}
	_, _ = term.MakeRaw(int(c.in.Fd())) // as it did before, unless the terminal is gone
	c.write(c.out, pasteOn)
}
