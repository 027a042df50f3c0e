package interop

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/test/interop/peer"
)

func TestNothingOutlivesNpx(t *testing.T) {
	t.Parallel()
	// The mark is a further argument, which each process in the chain carries.
	mark := rand.Text()
	marked := func() (n int) {
		paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range paths {
			if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(mark)) {
				n++
			}
		}
		return n
	}
	s := connect(t, client.Handlers{}, peer.Npx(t, "mcp-server-everything", "stdio", mark).Stdio("peer"))
	// Its timer now keeps the server alive after its input has ended.
	wantText(t, s, "peer:toggle-simulated-logging", nil)
	before := marked()
	_ = s.Close()
	if after := marked(); before < 2 || after != 0 {
		t.Errorf("%d processes before Close and %d after", before, after)
	}
}
