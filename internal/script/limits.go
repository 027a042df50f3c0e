package script

import (
	"cmp"
	"errors"
	"time"

	"github.com/patchbay/patchbay/mcp"
)

// Limits bound a Runner's scripts. They are those of package codemode, which
// describes each.
type Limits struct {
	RunTime     time.Duration
	MemoryBytes int
	StackDepth  int
	Calls       int
	CallsAtOnce int
	DataBytes   int
	OutputBytes int
	Workers     int
	WorkerWait  time.Duration
}

// mostBytes keeps a frame's length within its 32 bits.
const mostBytes = 1<<30 - 1

func (l Limits) withDefaults() (Limits, error) {
	if min(l.MemoryBytes, l.StackDepth, l.Calls, l.CallsAtOnce, l.DataBytes, l.OutputBytes, l.Workers) < 0 || min(l.RunTime, l.WorkerWait) < 0 {
		return l, errors.New("a limit is negative")
	}
	l.RunTime = cmp.Or(l.RunTime, 10*time.Second)
	l.MemoryBytes = cmp.Or(l.MemoryBytes, 256<<20)
	l.StackDepth = cmp.Or(l.StackDepth, 5000)
	l.Calls = cmp.Or(l.Calls, 1000)
	l.CallsAtOnce = cmp.Or(l.CallsAtOnce, 64)
	l.DataBytes = min(cmp.Or(l.DataBytes, 32<<20), mostBytes)
	l.OutputBytes = min(cmp.Or(l.OutputBytes, 48<<10), mostBytes)
	l.Workers = cmp.Or(l.Workers, 32)
	l.WorkerWait = cmp.Or(l.WorkerWait, 30*time.Second)
	return l, nil
}

func (l Limits) overTime() error {
	return over("a script's run time in milliseconds", int(l.RunTime.Milliseconds()))
}
func (l Limits) overMemory() error  { return over("a script's memory in bytes", l.MemoryBytes) }
func (l Limits) overDepth() error   { return over("a script's stack depth", l.StackDepth) }
func (l Limits) overCalls() error   { return over("a script's tool calls", l.Calls) }
func (l Limits) overOutput() error  { return over("a script's output in bytes", l.OutputBytes) }
func (l Limits) overWorkers() error { return over("script workers at once", l.Workers) }
func (l Limits) overData() error {
	return over("a script's code, arguments and results in bytes", l.DataBytes)
}

func over(limit string, most int) error { return &mcp.LimitError{Limit: limit, Max: int64(most)} }
