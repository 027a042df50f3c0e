package worker

import (
	"errors"
	"math/big"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"
)

const (
	fileName  = "script"
	throwHook = "%throw" // a global that no script can spell
)

var stackLine = regexp.MustCompile(`(?m)^\tat (?:.* \()?` + fileName + `:(\d+):`)

// A source compiles a script, and traces what it throws back to a line.
type source struct {
	vm       *goja.Runtime
	thrown   goja.Value // by the last throw statement
	thrownAt int
}

func newSource(vm *goja.Runtime) *source {
	s := &source{vm: vm, thrown: goja.Undefined()}
	hook := vm.ToValue(func(call goja.FunctionCall) goja.Value {
		s.thrown, s.thrownAt = call.Argument(0), currentLine(vm)
		return s.thrown
	})
	must(vm.GlobalObject().DefineDataProperty(throwHook, hook, goja.FLAG_FALSE, goja.FLAG_FALSE, goja.FLAG_FALSE))
	return s
}

// compile returns the async function whose body is code.
func (s *source) compile(code string) (goja.Callable, error) {
	tree, err := goja.Parse(fileName, "(async function () {"+code+"\n})", parser.WithDisableSourceMaps)
	if err != nil {
		return nil, err
	}
	if !oneFunction(tree) {
		return nil, errors.New("SyntaxError: there is a } without its {")
	}
	walk(reflect.ValueOf(tree.Body), rewrite)
	program, err := goja.CompileAST(tree, false)
	if err != nil {
		return nil, err
	}
	function, err := s.vm.RunProgram(program)
	body, _ := goja.AssertFunction(function)
	return body, err
}

func oneFunction(tree *ast.Program) bool {
	statement, ok := tree.Body[0].(*ast.ExpressionStatement)
	if ok {
		_, ok = statement.Expression.(*ast.FunctionLiteral)
	}
	return ok && len(tree.Body) == 1
}

// rewrite makes a BigInt of an integer that a number would round, such as an id
// that the model has copied, and has each throw statement record its line.
func rewrite(node ast.Node) {
	switch n := node.(type) {
	case *ast.NumberLiteral:
		if exact := bigInteger(strings.ReplaceAll(n.Literal, "_", "")); exact != nil {
			n.Value = exact
		}
	case *ast.ThrowStatement:
		n.Argument = &ast.CallExpression{
			Callee: &ast.Identifier{Name: throwHook, Idx: n.Throw}, ArgumentList: []ast.Expression{n.Argument},
			LeftParenthesis: n.Throw, RightParenthesis: n.Throw,
		}
	}
}

// bigInteger returns the value of a decimal integer of 2^53 or more in
// magnitude, and nil for any other text.
func bigInteger(text string) *big.Int {
	if len(text) >= len("9007199254740992") {
		if n, ok := new(big.Int).SetString(text, 10); ok && n.BitLen() > 53 {
			return n
		}
	}
	return nil
}

// walk visits each node of a syntax tree, children first. The parser has no
// walker of its own.
func walk(v reflect.Value, visit func(ast.Node)) {
	switch v.Kind() {
	case reflect.Interface:
		walk(v.Elem(), visit)
	case reflect.Pointer:
		walk(v.Elem(), visit)
		if node, ok := reflect.TypeAssert[ast.Node](v); ok && !v.IsNil() {
			visit(node)
		}
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), visit)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Name != "DeclarationList" { // which repeats nodes of the body
				walk(value, visit)
			}
		}
	}
}

// origin returns the line at which an error was made or another value thrown.
func (s *source) origin(value goja.Value) (line int) {
	if o, ok := value.(*goja.Object); ok {
		if stack := o.Get("stack"); stack != nil {
			if m := stackLine.FindStringSubmatch(stack.String()); m != nil {
				line, _ = strconv.Atoi(m[1])
				return line
			}
		}
	}
	if value.SameAs(s.thrown) {
		return s.thrownAt
	}
	return 0
}

func currentLine(vm *goja.Runtime) int { return lineOf(vm.CaptureCallStack(8, nil)) }

func lineOf(stack []goja.StackFrame) int {
	for _, frame := range stack {
		if frame.SrcName() == fileName {
			return frame.Position().Line
		}
	}
	return 0
}

// must throws an error of the interpreter back into it.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
