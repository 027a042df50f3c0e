package script

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/patchbay/patchbay/internal/script/wire"
)

const (
	startTime = 30 * time.Second
	// interruptTime lets a worker that is out of time name the line before it is killed.
	interruptTime = 250 * time.Millisecond
)

// noMemory matches the last words of the worker's own watch, of the Go runtime
// and of the race detector.
var noMemory = regexp.MustCompile(wire.OutOfMemory + `|cannot allocate memory|failed to allocate|address space collisions|(len|cap|size) out of range`)

// A process is a worker, seen from its host. It holds the limit on run time.
type process struct {
	cmd    *exec.Cmd
	ctx    context.Context // ends with the reason for which the worker was killed
	kill   context.CancelCauseFunc
	in     io.Writer
	out    *bufio.Reader
	stderr head
	limits Limits
	spent  time.Duration
}

func startProcess(ctx context.Context, limits Limits) (*process, error) {
	p := &process{limits: limits}
	p.ctx, p.kill = context.WithCancelCause(ctx)
	if err := p.start(); err != nil {
		p.kill(err)
		return nil, fmt.Errorf("starting the script's worker: %w", err)
	}
	timer := time.AfterFunc(startTime, func() { p.kill(fmt.Errorf("it was silent for %v", startTime)) })
	defer timer.Stop()
	for { // the program's init functions may have printed something
		line, err := p.out.ReadSlice('\n')
		switch {
		case bytes.HasSuffix(line, []byte(wire.Greeting)):
			return p, nil
		case err == nil || errors.Is(err, bufio.ErrBufferFull):
		case ctx.Err() != nil:
			return nil, p.death()
		default:
			return nil, fmt.Errorf("the script's worker did not start (%w): %w", p.death(), errNoMain)
		}
	}
}

func (p *process) start() (err error) {
	path := "/proc/self/exe" // which is this very binary even after an upgrade has replaced its file
	if runtime.GOOS != "linux" {
		if path, err = os.Executable(); err != nil {
			return err
		}
	}
	p.cmd = exec.CommandContext(p.ctx, path, wire.Flag)
	p.cmd.Args[0], p.cmd.Env, p.cmd.Stderr, p.cmd.WaitDelay = os.Args[0], []string{}, &p.stderr, time.Second
	if p.in, err = p.cmd.StdinPipe(); err != nil {
		return err
	}
	out, err := p.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	p.out = bufio.NewReader(out)
	return p.cmd.Start()
}

// step sends a frame, passes the logs and calls that follow to each, and returns
// the frame that closes the step. Only the time that this takes is run time.
// room bounds the size of each frame.
func (p *process) step(f wire.Frame, room int, each func(wire.Frame) error) (wire.Frame, error) {
	began := time.Now()
	timer := time.AfterFunc(p.limits.RunTime-p.spent+interruptTime, func() { p.kill(p.limits.overTime()) })
	defer func() {
		timer.Stop()
		p.spent += time.Since(began)
	}()
	if wire.Write(p.in, f) != nil {
		return wire.Frame{}, p.death()
	}
	for {
		f, err := wire.Read(p.out, room)
		switch {
		case errors.Is(err, wire.ErrTooLarge):
			return f, p.limits.overData()
		case err != nil:
			return f, p.death()
		case f.Kind != wire.Log && f.Kind != wire.Call:
			return f, nil
		}
		if err := each(f); err != nil {
			return f, err
		}
	}
}

// death says why a worker has stopped talking.
func (p *process) death() error {
	killed := context.Cause(p.ctx)
	p.stop()
	switch words := string(p.stderr); {
	case killed != nil:
		return killed
	case strings.Contains(words, "stack overflow"):
		return p.limits.overDepth()
	case noMemory.MatchString(words):
		return p.limits.overMemory()
	default:
		first, _, _ := strings.Cut(words, "\n")
		return fmt.Errorf("the worker ended with %v %q", p.cmd.ProcessState, first)
	}
}

// stop returns when the worker is gone. It may be called again.
func (p *process) stop() {
	p.kill(nil)
	_ = p.cmd.Wait()
}

// A head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), 512-len(*h))]...)
	return len(data), nil
}
