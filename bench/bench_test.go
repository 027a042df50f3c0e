package main

import (
	"os"
	"testing"
	"time"

	"github.com/patchbay/patchbay/mcp"
)

func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestClientAllocations(t *testing.T) {
	for _, protocol := range []string{mcp.Protocol20260728, mcp.Protocol20251125} {
		measured := func(w work) sample {
			s, err := measureApart(t.Context(), job{Work: w, Pair: own(ours)[0], Protocol: protocol, Span: time.Second})
			if err != nil {
				t.Fatal(err)
			}
			return s
		}
		if s := measured(work{Send: 16}); s.Allocs > 10.5 {
			t.Errorf("%s: a small call makes %.1f allocations, want 10 or fewer", protocol, s.Allocs)
		}
		for _, size := range []int{mebibyte, 16 * mebibyte} {
			if s := measured(work{Receive: size}); s.Bytes > 2.5*float64(size) {
				t.Errorf("%s: a result of %d bytes allocates %.2f times that, want 2.5 or less", protocol, size, s.Bytes/float64(size))
			}
		}
	}
}
