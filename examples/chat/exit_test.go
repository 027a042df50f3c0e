//go:build unix

package main

import (
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

func TestNoServerIsLeftBehind(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		code int
		end  func(p *process, stdin, stdout *os.File) error
	}{
		"end of input": {0, func(_ *process, stdin, _ *os.File) error { return stdin.Close() }},
		"SIGTERM":      {exitCanceled, func(p *process, _, _ *os.File) error { return p.Process.Signal(syscall.SIGTERM) }},
		"SIGHUP":       {exitCanceled, func(p *process, _, _ *os.File) error { return p.Process.Signal(syscall.SIGHUP) }},
		"closed output": {exitFailed, func(_ *process, stdin, stdout *os.File) error {
			must(stdout.Close())
			_, err := stdin.WriteString("/tools\n")
			return err
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "SIGHUP" && signal.Ignored(syscall.SIGHUP) {
				t.Skip("the chat would inherit that SIGHUP is ignored")
			}
			config, dir := stubbornConfig(t, "")
			must(os.WriteFile(filepath.Join(dir, "stay"), nil, 0o600))
			p := newChat(t, "--config", config)
			theirIn, stdin := osPipe(t)
			stdout, theirOut := osPipe(t)
			p.Stdin, p.Stdout = theirIn, theirOut
			must(p.Start())
			await(t, p.stderr.String, "No model is set")
			text, err := os.ReadFile(filepath.Join(dir, "pid"))
			must(err)
			pid, err := strconv.Atoi(string(text))
			must(err)

			must(tt.end(p, stdin, stdout))
			p.exits(t, tt.code)
			if syscall.Kill(pid, syscall.SIGKILL) == nil {
				t.Error("the server was still running")
			}
		})
	}
}

func osPipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	must(err)
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}
