// Package proc runs a server as a child process and makes sure that neither it
// nor anything it started outlives its use.
package proc

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
)

const (
	defaultGrace = 2 * time.Second
	pollEvery    = 10 * time.Millisecond
	// holdLimit bounds the wait for a pipe that a stray descendant keeps filling.
	holdLimit = time.Second
)

// Spec describes a child process.
type Spec struct {
	// Command is a path, or a name looked up in the child's own PATH.
	Command string
	Args    []string
	// Env is added to a safe part of this process's environment, or to all of
	// it when InheritEnv is set.
	Env        map[string]string
	InheritEnv bool
	Dir        string
	// Logger receives each line of standard error. It may be nil.
	Logger *slog.Logger
	// Stderr, if set, is the child's standard error, which then reaches neither
	// Logger nor Process.Stderr.
	Stderr *os.File
	// Grace is the time between asking the process to terminate and killing
	// it. Half of it is first allowed for leaving at the end of its input.
	Grace time.Duration
}

// Process is a started child. Its owner must call Stop, even after it exits.
type Process struct {
	// Stdin and Stdout are the parent's ends of the child's pipes. Once the
	// child has exited, reading Stdout yields what it wrote and then fails,
	// not always with io.EOF; Err has the cause.
	Stdin, Stdout *os.File

	stderr *os.File
	tail   *tail
	group  *group
	grace  time.Duration
	err    error

	stopOnce  sync.Once
	sweepOnce sync.Once
	reaped    chan struct{} // the child itself is gone
	drained   chan struct{} // standard error has ended
	exited    chan struct{} // reaped, and its last words are in tail
	released  chan struct{} // Stop has closed the pipes
	tasks     sync.WaitGroup
}

// Start starts the process in a group of its own.
func Start(spec Spec) (*Process, error) {
	p, err := start(spec)
	if err != nil {
		// Arguments stay out of the message: they often carry credentials.
		return nil, fmt.Errorf("start %q: %w", spec.Command, err)
	}
	return p, nil
}

func start(spec Spec) (*Process, error) {
	cmd, err := command(spec)
	if err != nil {
		return nil, err
	}
	var r, w [3]*os.File
	for i := range r {
		if r[i], w[i], err = os.Pipe(); err != nil {
			closeAll(r[:i]...)
			closeAll(w[:i]...)
			return nil, err
		}
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = r[0], w[1], cmp.Or(spec.Stderr, w[2])
	p := &Process{
		Stdin: w[0], Stdout: r[1], stderr: r[2],
		tail:   newTail(spec.Logger, cmd.Env),
		grace:  cmp.Or(spec.Grace, defaultGrace),
		reaped: make(chan struct{}), drained: make(chan struct{}),
		exited: make(chan struct{}), released: make(chan struct{}),
	}
	p.group, err = startGroup(cmd)
	closeAll(r[0], w[1], w[2])
	if err != nil {
		closeAll(p.Stdin, p.Stdout, p.stderr)
		return nil, err
	}
	p.tasks.Go(func() {
		defer close(p.drained)
		p.tail.drain(p.stderr)
	})
	p.tasks.Go(func() { p.watch(cmd) })
	return p, nil
}

func command(spec Spec) (*exec.Cmd, error) {
	if spec.Command == "" {
		return nil, errors.New("the command is empty")
	}
	if spec.Dir != "" {
		// The system would blame the command for a missing directory.
		info, err := os.Stat(spec.Dir)
		if err != nil {
			return nil, fmt.Errorf("working directory: %w", err)
		}
		if !info.IsDir() {
			return nil, fmt.Errorf("working directory %q is not a directory", spec.Dir)
		}
	}
	windows := runtime.GOOS == "windows"
	env, err := environment(os.Environ(), spec, windows)
	if err != nil {
		return nil, err
	}
	path, err := resolve(spec.Command, spec.Dir, env, windows)
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: path, Args: append([]string{path}, spec.Args...), Env: env, Dir: spec.Dir}
	return cmd, prepare(cmd)
}

// watch reaps the child, and then clears up after it.
func (p *Process) watch(cmd *exec.Cmd) {
	if err := wait(cmd); err != nil {
		p.err = fmt.Errorf("process ended: %w", err)
	} else {
		p.err = errors.New("process ended: exit status 0")
	}
	close(p.reaped)
	p.tasks.Go(func() { p.sweepOnce.Do(func() { p.sweep(0) }) })
	p.endOutput()
}

// sweep ends the group, unless it goes by itself within patience.
func (p *Process) sweep(patience time.Duration) {
	defer p.group.release()
	if patience > 0 && p.awaitGroup(patience) || !p.group.alive() {
		return
	}
	p.group.terminate()
	if p.awaitGroup(p.grace) {
		return
	}
	p.group.kill()
	p.awaitGroup(defaultGrace)
}

// awaitGroup reports whether the child and its descendants went within d.
func (p *Process) awaitGroup(d time.Duration) bool {
	limit := time.After(d)
	select {
	case <-p.reaped:
	case <-limit:
		return false
	}
	for p.group.alive() {
		select {
		case <-time.After(pollEvery):
		case <-limit:
			return false
		}
	}
	return true
}

// endOutput publishes the child's exit and unblocks the reader of Stdout. The
// pipes alone cannot tell: a descendant may still hold their other ends.
func (p *Process) endOutput() {
	awaitIdle(p.stderr, p.drained)
	close(p.exited)
	if awaitIdle(p.Stdout, p.released) {
		_ = p.Stdout.SetReadDeadline(time.Now())
	}
}

type pipeState int

const (
	pipeEmpty   pipeState = iota // open, with nothing to read
	pipeFilled                   // open, with data to read
	pipeWidowed                  // without writers: its reader will see the end
)

// awaitIdle waits until done is closed or the reader of f has caught up with
// its writers. It reports whether a writer still holds the pipe.
func awaitIdle(f *os.File, done <-chan struct{}) (held bool) {
	limit := time.After(holdLimit)
	// Looking empty twice gives the reader time to use what it took last.
	for empty := 0; empty < 2; {
		select {
		case <-done:
			return false
		case <-limit:
			return inspect(f) != pipeWidowed
		case <-time.After(2 * pollEvery):
		}
		if inspect(f) == pipeEmpty {
			empty++
		}
	}
	return true
}

// Exited is closed when the child has exited and Stderr has its last lines.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Err says how the child ended, even if with status 0. It is nil until Exited
// is closed, and does not repeat Stderr.
func (p *Process) Err() error {
	select {
	case <-p.exited:
		return p.err
	default:
		return nil
	}
}

// Stderr returns the last lines of standard error, oldest first, without
// control characters or the values of secret environment variables.
func (p *Process) Stderr() []string { return p.tail.last() }

// Stop closes the child's input, waits, asks the whole group to terminate,
// waits again and kills what is left. It returns when the pipes are closed and
// all are gone that can be killed. It may be called many times, from any goroutine.
func (p *Process) Stop() {
	p.stopOnce.Do(func() {
		_ = p.Stdin.Close()
		p.sweepOnce.Do(func() { p.sweep(p.grace / 2) })
		select {
		case <-p.reaped:
			<-p.exited
			defer p.tasks.Wait()
		case <-time.After(defaultGrace):
			// It is another user's, as under sudo, or stuck in the kernel. It will
			// be reaped if it ever ends, and must not hold up the host until then.
		}
		closeAll(p.Stdout, p.stderr)
		close(p.released)
	})
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
