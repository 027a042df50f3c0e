package wire

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

const (
	// Flag is the only argument of a worker.
	Flag = "--patchbay-script-worker"
	// Greeting shows that the program has become a worker.
	Greeting = "patchbay script worker\n"
	// OutOfMemory is what a worker prints as it exits at its memory limit. The
	// Go runtime uses the same words when the system refuses it memory.
	OutOfMemory = "out of memory"
)

// CanServe says that this program becomes a worker when it is started with
// [Flag]. A process in which it is not set starts no worker, so a program that
// ignores the flag cannot start itself again and again.
var CanServe atomic.Bool

// IsWorker reports whether this process was started with [Flag].
func IsWorker() bool { return isWorker }

// isWorker is read before the program can change its arguments, which would have each
// worker take itself for a host and start another.
var isWorker = len(os.Args) == 2 && os.Args[1] == Flag

// Most of a short script's time goes to the program's init functions. This package
// imports so little that its own runs before the costly ones, and spares them a
// garbage collection.
func init() {
	if IsWorker() {
		debug.SetGCPercent(400)
		// A script gets one core. It then cannot outrun the garbage collector on a
		// busy machine, and the runtime still preempts it, even inside a built-in.
		runtime.GOMAXPROCS(1)
	}
}
