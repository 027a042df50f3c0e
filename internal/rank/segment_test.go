package rank

import (
	"context"
	"fmt"
	"testing"
)

func TestFillGoesOnWhereAContextEndedIt(t *testing.T) {
	const n = 3*batch + 1
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	var segment Segment
	read, attempts := 0, 1
	document := func(i int) Document {
		read++
		return Document{ID: fmt.Sprint(i), Name: fmt.Sprint("tool_", i)}
	}
	for segment.Fill(ended, n, document) != nil {
		attempts++
	}
	hits := Index{segment.Part(nil)}.Search(fmt.Sprint("tool_", n-1), 1)
	if read != n || attempts != 4 || len(hits) != 1 || hits[0].ID != fmt.Sprint(n-1) {
		t.Errorf("read %d documents in %d attempts, and found %v", read, attempts, hits)
	}
}
