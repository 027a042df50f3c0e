// Package backoff spaces out the attempts at something that keeps failing.
//
//	for failures := 0; try() != nil; failures++ {
//		if !backoff.Sleep(ctx, backoff.Delay(time.Second, time.Minute, failures), nil) {
//			return ctx.Err()
//		}
//	}
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Delay returns how long to pause after an attempt that failed, given how many
// failed in a row before it. The pause starts at first and doubles up to most.
// Up to half of it is taken off at random, so that clients which failed together
// do not come back together.
func Delay(first, most time.Duration, earlier int) time.Duration {
	d := most
	if first <= most>>earlier {
		d = first << earlier
	}
	return d - rand.N(d/2+1)
}

// Sleep waits for d, or until wake is ready, and reports false if ctx ended
// first. wake may be nil.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
		return false
	}
	return true
}
