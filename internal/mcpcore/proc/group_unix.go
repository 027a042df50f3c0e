//go:build unix

package proc

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// group is the process group that the child leads. Being apart from ours, it
// also misses the Ctrl-C that a terminal sends to the host.
type group struct{ id int }

func prepare(cmd *exec.Cmd) error {
	cmd.SysProcAttr = groupAttributes()
	return nil
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	if err := fork(cmd); err != nil {
		return nil, err
	}
	return &group{id: cmd.Process.Pid}, nil
}

func (g *group) alive() bool { return syscall.Kill(-g.id, 0) == nil && hasRunningMember(g.id) }
func (g *group) terminate()  { _ = syscall.Kill(-g.id, syscall.SIGTERM) }
func (g *group) kill()       { _ = syscall.Kill(-g.id, syscall.SIGKILL) }
func (g *group) release()    {}

// inspect looks at the reading end of a pipe without taking anything from it.
func inspect(f *os.File) pipeState {
	state := pipeWidowed
	conn, err := f.SyscallConn()
	if err != nil {
		return state
	}
	_ = conn.Control(func(fd uintptr) {
		fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		n, err := unix.Poll(fds, 0)
		switch {
		case err == nil && n == 0:
			state = pipeEmpty
		case fds[0].Revents&unix.POLLHUP == 0:
			state = pipeFilled
		}
	})
	return state
}
