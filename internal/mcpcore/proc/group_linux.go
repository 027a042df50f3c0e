package proc

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
)

// groupAttributes also has the child terminated should the host be killed.
func groupAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

// hasRunningMember tells a live group from one of zombies, which stay for good
// in a container whose first process does not reap orphans.
func hasRunningMember(id int) bool {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return true
	}
	want := strconv.Itoa(id)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		} else if pgid, err := syscall.Getpgid(pid); err != nil || pgid != id {
			continue
		}
		stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if err != nil {
			continue
		}
		// After the name in parentheses come the state, the parent and the
		// group, and in 18th place the number of threads: a process whose first
		// thread has ended looks like a zombie too.
		f := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(f) > 17 && string(f[2]) == want && (string(f[0]) != "Z" || string(f[17]) != "1") {
			return true
		}
	}
	return false
}
