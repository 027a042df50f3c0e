package script

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

func wantLimit(t *testing.T, r client.Result, name string) {
	t.Helper()
	wantTold(t, r, client.ToolError, "over the limit on", name)
	if limit, ok := errors.AsType[*mcp.LimitError](r.Err); !ok || !strings.Contains(limit.Limit, name) {
		t.Errorf("the error is %v", r.Err)
	}
}

func TestEachRunawayEndsAtItsLimitWithTheHostsMemoryFlat(t *testing.T) {
	brief := Limits{RunTime: 100 * time.Millisecond}
	small := Limits{RunTime: time.Minute, MemoryBytes: 16 << 20, StackDepth: 200, Calls: 20, DataBytes: 256 << 10, OutputBytes: 4 << 10}
	for _, c := range []struct {
		name, code string
		limits     Limits
		limit      string
	}{
		{"an endless loop", `for (;;) try { for (;;); } catch {} finally { continue }`, brief, "run time"},
		{"endless promises", `for (;;) await 0`, brief, "run time"},
		{"a loop in a built-in", `Array.prototype.indexOf.call({length: 2 ** 53 - 1}, 1)`, brief, "run time"},
		{"a costly regular expression", `/^(?=a)(a+)+\1$/.test("a".repeat(60) + "!")`, brief, "run time"},
		{"a loop in what is returned", `return {toJSON() { for (;;); }}`, brief, "run time"},
		{"a loop between calls", `for (;;) { await tools.say(); for (let i = 0; i < 1e5; i++); }`, brief, "run time"},

		{"a growing array", `const all = []; for (;;) all.push("x".repeat(1e5) + all.length)`, small, "memory"},
		{"a doubling string", `let s = "x"; for (;;) s = (s + s).toUpperCase()`, small, "memory"},
		{"a string that is never built", `let s = "x"; for (;;) s += s`, small, "memory"},
		{"one large block", `return new Uint8Array(1e8).length`, small, "memory"},
		{"one block beyond the machine", `return new ArrayBuffer(2 ** 46).byteLength`, small, "memory"},

		{"endless recursion", `const f = () => { try { f() } catch { f() } }; f()`, small, "stack depth"},
		{"recursion through a built-in", `const f = () => [1].map(f); f()`, small, "stack depth"},
		{"async recursion", `const f = async () => await f(); await f()`, small, "stack depth"},
		{"recursion in the parser", `eval("(".repeat(1e5))`, small, "stack depth"},

		{"a flood of logs", `for (;;) console.log("x".repeat(100))`, small, "output"},
		{"a flood of empty logs", `for (;;) console.log()`, small, "output"},
		{"one long log", `console.log("x".repeat(2e6))`, small, "output"},
		{"a long answer", `return "x".repeat(2e6)`, small, "output"},

		{"endless calls", `for (;;) await tools.nope().catch(() => {})`, small, "tool calls"},
		{"endless calls without a wait", `for (;;) tools.say()`, small, "tool calls"},
		{"long arguments", `await tools.say({s: "x".repeat(2e6)})`, small, "arguments and results"},
		{"many results", `for (;;) await tools.say({s: "x".repeat(3e4)})`, small, "arguments and results"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			r := execute(t, c.limits, with(c.code, basic))
			runtime.ReadMemStats(&after)
			wantLimit(t, r, c.limit)
			if grown := after.TotalAlloc - before.TotalAlloc; grown > 1500<<10 || len(told(r)) > 8<<10 {
				t.Errorf("the host allocated %d bytes, and the model reads %d", grown, len(told(r)))
			}
		})
	}
}

func TestJustUnderEachLimit(t *testing.T) {
	limits := Limits{RunTime: time.Minute, MemoryBytes: 32 << 20, StackDepth: 200, Calls: 20, DataBytes: 64 << 10, OutputBytes: 1000}
	for _, code := range []string{
		`return new Uint8Array(24 << 20).length`,
		`for (let i = 0; i < 1000; i++) new Uint8Array(1e5); return "garbage does not count"`,
		`const f = n => n && f(n - 1); return f(195)`,
		`for (let i = 0; i < 20; i++) await tools.say(); return 1`,
		`await tools.say({s: "x".repeat(32000)}); return 1`,
		`console.log("x".repeat(499)); return "x".repeat(500)`,
	} {
		if r := execute(t, limits, with(code, basic)); r.Outcome != client.OK {
			t.Errorf("%s: %v", code, r.Err)
		}
	}
}

func TestALimitKeepsTheLineTheLogsAndTheCalls(t *testing.T) {
	const start = "await tools.say({n: 1})\nconsole.log('so far')\n"
	limits := Limits{RunTime: time.Minute, MemoryBytes: 16 << 20, StackDepth: 50}
	wantTold(t, execute(t, limits, with(start+"const f = () => f()\nf()", basic)), client.ToolError, "at line 3", `say {"n":1}: succeeded`, "so far")
	wantTold(t, execute(t, limits, with(start+"tools.echo(); new Uint8Array(1e8)", basic)), client.ToolError, "memory", "succeeded\n\nIts output so far:\nso far")
}

func TestWaitingIsNotRunTime(t *testing.T) {
	t.Parallel()
	const limit = time.Second
	wantTold(t, execute(t, Limits{RunTime: limit}, with(`return await tools.slow()`, func(context.Context, Call) client.Result {
		time.Sleep(limit + 2*interruptTime) // synctest cannot stop another process's clock
		return text("at last")
	})), client.OK, "at last")
}

func TestWorkersAreLimited(t *testing.T) {
	runner := must(NewRunner(Limits{Workers: 1, WorkerWait: 10 * time.Millisecond}))
	var inner client.Result
	outer := runner.Run(t.Context(), with(`await tools.nest()`, func(ctx context.Context, _ Call) client.Result {
		inner = runner.Run(ctx, with(`return 1`, basic))
		return text("")
	}))
	wantTold(t, outer, client.OK)
	wantLimit(t, inner, "workers")

	runner = must(NewRunner(Limits{Workers: 2}))
	results := make(chan client.Result)
	for i := range 6 {
		go func() { results <- runner.Run(t.Context(), with(fmt.Sprint("return ", i), basic)) }()
	}
	for range 6 {
		wantTold(t, <-results, client.OK)
	}
}

func TestANegativeLimitIsRefused(t *testing.T) {
	if _, err := NewRunner(Limits{Workers: -1}); err == nil {
		t.Error("no error")
	}
}
