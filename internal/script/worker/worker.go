// Package worker is the process that runs one script, and the only package that
// links the interpreter. Package script is its other end.
package worker

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/signal"
	"runtime"
	"time"

	"github.com/patchbay/patchbay/internal/script/wire"
)

// Main runs a script and exits, if this process was started as a worker.
// Otherwise it lets the process start workers, and returns.
func Main() {
	if !wire.IsWorker() {
		wire.CanServe.Store(true)
		return
	}
	os.Clearenv()               // of what the program's init functions have loaded
	signal.Ignore(os.Interrupt) // the host decides what a terminal's Ctrl-C ends
	time.Local = time.UTC       // so that a replay agrees in any time zone
	if _, err := os.Stdout.WriteString(wire.Greeting); err != nil {
		quit(err)
	}

	frames := make(chan wire.Frame)
	go listen(frames)
	begin := <-frames
	var setup wire.Setup
	if err := json.Unmarshal(begin.Data, &setup); err != nil {
		quit(err)
	}
	memory := limitMemory(setup.MemoryBytes)
	e := newEngine(setup, send)
	for f := begin; ; f = <-frames {
		var last wire.Frame
		memory.watch(func() { last = e.step(f) })
		send(last)
	}
}

// listen reads the host's frames. Their end means that the host is gone, however
// it died, and ends the worker whatever the script is doing.
func listen(frames chan<- wire.Frame) {
	in := bufio.NewReader(os.Stdin)
	for {
		f, err := wire.Read(in, math.MaxInt)
		if err != nil {
			quit(err)
		}
		frames <- f
		// The next read would hold the worker's one processor for milliseconds, until
		// the runtime took it back. So the script goes first.
		runtime.Gosched()
	}
}

func send(f wire.Frame) {
	if err := wire.Write(os.Stdout, f); err != nil {
		quit(err)
	}
}

// quit exits with a last word for the host, which holds standard error.
func quit(why error) {
	fmt.Fprintln(os.Stderr, why)
	os.Exit(1)
}
