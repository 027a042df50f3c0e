//go:build !unix

package sqlstore

import (
	"os/exec"
	"testing"
)

func unprivileged(tb testing.TB, _ *exec.Cmd) {
	tb.Skip("the tests can start and stop PostgreSQL only on Unix")
}
