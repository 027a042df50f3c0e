//go:build unix && !linux

package proc

import (
	"os/exec"
	"syscall"
)

func fork(cmd *exec.Cmd) error { return cmd.Start() }
func wait(cmd *exec.Cmd) error { return cmd.Wait() }

func groupAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// hasRunningMember trusts the signal probe: these systems reap orphans.
func hasRunningMember(int) bool { return true }
