package worker

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// confine has the kernel refuse the process more than room further bytes, a new
// file or socket, and a core dump. If the machine runs out of memory, the worker
// is killed before its host. None of this is what a limit rests on, so whatever
// the system does not allow is passed over.
func confine(room uint64) {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	var pages uint64
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &pages); err == nil {
		lower(unix.RLIMIT_AS, pages*uint64(os.Getpagesize())+room)
	}
	lower(unix.RLIMIT_CORE, 0)
	lower(unix.RLIMIT_NOFILE, 0)
}

func lower(resource int, most uint64) {
	var now unix.Rlimit
	if unix.Getrlimit(resource, &now) == nil {
		most = min(most, now.Cur)
		_ = unix.Setrlimit(resource, &unix.Rlimit{Cur: most, Max: most})
	}
}
