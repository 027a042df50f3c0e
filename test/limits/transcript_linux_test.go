//go:build capped && !race

package limits

import (
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/transcript"
)

func TestCappedTranscripts(t *testing.T) {
	// read reads a header, and then so many MiB of blank lines, or of one.
	read := func(mibs int, end string) error {
		parts, blank := []io.Reader{strings.NewReader(`{"format":"patchbay-transcript","version":1}` + "\n")}, strings.Repeat(" ", mib-len(end))+end
		for range mibs {
			parts = append(parts, strings.NewReader(blank))
		}
		_, err := transcript.Read(io.MultiReader(parts...))
		return err
	}
	capped(t, "one line", 500*mib, func(t *testing.T) {
		check(read(127, ""))
		runtime.GC()
		wantLimit(t, read(1000, ""), "transcript line size", 128*mib)
	})
	capped(t, "all", floodBudget, func(t *testing.T) {
		check(read(1023, "\n"))
		wantLimit(t, read(16*1024, "\n"), "transcript size", gib)
	})
}
