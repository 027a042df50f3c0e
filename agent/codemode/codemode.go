package codemode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/internal/tool"
	"github.com/patchbay/patchbay/internal/script"
	"github.com/patchbay/patchbay/internal/script/worker"
	"github.com/patchbay/patchbay/session"
)

// Main must be the first thing that main does in a program that runs scripts,
// and the first thing that TestMain does in its tests.
//
// Each script runs in a worker, which is the program's own binary started again.
// In a worker Main runs the script and never returns. Otherwise it returns at once.
// The program's init functions run in each worker too, so they should be quick
// and have no effect outside the process.
func Main() { worker.Main() }

// Options configure code mode. The zero value works.
type Options struct {
	// Direct lists tools that the model is also offered in the ordinary way, by
	// patterns as in [session.Policy.Allow]. A script cannot pass an image on to
	// the model, so a tool that takes screenshots belongs here. The default is none.
	Direct []string

	// DeclarationBytes is the size of the servers' declarations above which the
	// model gets search_tools to find them instead. The default is 16 KiB, or the
	// agent's Limits.ToolBytes if that is less.
	DeclarationBytes int

	Limits Limits
}

// Limits bound each script. A zero field takes its default. A script that goes
// over a limit ends with an [*mcp.LimitError] that names it.
type Limits struct {
	// RunTime is how long a script may compute. Waiting for a tool or a person
	// does not count. The default is 10 seconds.
	RunTime time.Duration
	// MemoryBytes is how much a worker may grow. Parsed JSON takes up to 20 times
	// the size of its text. The default is 256 MiB.
	MemoryBytes int
	// StackDepth bounds nested function calls. The default is 5,000.
	StackDepth int

	// Calls bounds a script's tool calls. The default is 1,000. They also count
	// toward the agent's Limits.Calls, beyond which each further one throws.
	Calls int
	// CallsAtOnce is how many of them run at a time. The others wait in order,
	// which is no error. The default is 64.
	CallsAtOnce int
	// DataBytes bounds a script's code and the arguments and results of its calls
	// together. The default is 32 MiB.
	DataBytes int
	// OutputBytes bounds what a script logs and returns. The default is 48 KiB.
	OutputBytes int

	// Workers is how many scripts run at a time, over all agents that share the
	// tool. A suspended script has no worker. The default is 32.
	Workers int
	// WorkerWait is how long a further script waits for a worker before it fails.
	// The default is 30 seconds.
	WorkerWait time.Duration
}

// New returns the tool run_code, for [agent.Options.Tools]. It takes the place
// of the servers' tools and the agent's own, which the model then calls from
// scripts. It needs no closing, and one serves all of a program's agents and users.
//
// New fails if the program has not called [Main].
func New(opts Options) (agent.Tool, error) {
	runner, err := script.NewRunner(script.Limits(opts.Limits))
	if err = cmp.Or(err, session.Policy{Allow: opts.Direct}.Validate()); err == nil && opts.DeclarationBytes < 0 {
		err = errors.New("DeclarationBytes is negative")
	}
	if err != nil {
		return agent.Tool{}, fmt.Errorf("codemode: %w", err)
	}
	return agent.Tool(tool.Wrap(&runCode{
		runner: runner, direct: slices.Clone(opts.Direct), budget: cmp.Or(opts.DeclarationBytes, script.DeclarationBytes),
	})), nil
}
