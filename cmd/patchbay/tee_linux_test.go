package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestTeeLeavesNoProcess(t *testing.T) {
	t.Parallel()
	for ending, server := range map[string]string{"input ends": "launcher", "signal": "launcher", "client goes": "chatty"} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			r := newRigOf(t, "")
			cmd := r.patchbay("tee", "-o", t.TempDir(), "--linger", "50ms", "--", "recorded", server)
			in, err := cmd.StdinPipe()
			r.must(err)
			out, err := cmd.StdoutPipe()
			r.must(err)
			r.must(cmd.Start())
			var pid int
			_, err = fmt.Fscanln(out, &pid)
			r.must(err)
			switch ending {
			case "signal":
				r.must(cmd.Process.Signal(syscall.SIGTERM))
			case "client goes":
				r.must(out.Close())
			default:
				r.must(in.Close())
			}
			if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 128+int(syscall.SIGTERM) {
				t.Errorf("%v, want the code of a terminated server", err)
			}
			if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil && !strings.Contains(string(stat), ") Z ") {
				t.Errorf("still running: %s", stat)
			}
		})
	}
}

type endlessLine struct{}

func (endlessLine) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestTeeHoldsNoHugeLine(t *testing.T) {
	t.Parallel()
	const size = 256 << 20
	r := newRigOf(t, "")
	cmd := r.patchbay("tee", "-o", t.TempDir(), "--", "recorded", "copy", "0")
	in, err := cmd.StdinPipe()
	r.must(err)
	out, err := cmd.StdoutPipe()
	r.must(err)
	r.must(cmd.Start())
	go func() { _, _ = io.CopyN(in, endlessLine{}, size) }() // a failure shows in what comes back
	_, err = io.CopyN(io.Discard, out, size)
	r.must(err)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	r.must(err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	if _, err := fmt.Sscan(peak, &kib); err != nil || kib<<10 > size*3/4 {
		t.Errorf("a peak of %d KiB (%v)", kib, err)
	}
	r.must(in.Close())
	r.must(cmd.Wait())
}
