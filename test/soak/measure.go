package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/patchbay/patchbay/client"
)

// usage is what one process holds. What the system does not tell is zero.
type usage struct {
	HeapKiB, ResidentKiB, Descriptors, Goroutines int
}

func currentUsage() usage {
	runtime.GC() // a sync.Pool outlives one collection
	debug.FreeOSMemory()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	open, _ := os.ReadDir("/dev/fd")
	var size, resident int
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(statm), &size, &resident)
	}
	return usage{int(memory.HeapAlloc >> 10), resident * os.Getpagesize() >> 10, len(open), runtime.NumGoroutine()}
}

// A sample is the state after one round.
type sample struct {
	host, server usage
	p99          time.Duration
}

const heading = "round    p99 |  host: heap KiB  RSS KiB  fds  goroutines | server: heap KiB  RSS KiB  fds  goroutines"

func (s sample) String() string {
	columns := func(u usage) string {
		return fmt.Sprintf("%15d %8d %4d %11d", u.HeapKiB, u.ResidentKiB, u.Descriptors, u.Goroutines)
	}
	return fmt.Sprintf("%4.1fms | %s |  %s", s.p99.Seconds()*1000, columns(s.host), columns(s.server))
}

// rest outlasts the time for which a connection keeps spare goroutines.
const rest = 2500 * time.Millisecond

// settle waits until the number of goroutines has stood still for a whole rest. One
// rest is not enough: a server that has just come back is listed again during it,
// which leaves a spare goroutine of its own. Leaked goroutines stay, and are counted.
func settle(ctx context.Context) error {
	count, since := runtime.NumGoroutine(), time.Now()
	for time.Since(since) < rest {
		if !sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("the host does not come to rest, at %d goroutines: %w", count, ctx.Err())
		}
		if now := runtime.NumGoroutine(); now != count {
			count, since = now, time.Now()
		}
	}
	return nil
}

// measure brings the rig to the same state after each round, so that counts can be
// compared exactly: every server and stream up, no call under way, no spare
// goroutine and no idle HTTP connection.
func (r *rig) measure(ctx context.Context) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	for _, name := range slices.Concat(r.steady, r.victims) {
		if err := r.await(ctx, name+":echo", ""); err != nil {
			return s, err
		}
	}
	// Each of the three HTTP clients of a process keeps one stream open to it.
	for _, name := range []string{watched, "victim-http-2026-07-28"} {
		if err := r.await(ctx, name+":requests", "3"); err != nil {
			return s, err
		}
	}
	if err := settle(ctx); err != nil {
		return s, err
	}
	r.pool.CloseIdleConnections()
	sleep(ctx, 100*time.Millisecond)
	s.host = currentUsage()
	return s, r.session.Call(ctx, watched+":usage", nil).Decode(&s.server)
}

// await calls a tool until it gives the answer.
func (r *rig) await(ctx context.Context, tool, answer string) error {
	for {
		result := r.session.Call(ctx, tool, nil)
		if result.Outcome == client.OK && result.Text() == answer {
			return nil
		}
		if !sleep(ctx, 100*time.Millisecond) {
			return fmt.Errorf("%s gives %q, and not %q", tool, result.Text(), answer)
		}
	}
}
