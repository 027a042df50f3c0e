//go:build race

package limits

import (
	"os/exec"
	"testing"
)

// The race detector multiplies memory, and cannot start under a cap.
func TestCappedWithoutTheRaceDetector(t *testing.T) {
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-race=false", "-count=1", "-run=^TestCapped", ".").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
