package script

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/script/wire"
)

// A run takes one script through its steps. A step begins the script or gives it
// the result of one call, and lasts until the script waits again.
type run struct {
	script  Script
	limits  Limits
	journal journal
	calls   *calls

	data     int // bytes of code, arguments and results so far
	logs     []byte
	returned string
	line     int // at which the script failed, if that is known
}

func newRun(s Script, limits Limits) *run {
	return &run{script: s, limits: limits, journal: journal{note: s.Note}, calls: newCalls(s, limits.CallsAtOnce)}
}

// on runs the script on a worker until it ends, or with errWaiting until it can
// do nothing without a person.
func (r *run) on(ctx context.Context, p *process) error {
	step := r.journal.first()
	frame, err := r.begin(step.Seed)
	for err == nil {
		var last wire.Frame
		frame.Time = step.Time
		if last, err = p.step(frame, r.limits.DataBytes-r.data+r.limits.OutputBytes+1, r.receive); err != nil {
			break
		}
		if last.Kind != wire.Idle && last.Kind != wire.Returned && last.Kind != wire.Threw {
			return r.end(last) // at a limit, the step's calls are not begun
		}
		if err = r.journal.close(step, r.calls.digest(), last.Kind != wire.Idle); err != nil {
			break
		}
		if !r.journal.replaying() {
			r.calls.launch(ctx)
		}
		if last.Kind != wire.Idle {
			return r.end(last)
		}
		var c *call
		if c, step, err = r.next(ctx); err == nil {
			frame = resultFrame(c)
			err = r.count(len(frame.Data))
		}
	}
	return err
}

func (r *run) begin(seed uint64) (wire.Frame, error) {
	if err := r.count(len(r.script.Code)); err != nil {
		return wire.Frame{}, err
	}
	setup, err := json.Marshal(wire.Setup{
		Code: r.script.Code, Tools: r.script.Tools, Seed: seed,
		RunTime: r.limits.RunTime, MemoryBytes: r.limits.MemoryBytes, StackDepth: r.limits.StackDepth, OutputBytes: r.limits.OutputBytes,
	})
	return wire.Frame{Kind: wire.Begin, Data: setup}, err
}

// next returns the call whose result the script gets next: the one that the
// journal names, or after its end the first to finish.
func (r *run) next(ctx context.Context) (*call, step, error) {
	if r.journal.replaying() {
		recorded := r.journal.upcoming()
		c, err := r.calls.recall(ctx, recorded.Call)
		return c, recorded, err
	}
	c, err := r.calls.next(ctx)
	if err != nil {
		return nil, step{}, err
	}
	return c, stepAfter(c), nil
}

// receive takes a log or a call from the script.
func (r *run) receive(f wire.Frame) error {
	if f.Kind == wire.Log {
		r.logs = append(append(r.logs, f.Data...), '\n')
		return r.checkOutput()
	}
	if len(r.calls.all) == r.limits.Calls {
		r.line = f.N
		return r.limits.overCalls()
	}
	r.calls.add(f.Name, f.Data, f.N)
	return r.count(len(f.Name) + len(f.Data))
}

// end reads the script's last frame.
func (r *run) end(f wire.Frame) error {
	r.line = f.N
	switch f.Kind {
	case wire.Returned:
		r.returned = string(f.Data)
		return r.checkOutput()
	case wire.OutOfTime:
		return r.limits.overTime()
	case wire.TooDeep:
		return r.limits.overDepth()
	case wire.TooLarge:
		return r.limits.overMemory()
	}
	return errors.New(cut(string(f.Data), causeBytes))
}

func (r *run) count(bytes int) error {
	if r.data += bytes; r.data > r.limits.DataBytes {
		return r.limits.overData()
	}
	return nil
}

func (r *run) checkOutput() error {
	if len(r.logs)+len(r.returned) > r.limits.OutputBytes {
		return r.limits.overOutput()
	}
	return nil
}

// resultFrame hands over a call's result, of which the host then keeps nothing.
func resultFrame(c *call) wire.Frame {
	result := forModel(c.result)
	c.result = client.Result{}
	switch {
	case c.fate == uncertain:
		return wire.Frame{Kind: wire.Failed, N: c.N, Data: []byte(result.Text() + " (it may have run all the same)")}
	case c.fate != succeeded:
		return wire.Frame{Kind: wire.Failed, N: c.N, Data: []byte(result.Text())}
	case result.Value != nil && len(result.Value.StructuredContent) > 0 && string(result.Value.StructuredContent) != "null":
		return wire.Frame{Kind: wire.Structured, N: c.N, Data: result.Value.StructuredContent}
	}
	return wire.Frame{Kind: wire.Text, N: c.N, Data: []byte(textOf(result))}
}
