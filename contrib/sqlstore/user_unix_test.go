//go:build unix

package sqlstore

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// unprivileged gives cmd and its directory to the user nobody if this process is
// root's, since PostgreSQL refuses to run as root.
func unprivileged(tb testing.TB, cmd *exec.Cmd) {
	const nobody = 65534
	if os.Getuid() != 0 {
		return
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if err := os.Chown(cmd.Dir, nobody, nobody); err != nil {
		tb.Fatal(err)
	}
}
