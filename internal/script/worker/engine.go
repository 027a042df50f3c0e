package worker

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/patchbay/patchbay/internal/script/wire"
)

// An engine runs one script, a step at a time. What the script does depends on
// its Setup and the host's frames alone, which is what lets it be replayed.
type engine struct {
	vm      *goja.Runtime
	setup   wire.Setup
	send    func(wire.Frame)
	json    *exactJSON
	console *console
	tools   *tools
	source  *source

	now       time.Time
	spent     time.Duration
	body      *goja.Promise
	unhandled []*goja.Promise // rejected, and nothing has caught them so far
}

func newEngine(setup wire.Setup, send func(wire.Frame)) *engine {
	vm := goja.New()
	e := &engine{vm: vm, setup: setup, send: send, json: newExactJSON(vm), source: newSource(vm)}
	e.console = newConsole(vm, e.json, e.log)
	e.tools = newTools(vm, e.json, setup.Tools, send)
	vm.SetParserOptions(parser.WithDisableSourceMaps) // with which eval would read files
	vm.SetMaxCallStackSize(setup.StackDepth)
	vm.SetRandSource(rand.New(rand.NewPCG(setup.Seed, 0)).Float64)
	vm.SetTimeSource(e.clock)
	vm.SetPromiseRejectionTracker(e.track)
	return e
}

// clock is the time of the host's last frame. Each reading moves it on a little,
// so that a script which waits for the clock comes to an end.
func (e *engine) clock() time.Time {
	e.now = e.now.Add(time.Microsecond)
	return e.now
}

func (e *engine) track(p *goja.Promise, op goja.PromiseRejectionOperation) {
	if op == goja.PromiseRejectionReject {
		e.unhandled = append(e.unhandled, p)
	} else if i := slices.Index(e.unhandled, p); i >= 0 {
		e.unhandled = slices.Delete(e.unhandled, i, i+1)
	}
}

func (e *engine) log(text string) { e.send(e.output(wire.Log, 0, text)) }

// output sends no more of a text than shows the host that it is over the limit.
func (e *engine) output(kind wire.Kind, line int, text string) wire.Frame {
	return wire.Frame{Kind: kind, N: line, Data: []byte(text[:min(len(text), e.setup.OutputBytes+1)])}
}

// step acts on a frame of the host, and returns the frame that closes the step.
func (e *engine) step(f wire.Frame) (last wire.Frame) {
	if at := time.UnixMilli(f.Time); at.After(e.now) {
		e.now = at
	}
	// The host holds the limit on time. An interruption only finds the line.
	began, timer := time.Now(), time.AfterFunc(e.setup.RunTime-e.spent, func() { e.vm.Interrupt(nil) })
	defer func() {
		timer.Stop()
		e.spent += time.Since(began)
	}()

	var err error
	if f.Kind == wire.Begin {
		err = e.begin()
	} else {
		err = e.enter(func() { e.tools.settle(f) })
	}
	if err == nil {
		err = e.enter(func() { last = e.standing() })
	}
	if err != nil {
		return e.failure(err)
	}
	return last
}

// enter runs f inside the interpreter, which turns exceptions into errors, and
// afterwards runs whatever waits for the promises that f has settled.
func (e *engine) enter(f func()) error {
	call, _ := goja.AssertFunction(e.vm.ToValue(func(goja.FunctionCall) goja.Value { f(); return goja.Undefined() }))
	_, err := call(goja.Undefined())
	return err
}

func (e *engine) begin() error {
	body, err := e.source.compile(e.setup.Code)
	if err != nil {
		return err
	}
	promise, err := body(goja.Undefined())
	if err == nil {
		e.body = promise.Export().(*goja.Promise)
	}
	return err
}

// standing says whether the script waits or has ended. One that returns nothing
// goes on while it has calls, since models often end with "main();".
func (e *engine) standing() wire.Frame {
	switch state, value := e.body.State(), e.body.Result(); {
	case state == goja.PromiseStateRejected:
		return e.threw(value)
	case state == goja.PromiseStateFulfilled && !goja.IsUndefined(value):
		for _, p := range slices.Clone(e.unhandled) {
			e.log("Never caught: " + e.console.show(p.Result()))
		}
		return e.output(wire.Returned, 0, e.console.show(value))
	case e.tools.waiting():
		return wire.Frame{Kind: wire.Idle}
	case len(e.unhandled) > 0:
		return e.threw(e.unhandled[0].Result())
	case state == goja.PromiseStatePending:
		return e.output(wire.Threw, 0, "it waits for a promise that nothing can settle")
	}
	return wire.Frame{Kind: wire.Returned}
}

func (e *engine) threw(value goja.Value) wire.Frame {
	kind, text := wire.Threw, e.console.show(value)
	if text == "RangeError: Invalid string length" || text == "RangeError: Invalid array or string length" {
		kind = wire.TooLarge // goja joins strings lazily, so one can outgrow any memory without taking it
	}
	return e.output(kind, e.source.origin(value), text)
}

func (e *engine) failure(err error) wire.Frame {
	if stop, ok := errors.AsType[*goja.InterruptedError](err); ok {
		return wire.Frame{Kind: wire.OutOfTime, N: lineOf(stop.Stack())}
	}
	if stop, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		return wire.Frame{Kind: wire.TooDeep, N: lineOf(stop.Stack())}
	}
	if syntax, ok := errors.AsType[*goja.CompilerSyntaxError](err); ok && syntax.File != nil {
		return e.output(wire.Threw, syntax.File.Position(syntax.Offset).Line, "SyntaxError: "+syntax.Message)
	}
	return e.output(wire.Threw, 0, err.Error())
}
