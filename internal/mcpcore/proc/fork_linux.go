package proc

import (
	"os"
	"os/exec"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// parent is the one thread that forks every child, and lasts as long as any of
// them. Linux sends the parent-death signal when the forking thread ends, which
// any other thread may do at any time; and a thread for each child would cost
// more memory than the rest of its connection.
var parent struct {
	sync.Mutex
	children int
	jobs     chan func()
}

func fork(cmd *exec.Cmd) error {
	parent.Lock()
	if parent.children++; parent.children == 1 {
		parent.jobs = make(chan func())
		go runOnOneThread(parent.jobs)
	}
	jobs := parent.jobs
	parent.Unlock()

	started := make(chan error, 1)
	jobs <- func() { started <- cmd.Start() }
	err := <-started
	if err != nil {
		forget()
	}
	return err
}

func runOnOneThread(jobs <-chan func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for job := range jobs {
		job()
	}
}

func forget() {
	parent.Lock()
	defer parent.Unlock()
	if parent.children--; parent.children == 0 {
		close(parent.jobs)
	}
}

// wait reaps a child of fork.
func wait(cmd *exec.Cmd) error {
	defer forget()
	awaitExit(cmd.Process.Pid)
	return cmd.Wait()
}

// awaitExit waits in the runtime's poller, where it holds no thread. If the
// kernel is too old for that it returns at once.
func awaitExit(pid int) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return
	}
	f := os.NewFile(uintptr(fd), "pidfd")
	defer f.Close()
	if conn, err := f.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) (done bool) {
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return n > 0 || err != nil
		})
	}
}
