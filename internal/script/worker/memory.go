package worker

import (
	"errors"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/patchbay/patchbay/internal/script/wire"
)

const watchEvery = 2 * time.Millisecond

// A memoryLimit ends the process when it holds too much. It goes by the Go
// runtime's own accounts, which read the same on every system and under the race
// detector, and which count a block as soon as it is allocated, before it is filled.
type memoryLimit struct {
	most   uint64
	ticker *time.Ticker
}

// limitMemory lets the process grow by so many bytes.
func limitMemory(bytes int) *memoryLimit {
	base := held()
	m := &memoryLimit{most: base + uint64(bytes), ticker: time.NewTicker(watchEvery)}
	// Garbage is collected before it can count. A stack grows by doubling, so
	// recursion inside a built-in meets its own limit first.
	debug.SetMemoryLimit(int64(base) + int64(bytes)/4*3)
	debug.SetMaxStack(bytes / 4)
	// The system's limit is for the moments between two looks. It has to leave
	// room for threads, reserved addresses and the race detector's shadow memory.
	confine(4*uint64(bytes) + 1<<30)
	go func() {
		for range m.ticker.C {
			m.check()
		}
	}()
	return m
}

// watch holds the limit while f runs. A worker that waits uses no processor.
func (m *memoryLimit) watch(f func()) {
	m.ticker.Reset(watchEvery)
	f()
	m.ticker.Stop()
	m.check()
}

func (m *memoryLimit) check() {
	if held() > m.most {
		quit(errors.New(wire.OutOfMemory))
	}
}

func held() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
