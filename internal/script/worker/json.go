package worker

import (
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/dop251/goja"
	"github.com/go-json-experiment/json/jsontext"
)

// exactJSON is JSON in which an integer of 2^53 or more is a BigInt, and a BigInt
// is written as its digits. The script's own JSON.parse and JSON.stringify do the
// same, since most tools give their JSON as text.
type exactJSON struct {
	vm          *goja.Runtime
	write       goja.Callable
	syntaxError goja.Value
}

func newExactJSON(vm *goja.Runtime) *exactJSON {
	global := vm.Get("JSON").ToObject(vm)
	j := &exactJSON{vm: vm, write: method(global, "stringify"), syntaxError: vm.Get("SyntaxError")}
	raw := method(global, "rawJSON")
	must(vm.Get("BigInt").ToObject(vm).Get("prototype").ToObject(vm).Set("toJSON", func(call goja.FunctionCall) goja.Value {
		return invoke(raw, global, call.This.ToString())
	}))
	must(global.Set("parse", func(call goja.FunctionCall) goja.Value {
		if o, ok := call.Argument(0).(*goja.Object); ok && o.String() == "[object Object]" {
			panic(j.invalid("the value is an object already, and needs no parsing"))
		}
		value := j.parse(call.Argument(0).String())
		if reviver, ok := goja.AssertFunction(call.Argument(1)); ok {
			root := vm.NewObject()
			define(root, "", value)
			return j.revive(reviver, root, "")
		}
		return value
	}))
	return j
}

func (j *exactJSON) stringify(value, replacer goja.Value) string {
	return invoke(j.write, goja.Undefined(), value, replacer).String()
}

func (j *exactJSON) parse(text string) goja.Value {
	d := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	value, err := j.read(d)
	if err == nil {
		if _, err = d.ReadToken(); errors.Is(err, io.EOF) {
			return value
		}
	}
	panic(j.invalid("not valid JSON near offset " + strconv.FormatInt(d.InputOffset(), 10) + " of " + strconv.Quote(text[:min(len(text), 80)])))
}

func (j *exactJSON) invalid(why string) *goja.Object {
	e, err := j.vm.New(j.syntaxError, j.vm.ToValue("JSON.parse: "+why))
	must(err)
	return e
}

func (j *exactJSON) read(d *jsontext.Decoder) (goja.Value, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return j.readObject(d)
	case '[':
		return j.readArray(d)
	case '"':
		return j.vm.ToValue(token.String()), nil
	case '0':
		if exact := bigInteger(token.String()); exact != nil {
			return j.vm.ToValue(exact), nil
		}
		number, _ := strconv.ParseFloat(token.String(), 64) // too large is Infinity
		return j.vm.ToValue(number), nil
	case 'n':
		return goja.Null(), nil
	}
	return j.vm.ToValue(token.Kind() == 't'), nil
}

func (j *exactJSON) readObject(d *jsontext.Decoder) (goja.Value, error) {
	object := j.vm.NewObject()
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == '}' {
			return object, err
		}
		name := token.String()
		value, err := j.read(d)
		if err != nil {
			return nil, err
		}
		define(object, name, value)
	}
}

func (j *exactJSON) readArray(d *jsontext.Decoder) (goja.Value, error) {
	var items []any
	for d.PeekKind() != ']' {
		item, err := j.read(d)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := d.ReadToken()
	return j.vm.NewArray(items...), err
}

// revive applies the second argument of JSON.parse.
func (j *exactJSON) revive(reviver goja.Callable, holder *goja.Object, name string) goja.Value {
	value := holder.Get(name)
	if value == nil { // the reviver has deleted it
		value = goja.Undefined()
	}
	if object, ok := value.(*goja.Object); ok {
		for _, key := range object.Keys() {
			if revived := j.revive(reviver, object, key); goja.IsUndefined(revived) {
				must(object.Delete(key))
			} else {
				define(object, key, revived)
			}
		}
	}
	return invoke(reviver, holder, j.vm.ToValue(name), value)
}

// define adds a member as data, even one named __proto__.
func define(object *goja.Object, name string, value goja.Value) {
	must(object.DefineDataProperty(name, value, goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_TRUE))
}

func method(object *goja.Object, name string) goja.Callable {
	f, _ := goja.AssertFunction(object.Get(name))
	return f
}

func invoke(f goja.Callable, this goja.Value, args ...goja.Value) goja.Value {
	value, err := f(this, args...)
	must(err)
	return value
}
