package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/sessiontest"
	"github.com/patchbay/patchbay/session"
)

// atScale runs a benchmark at a size and at ten times that.
func atScale(b *testing.B, unit string, size int, run func(b *testing.B, n int)) {
	for _, n := range []int{size, 10 * size} {
		b.Run(fmt.Sprint(unit, "=", n), func(b *testing.B) { run(b, n) })
	}
}

func children(n int, mode string) (servers []host.Server) {
	for i := range n {
		def := child(fmt.Sprint("s", i), mode)
		def.Required = true
		servers = append(servers, def)
	}
	return servers
}

// reportRatio reports the time of one iteration as a multiple of ideal.
func reportRatio(b *testing.B, ideal time.Duration) {
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(ideal), "x-ideal")
}

// Each server sleeps for 200 ms as it starts, and the ideal is the time to connect
// one alone. Processes also compete for the cores while they load.
func BenchmarkConnect(b *testing.B) {
	for _, kind := range []string{"process", "inprocess"} {
		b.Run(kind, func(b *testing.B) {
			atScale(b, "servers", 20, func(b *testing.B, n int) {
				servers := children(n, "slow")
				if kind == "inprocess" {
					for i := range servers {
						servers[i].Command, servers[i].InProcess = "", late{StreamServer: newServer("s"), Delay: 200 * time.Millisecond}
					}
				}
				began := time.Now()
				open(b, servers[0])
				alone := time.Since(began)
				h := newHost(b, host.Options{Servers: servers})
				for b.Loop() {
					s := connect(b, h, nil)
					b.StopTimer()
					s.Close()
					b.StartTimer()
				}
				reportRatio(b, alone)
			})
		})
	}
}

// Calls of 50 ms each, over ten processes.
func BenchmarkFanOut(b *testing.B) {
	atScale(b, "calls", 1000, func(b *testing.B, n int) {
		s := open(b, children(10, "plain")...)
		handles, cpu := make([]*client.Handle, n), cpuTime()
		for b.Loop() {
			for i := range handles {
				handles[i] = s.Start(b.Context(), fmt.Sprintf("s%d:nap", i%10), nap{Millis: 50})
			}
			for _, r := range session.Completed(b.Context(), handles...) {
				wantText(b, r, "child50")
			}
		}
		reportRatio(b, 50*time.Millisecond)
		b.ReportMetric(float64(cpuTime()-cpu)/float64(b.N*n), "host-cpu-ns/call")
	})
}

// The lookup that every call makes, by both kinds of name.
func BenchmarkRoute(b *testing.B) {
	for _, n := range []int{10, 10_000, 100_000} {
		b.Run(fmt.Sprint("tools=", n), func(b *testing.B) {
			var servers []host.Server
			for i := range 10 {
				servers = append(servers, host.Server{Name: fmt.Sprint("s", i), InProcess: manyTools("s", n/10)})
			}
			s, names := open(b, servers...), [...]string{"s3:t0", "s7__t0"}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, err := s.Tool(names[i%2]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// One server of a few tools changes, beside others of 500 tools each.
func BenchmarkCatalogueChange(b *testing.B) {
	atScale(b, "others", 20, func(b *testing.B, n int) {
		changing, other := newServer("a"), manyTools("s", 500)
		servers := []host.Server{{Name: "a", InProcess: changing}}
		for i := range n {
			servers = append(servers, host.Server{Name: fmt.Sprint("s", i), InProcess: other})
		}
		s, lists := open(b, servers...), int32(n)
		for b.Loop() {
			if !changing.RemoveTool("extra") {
				addTool(changing, "extra", done)
			}
			check(s.Refresh(b.Context(), "a"))
			if other.Lists.Load() != lists {
				b.Fatal("another server was listed again")
			}
		}
	})
}

// The median of small calls to one process, while another is quiet, stalled with
// calls in flight, or sending large results without pause.
func BenchmarkNeighbour(b *testing.B) {
	measure := func(b *testing.B, callers int, tool string, args any) {
		s := open(b, children(2, "plain")...)
		ctx, stop := context.WithCancel(b.Context())
		var load sync.WaitGroup
		defer load.Wait()
		defer stop()
		for range callers {
			load.Go(func() {
				for ctx.Err() == nil {
					if r := s.Call(ctx, tool, args); r.Outcome != client.OK && ctx.Err() == nil {
						b.Error(r.Err)
						return
					}
				}
			})
		}
		var times []time.Duration
		for b.Loop() {
			start := time.Now()
			wantText(b, s.Call(ctx, "s0:echo", json.RawMessage(`{"text":"x"}`)), "child says x")
			times = append(times, time.Since(start))
		}
		slices.Sort(times)
		b.ReportMetric(float64(times[len(times)/2]), "p50-ns")
	}
	b.Run("quiet", func(b *testing.B) { measure(b, 0, "", nil) })
	atScale(b, "stalled-calls", 100, func(b *testing.B, n int) { measure(b, n, "s1:nap", nap{Millis: 50_000}) })
	atScale(b, "16MiB-streams", 1, func(b *testing.B, n int) { measure(b, n, "s1:large", nil) })
}

// What the host keeps for a connection to a process, after one of them has
// carried a 16 MiB result.
func BenchmarkIdleConnection(b *testing.B) {
	atScale(b, "connections", 10, func(b *testing.B, n int) {
		h := newHost(b, host.Options{Servers: children(n, "plain")})
		for b.Loop() {
			before := heapInUse()
			s := connect(b, h, nil)
			for i := range n {
				wantText(b, s.Call(b.Context(), fmt.Sprintf("s%d:echo", i), text{Text: "x"}), "child says x")
			}
			if r := s.Call(b.Context(), "s0:large", nil); len(r.Text()) != sessiontest.Large {
				b.Fatal(r.Err)
			}
			b.ReportMetric((heapInUse()-before)/float64(n), "B/connection")
			debug.FreeOSMemory() // or the scavenger would be what is measured
			cpu := cpuTime()
			time.Sleep(time.Second)
			b.ReportMetric(float64((cpuTime() - cpu).Microseconds()), "cpu-µs/s")
			s.Close()
		}
	})
}

func BenchmarkIdleSession(b *testing.B) {
	atScale(b, "sessions", 1000, func(b *testing.B, n int) {
		for b.Loop() {
			bytes, goroutines := idleSessionCost(b, n)
			b.ReportMetric(bytes, "B/session")
			b.ReportMetric(goroutines, "goroutines/session")
		}
	})
}
