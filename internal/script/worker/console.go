package worker

import (
	"strings"

	"github.com/dop251/goja"
)

// A console turns the script's values into text for the model.
type console struct {
	vm                           *goja.Runtime
	json                         *exactJSON
	toArray                      goja.Callable
	error, promise, set, hashMap *goja.Object
}

func newConsole(vm *goja.Runtime, json *exactJSON, log func(string)) *console {
	class := func(name string) *goja.Object { return vm.Get(name).ToObject(vm) }
	c := &console{
		vm: vm, json: json, toArray: method(class("Array"), "from"),
		error: class("Error"), promise: class("Promise"), set: class("Set"), hashMap: class("Map"),
	}
	global := vm.NewObject()
	for _, name := range []string{"log", "info", "warn", "error", "debug", "table", "dir"} {
		must(global.Set(name, func(call goja.FunctionCall) goja.Value {
			words := make([]string, len(call.Arguments))
			for i, value := range call.Arguments {
				words[i] = c.show(value)
			}
			log(strings.Join(words, " "))
			return goja.Undefined()
		}))
	}
	must(vm.Set("console", global))
	return c
}

// show gives an object as JSON, and anything else as its text.
func (c *console) show(value goja.Value) (text string) {
	value = c.plain(value)
	if _, isObject := value.(*goja.Object); !isObject {
		return value.String()
	}
	replacer := c.vm.ToValue(func(call goja.FunctionCall) goja.Value { return c.plain(call.Argument(1)) })
	if failed := c.vm.Try(func() { text = c.json.stringify(value, replacer) }); failed != nil {
		return "[" + failed.Value().String() + "]"
	}
	return text
}

// plain stands in for the values of which JSON would show nothing.
func (c *console) plain(value goja.Value) goja.Value {
	object, isObject := value.(*goja.Object)
	switch {
	case !isObject:
		return value
	case c.vm.InstanceOf(object, c.error):
		return c.vm.ToValue(object.String())
	case c.vm.InstanceOf(object, c.promise):
		return c.vm.ToValue("[a promise that was not awaited]")
	case c.vm.InstanceOf(object, c.set), c.vm.InstanceOf(object, c.hashMap):
		return invoke(c.toArray, goja.Undefined(), object)
	case object.ClassName() == "Function":
		return c.vm.ToValue("[a function that was not called]")
	}
	return value
}
