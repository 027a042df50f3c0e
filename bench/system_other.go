//go:build !linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"time"
)

func startPinned(*exec.Cmd) error {
	return errors.New("pinning to one core needs Linux: choose other work with -run")
}

// cpuTime is not measured on this platform.
func cpuTime() time.Duration { return 0 }

func pollableStdin() *os.File { return os.Stdin }
