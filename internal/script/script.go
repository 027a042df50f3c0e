// Package script runs a model's JavaScript in a worker process, makes the tool
// calls that it asks for, and declares tools to the model in TypeScript. The
// agent's code mode and the gateway are built on it.
//
// This is the host's side, and links no interpreter. Each script gets a new
// process, which is package worker, and the two speak package wire.
package script

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/script/wire"
)

var errNoMain = errors.New("scripts run in a second copy of this program, so main (or TestMain) must call codemode.Main() before anything else")

// A Script is one piece of code to run, and its way to the tools.
type Script struct {
	// Code is the body of an async function.
	Code string
	// Tools are the names that the script finds if it lists its tools. It can
	// try to call any other too.
	Tools []string
	// Start begins a call, which must end promptly once ctx does. It is called
	// on the goroutine of Run.
	Start func(ctx context.Context, c Call) *client.Handle

	// Note, if set, adds an entry to the script's journal, which must be stored
	// before any later call is sent. A call may then end with a
	// [*client.Suspended] to wait for a person. When only such calls are left,
	// Run ends in the same way.
	Note func(entry json.RawMessage)
	// Journal is what earlier runs of this script have noted. The script is
	// replayed against it. Start is then given calls that it has seen before:
	// it must answer a finished one with the same result, and send none twice.
	Journal []json.RawMessage
}

// A Call is a tool call that a script makes.
type Call struct {
	// N counts the script's calls from 1, and is the same in a replay.
	N         int
	Name      string
	Arguments json.RawMessage
}

// A Runner runs scripts, a limited number at a time. It is safe for concurrent
// use, and has no process or goroutine while no script runs.
type Runner struct {
	limits  Limits
	workers chan struct{}
}

// NewRunner fails if a limit is negative, or if the program cannot be a worker.
func NewRunner(limits Limits) (*Runner, error) {
	if !wire.CanServe.Load() {
		return nil, errNoMain
	}
	limits, err := limits.withDefaults()
	if err != nil {
		return nil, err
	}
	return &Runner{limits: limits, workers: make(chan struct{}, limits.Workers)}, nil
}

// Run runs a script, and returns when its worker and all its calls have ended.
// Unless the script is suspended, the result has a Value for the model to read.
func (r *Runner) Run(ctx context.Context, s Script) client.Result {
	callCtx, cancelCalls := context.WithCancel(ctx)
	defer cancelCalls()
	run := newRun(s, r.limits)
	err := run.journal.read(s.Journal)
	if err == nil {
		err = r.withWorker(ctx, func(p *process) error { return run.on(callCtx, p) })
	}
	if errors.Is(err, errWaiting) {
		return client.Failed(&client.Suspended{})
	}
	run.calls.finish(cancelCalls)
	result := run.report(err)
	if err != nil && ctx.Err() != nil {
		result.Outcome, result.Err = client.Canceled, context.Cause(ctx)
	}
	return result
}

func (r *Runner) withWorker(ctx context.Context, f func(*process) error) error {
	select {
	case r.workers <- struct{}{}:
		defer func() { <-r.workers }()
	case <-time.After(r.limits.WorkerWait):
		return r.limits.overWorkers()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	p, err := startProcess(ctx, r.limits)
	if err != nil {
		return err
	}
	defer p.stop()
	return f(p)
}
