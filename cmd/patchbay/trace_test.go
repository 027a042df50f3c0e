package main

import (
	"strings"
	"testing"
)

func TestATracedLineHasALimit(t *testing.T) {
	for _, c := range []struct {
		size         int
		verbose, cut bool
	}{{traceBytes, false, false}, {100 * traceBytes, false, true}, {10 * traceBytes, true, false}} {
		var out strings.Builder
		newTracer(&app{stderr: &out, verbose: c.verbose}).say("s", "<-", strings.Repeat("x", c.size))
		if cut := strings.Count(out.String(), "x") == traceBytes && strings.Contains(out.String(), "--verbose shows all"); cut != c.cut {
			t.Errorf("%+v: wrote %d bytes", c, out.Len())
		}
	}
}
