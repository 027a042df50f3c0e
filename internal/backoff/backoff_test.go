package backoff

import (
	"testing"
	"time"
)

func TestDelayDoublesWithJitterUpToItsLimit(t *testing.T) {
	for earlier, full := range map[int]time.Duration{0: time.Second, 3: 8 * time.Second, 6: time.Minute, 1000: time.Minute} {
		seen := map[time.Duration]bool{}
		for range 100 {
			d := Delay(time.Second, time.Minute, earlier)
			if seen[d] = true; d < full/2 || d > full {
				t.Fatalf("after %d failures: %v, want %v to %v", earlier, d, full/2, full)
			}
		}
		if len(seen) < 2 {
			t.Errorf("after %d failures there is no jitter", earlier)
		}
	}
}
