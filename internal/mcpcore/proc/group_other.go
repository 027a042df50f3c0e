//go:build unix && !linux

package proc

import "syscall"

func groupAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// hasRunningMember trusts the signal probe: these systems reap orphans.
func hasRunningMember(int) bool { return true }
