//go:build capped && !race

package limits

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const (
	cappedVariable = "LIMITTEST_CAPPED"
	memoryCap      = 900 * mib
)

// capped runs a subtest in a process of its own, which dies if it takes more than
// memoryCap, and fails it if the peak of its resident memory reaches most.
func capped(t *testing.T, name string, most int, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		if os.Getenv(cappedVariable) == "" {
			out, err := runCapped(t)
			peak := regexp.MustCompile(`peak RSS \d+ MiB`).Find(out)
			if err != nil || peak == nil {
				t.Fatalf("%v\n%.4000s", err, out)
			}
			t.Logf("%s", peak)
			return
		}
		check(syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memoryCap, Max: memoryCap}))
		test(t)
		kibs := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(must(os.ReadFile("/proc/self/status")))[1]
		peak := must(strconv.Atoi(string(kibs))) * kib
		if fmt.Printf("peak RSS %d MiB\n", peak/mib); peak >= most {
			t.Errorf("that is not under %d MiB", most/mib)
		}
	})
}

func runCapped(t *testing.T) ([]byte, error) {
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run", only, "-test.timeout", "5m")
	// Each thread's stack counts against the cap.
	cmd.Env = append(os.Environ(), cappedVariable+"=1", "GOMAXPROCS=4", "GOGC=100", "GOMEMLIMIT=off")
	return cmd.CombinedOutput()
}

func TestCappedProcessesCannotTakeMore(t *testing.T) {
	capped(t, "mapping", 100*mib, func(t *testing.T) {
		if _, err := syscall.Mmap(-1, 0, gib, syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON); err == nil {
			t.Error("the kernel does not enforce the cap")
		}
	})
}

// peer returns a command that runs this binary at the other end.
func peer(t *testing.T, role string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), peerVariable+"="+role), os.Stderr
	return cmd
}
