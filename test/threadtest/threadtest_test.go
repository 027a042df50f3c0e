package threadtest

import (
	"fmt"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"sync"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/store"
)

var (
	memory = Backend{
		Create: func(testing.TB) string { return "" },
		Open:   func(testing.TB, string) store.Store { return store.NewMemory() },
	}
	files = Backend{Create: testing.TB.TempDir, Open: func(tb testing.TB, path string) store.Store {
		dir, err := store.OpenDir(path)
		check(tb, err)
		return dir
	}}
)

func TestKilledReplicas(t *testing.T) { Kill(t, files) }

func BenchmarkTurnsInMemory(b *testing.B) { Benchmark(b, memory) }
func BenchmarkTurnsInFiles(b *testing.B)  { Benchmark(b, files) }

// Each user has a Session of their own with an HTTP server. The peak is that of the
// whole process, which also holds the store and the server, so run each case alone.
func BenchmarkTenThousandUsers(b *testing.B) {
	for _, atOnce := range []int{100, 1000} {
		b.Run(fmt.Sprintf("%dAtOnce", atOnce), func(b *testing.B) {
			web := httptest.NewServer(NewServer(b).Handler())
			b.Cleanup(web.Close)
			h := newHost(b, host.Options{Servers: []host.Server{{Name: "work", URL: web.URL + "/mcp", Required: true}}})
			threads := memory.threads(b, "", h, thread.Options{Agent: agent.Options{Provider: Model{{"plain"}}}})
			for b.Loop() {
				var group sync.WaitGroup
				for first := range atOnce {
					group.Go(func() {
						for user := first; user < 10_000; user += atOnce {
							res, err := threads.Send(b.Context(), keyOf(fmt.Sprint(user)), llm.User("hi"), nil)
							if err != nil || res.Conversation.Messages[2].Parts[0].ToolResult.IsError {
								b.Errorf("the turn or its call failed: %v", err)
							}
						}
					})
				}
				group.Wait()
			}
			status, _ := os.ReadFile("/proc/self/status") // on Linux
			if peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status); peak != nil {
				kibibytes, _ := strconv.ParseFloat(string(peak[1]), 64)
				b.ReportMetric(kibibytes*1024/1e6, "peak-MB")
			}
		})
	}
}
