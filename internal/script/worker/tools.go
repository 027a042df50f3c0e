package worker

import (
	"slices"
	"strings"

	"github.com/dop251/goja"

	"github.com/patchbay/patchbay/internal/script/wire"
)

// tools is the script's global of that name. Any name in it can be called: the
// host decides, and records, what becomes of one that is unknown or withheld.
type tools struct {
	vm       *goja.Runtime
	json     *exactJSON
	names    []string
	send     func(wire.Frame)
	newError goja.Value

	made    int
	pending map[int]pendingCall
}

type pendingCall struct {
	resolve, reject func(any) error
	failure         *goja.Object // made with the call, so that it has the call's line
	name            string
}

func newTools(vm *goja.Runtime, json *exactJSON, names []string, send func(wire.Frame)) *tools {
	t := &tools{vm: vm, json: json, names: names, send: send, newError: vm.Get("Error"), pending: map[int]pendingCall{}}
	must(vm.Set("tools", vm.NewDynamicObject(t)))
	return t
}

func (t *tools) Keys() []string              { return t.names }
func (t *tools) Has(name string) bool        { return slices.Contains(t.names, name) }
func (t *tools) Set(string, goja.Value) bool { return false }
func (t *tools) Delete(string) bool          { return false }

func (t *tools) Get(name string) goja.Value {
	// The language itself looks for these, and must not make a call by it.
	if slices.Contains([]string{"then", "toJSON", "toString", "valueOf", "hasOwnProperty"}, name) && !t.Has(name) {
		return nil
	}
	return t.vm.ToValue(func(call goja.FunctionCall) goja.Value { return t.call(name, call.Argument(0)) })
}

func (t *tools) call(name string, args goja.Value) goja.Value {
	text := "{}"
	if !goja.IsUndefined(args) && !goja.IsNull(args) {
		text = t.json.stringify(args, goja.Undefined())
	}
	if !strings.HasPrefix(text, "{") {
		panic(t.vm.NewTypeError("%s takes one object of arguments", name))
	}
	failure, err := t.vm.New(t.newError)
	must(err)
	promise, resolve, reject := t.vm.NewPromise()
	t.made++
	t.pending[t.made] = pendingCall{resolve, reject, failure, name}
	t.send(wire.Frame{Kind: wire.Call, N: currentLine(t.vm), Name: name, Data: []byte(text)})
	return t.vm.ToValue(promise)
}

func (t *tools) waiting() bool { return len(t.pending) > 0 }

// settle gives the script the result of a call.
func (t *tools) settle(f wire.Frame) {
	call := t.pending[f.N]
	delete(t.pending, f.N)
	switch f.Kind {
	case wire.Structured:
		must(call.resolve(t.json.parse(string(f.Data))))
	case wire.Text:
		must(call.resolve(string(f.Data)))
	default:
		must(call.failure.Set("name", "ToolError"))
		must(call.failure.Set("message", call.name+": "+string(f.Data)))
		must(call.reject(call.failure))
	}
}
