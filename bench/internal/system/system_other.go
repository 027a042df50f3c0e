//go:build !linux

package system

import (
	"errors"
	"os"
	"os/exec"
	"time"
)

// StartPinned fails on this platform.
func StartPinned(*exec.Cmd) error {
	return errors.New("pinning to one core needs Linux: choose other work with -run")
}

// CPUTime is not measured on this platform.
func CPUTime() time.Duration { return 0 }

// PollableStdin returns standard input.
func PollableStdin() *os.File { return os.Stdin }
