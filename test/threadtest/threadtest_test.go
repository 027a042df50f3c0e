package threadtest

import (
	"flag"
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

var atOnce = flag.Int("at-once", 100, "how many of the ten thousand users are in a turn at once")

// The peak is that of the whole process, so run each of these alone.
func BenchmarkTenThousandUsersInFiles(b *testing.B)  { tenThousandUsers(b, files) }
func BenchmarkTenThousandUsersInMemory(b *testing.B) { tenThousandUsers(b, memory) }

// tenThousandUsers gives each a Session with an HTTP server, which is in this process too.
func tenThousandUsers(b *testing.B, backend Backend) {
	web := httptest.NewServer(NewServer(b).Handler())
	b.Cleanup(web.Close)
	h := newHost(b, host.Options{Servers: []host.Server{{Name: "work", URL: web.URL + "/mcp", Required: true}}})
	threads := backend.threads(b, "", h, thread.Options{Store: backend.Open(b, backend.Create(b)), Agent: agent.Options{Provider: Model{{"plain"}}}})
	for b.Loop() {
		var group sync.WaitGroup
		for first := range *atOnce {
			group.Go(func() {
				for user := first; user < 10_000; user += *atOnce {
					res, err := threads.Send(b.Context(), keyOf(fmt.Sprint(user)), llm.User("hi"), nil)
					if err != nil {
						b.Error(err)
					} else if reply := res.Conversation.Messages[2].Parts[0].ToolResult; reply.IsError {
						b.Error(reply.Text())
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
}
