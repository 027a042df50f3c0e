package script

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/script/wire"
	"github.com/patchbay/patchbay/internal/script/worker"
	"github.com/patchbay/patchbay/mcp"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == forgetful {
		forgetMain()
	}
	if wire.IsWorker() {
		fmt.Print("what an init function printed\nwithout a line break")
		os.Args = append(os.Args, "-test.run=^$") // as an init function may add defaults
	}
	worker.Main()
	if os.Getenv(hostVariable) != "" {
		beHost()
	}
	goleak.VerifyTestMain(m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func text(s string) client.Result {
	return client.Result{Outcome: client.OK, MayHaveRun: true, Value: &mcp.CallToolResult{Content: []mcp.Content{mcp.Text(s)}}}
}

// basic is the tools of most tests.
func basic(ctx context.Context, c Call) client.Result {
	switch c.Name {
	case "echo":
		r := text("a summary")
		r.Value.StructuredContent = c.Arguments
		return r
	case "say":
		return text(string(c.Arguments))
	case "picture":
		return client.Result{Outcome: client.OK, Value: &mcp.CallToolResult{Content: []mcp.Content{{Type: mcp.ContentImage, Data: "AAAA"}}}}
	case "fail":
		r := text("no such order")
		r.Outcome, r.Err = client.ToolError, errors.New("the tool failed")
		return r
	case "hang":
		<-ctx.Done()
		return client.Result{Outcome: client.Canceled, Err: ctx.Err(), MayHaveRun: true}
	}
	return client.Failed(client.ErrUnknownTool)
}

func with(code string, tools func(context.Context, Call) client.Result) Script {
	return Script{Code: code, Tools: []string{"echo", "say"}, Start: func(ctx context.Context, c Call) *client.Handle {
		return client.Go(ctx, func(ctx context.Context) client.Result { return tools(ctx, c) })
	}}
}

func execute(t testing.TB, limits Limits, s Script) client.Result {
	return must(NewRunner(limits)).Run(t.Context(), s)
}

// told is what the model reads.
func told(r client.Result) string { return r.Value.Content[0].Text }

func wantTold(t *testing.T, r client.Result, outcome client.Outcome, parts ...string) {
	t.Helper()
	if r.Outcome != outcome || r.Value == nil || r.Value.IsError != (outcome != client.OK) {
		t.Fatalf("the outcome is %v, not %v: %.500s", r.Outcome, outcome, r.Text())
	}
	for _, part := range parts {
		if !strings.Contains(told(r), part) {
			t.Errorf("no %q in:\n%.2000s", part, told(r))
		}
	}
}

func TestWhatTheModelReads(t *testing.T) {
	for name, c := range map[string][2]string{
		"a string":         {`return "héllo 世界"`, "héllo 世界"},
		"an object":        {`return {a: [1, null], b: "x"} // the end`, `{"a":[1,null],"b":"x"}`},
		"logs":             {`console.log("n", 1, {a: 2}); console.error(undefined); return 0`, "n 1 {\"a\":2}\nundefined\n0"},
		"nothing":          {`const a = 1`, "The script returned and logged nothing."},
		"what JSON loses":  {`return [new Map([["a", 1]]), new Set([2]), new RangeError("r"), Promise.resolve(), () => 1]`, `[[["a",1]],[2],"RangeError: r","[a promise that was not awaited]","[a function that was not called]"]`},
		"a circle":         {`const a = {}; a.a = a; console.log(a); return 1`, "[TypeError: Converting circular structure to JSON]\n1"},
		"structured":       {`return (await tools.echo({n: 2})).n + 1`, "3"},
		"text stays text":  {`return typeof await tools.say({n: 2})`, "string"},
		"no arguments":     {`return await tools["say"]()`, "{}"},
		"an image":         {`return await tools.picture()`, "[image content, which a script cannot read]"},
		"a caught failure": {`try { await tools.fail() } catch (e) { return [e instanceof Error, e.name, e.message] }`, `[true,"ToolError","fail: no such order"]`},
		"listing":          {`return [Object.keys(await tools), "echo" in tools, "fail" in tools]`, `[["echo","say"],true,false]`},
		"main()":           {`async function main() { await tools.say(); console.log(await tools.say({a: 1})) } main()`, `{"a":1}`},
		"a busy wait":      {`const t = Date.now(); while (Date.now() < t + 5); return new Date().getTimezoneOffset()`, "0"},
		"a reviver":        {`return JSON.parse('{"a":[1,2],"b":3}', (k, v) => k == "b" ? undefined : typeof v == "number" ? v * 2 : v)`, `{"a":[2,4]}`},
		"__proto__":        {`const o = JSON.parse('{"__proto__":{"a":1}}'); return [o.a, o]`, `[null,{"__proto__":{"a":1}}]`},

		"big integers in results":  {`const r = await tools.echo({id: 9007199254740993n, low: -9223372036854775807n}); return await tools.say(r)`, `{"id":9007199254740993,"low":-9223372036854775807}`},
		"big integers in text":     {`return JSON.stringify(JSON.parse('[18446744073709551615,9007199254740991,1e21,0.12345678901234567]'))`, `[18446744073709551615,9007199254740991,1e+21,0.12345678901234566]`},
		"big integers in the code": {`const f = (id = 9007199254740993) => tools.echo({id}); const {id} = await f(); return [id === 9_007_199_254_740_993, id, {9007199254740993: 1}, 9007199254740991 + 0.0]`, `[true,9007199254740993,{"9007199254740993":1},9007199254740991]`},
	} {
		t.Run(name, func(t *testing.T) {
			if r := execute(t, Limits{}, with(c[0], basic)); r.Outcome != client.OK || told(r) != c[1] {
				t.Errorf("%v:\n got %s\nwant %s", r.Outcome, told(r), c[1])
			}
		})
	}
}

func TestAnErrorGivesTheLineTheCauseTheLogsAndTheCalls(t *testing.T) {
	r := execute(t, Limits{}, with("await tools.say({n: 1})\nconsole.log('half way')\nawait tools.nope().catch(() => {})\n  await tools.fail({id: 7})\nawait tools.say()", basic))
	want := `The script failed at line 4: ToolError: fail: no such order
4 | await tools.fail({id: 7})

Calls so far. What has run is not undone, so do not repeat it:
line 1: say {"n":1}: succeeded
line 3: nope {}: not run
line 4: fail {"id":7}: ran and failed

Its output so far:
half way`
	if wantTold(t, r, client.ToolError); told(r) != want {
		t.Errorf("got:\n%s", told(r))
	}

	for code, part := range map[string]string{
		"1\nconst a: number = 1":                                     "line 2: SyntaxError",
		"let a\nlet a":                                               "line 2: SyntaxError",
		"if (1) {\n2":                                                "line 2: SyntaxError",
		"}); (function () {":                                         "a } without its {",
		"1\r\n[1].map(x =>\r\n x.a.b)":                               "TypeError",
		"function f(x) {\n return x.a.b }\nf({})":                    "line 2: TypeError",
		"1\nthrow 'words'":                                           "line 2: words",
		"await tools.say()\nthrow {code: 5}":                         `line 2: {"code":5}`,
		"1\nawait tools.say('text')":                                 "line 2: TypeError: say takes one object",
		"1\nJSON.parse('<html>')":                                    `line 2: SyntaxError: JSON.parse: not valid JSON near offset 0 of "<html>"`,
		"JSON.parse(await tools.echo())":                             "an object already",
		"await new Promise(() => {})":                                "nothing can settle",
		"(async () => {\n await tools.fail() })()":                   "line 2: ToolError",
		"throw {get stack() { throw 1 }}":                            "The script failed",
		"for (let i = 0; i < 99; i++) await tools.say({i})\nthrow 1": "{\"i\":29}: succeeded\n… 39 more: succeeded\nline 1: say {\"i\":69}",
	} {
		wantTold(t, execute(t, Limits{}, with(code, basic)), client.ToolError, part)
	}
}

func TestPromiseAllFansOutUpToTheLimit(t *testing.T) {
	const atOnce = 10
	var running, most atomic.Int32
	full := make(chan struct{})
	open := sync.OnceFunc(func() { close(full) })
	r := execute(t, Limits{CallsAtOnce: atOnce}, with(
		`const all = await Promise.all(Array.from({length: 50}, (_, i) => tools.echo({i}))); return all.reduce((sum, r, i) => sum + r.i * i, 0)`,
		func(ctx context.Context, c Call) client.Result {
			defer running.Add(-1)
			if n := running.Add(1); n >= atOnce {
				most.Store(max(n, most.Load()))
				open()
			}
			<-full
			return basic(ctx, c)
		}))
	if wantTold(t, r, client.OK, "40425"); most.Load() != atOnce {
		t.Errorf("%d calls ran at once", most.Load())
	}
}

func TestNoCallOutlivesItsScript(t *testing.T) {
	t.Parallel()
	var running atomic.Int32
	// The two echoes wait for each other, so fail has left its place when they end.
	var echoes sync.WaitGroup
	echoes.Add(2)
	r := execute(t, Limits{CallsAtOnce: 2}, with("tools.fail(); await Promise.all([tools.echo(), tools.echo()])\ntools.say({a: 1})\ntools.hang()\ntools.say({b: 2})\nreturn 'done'",
		func(ctx context.Context, c Call) client.Result {
			running.Add(1)
			defer running.Add(-1)
			if c.Name == "echo" {
				echoes.Done()
				echoes.Wait()
			}
			return basic(ctx, c)
		}))
	wantTold(t, r, client.OK, "done", "without awaiting", "fail", `line 2: say {"a":1}: succeeded`, "line 3: hang {}: may have run", `line 4: say {"b":2}: not run`)
	if running.Load() != 0 {
		t.Error("a call is still running")
	}
}

func TestCancellation(t *testing.T) {
	for _, code := range []string{`await tools.hang()`, `tools.hang(); await tools.say(); for (;;);`, `for (;;) await tools.hang().catch(() => {})`} {
		ctx, cancel := context.WithCancel(t.Context())
		r := must(NewRunner(Limits{})).Run(ctx, with(code, func(ctx context.Context, c Call) client.Result {
			if c.Name == "say" || !strings.Contains(code, "say") {
				defer cancel()
				return text("")
			}
			return basic(ctx, c)
		}))
		if wantTold(t, r, client.Canceled, "line 1: hang"); !errors.Is(r.Err, context.Canceled) {
			t.Errorf("%s: %v", code, r.Err)
		}
		cancel()
	}
}

func TestAScriptReachesNothingButItsTools(t *testing.T) {
	// goja would read this file, and say what is wrong with it.
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte("not a source map"), 0o600); err != nil {
		t.Fatal(err)
	}
	mapped := "//# sourceMappingURL=file://" + filepath.ToSlash(path)
	code := fmt.Sprintf(`eval(%s); return ["require", "process", "fetch", "setTimeout", "XMLHttpRequest", "WebAssembly", "Deno", "os"].filter(n => n in globalThis)`,
		must(json.Marshal("1\n"+mapped)))
	wantTold(t, execute(t, Limits{}, with(code+"\n"+mapped, basic)), client.OK, "[]")
	wantTold(t, execute(t, Limits{}, with(`await import("fs")`, basic)), client.ToolError)
}

func TestNothingPassesBetweenScripts(t *testing.T) {
	runner := must(NewRunner(Limits{Workers: 1}))
	first := runner.Run(t.Context(), with(`globalThis.kept = 1; Object.prototype.also = 2; return Math.random()`, basic))
	second := runner.Run(t.Context(), with(`return [typeof kept, typeof {}.also, Math.random()].join()`, basic))
	if wantTold(t, second, client.OK, "undefined,undefined"); strings.Contains(told(second), told(first)) {
		t.Error("both scripts drew the same random number")
	}
}

func BenchmarkTrivialScript(b *testing.B) {
	runner := must(NewRunner(Limits{}))
	for b.Loop() {
		if r := runner.Run(b.Context(), with(`return 1 + 1`, basic)); told(r) != "2" {
			b.Fatal(told(r))
		}
	}
}

func TestContentForTheUserAloneDoesNotReachAScript(t *testing.T) {
	private := func(ctx context.Context, c Call) client.Result {
		r := basic(ctx, c)
		r.Value.Content = append(r.Value.Content, mcp.Content{Type: mcp.ContentText, Text: "PIN 1234", Annotations: &mcp.Annotations{Audience: []mcp.Role{mcp.RoleUser}}})
		return r
	}
	r := execute(t, Limits{}, with(`return [await tools.say(), await tools.fail().catch(e => e.message)]`, private))
	if got := r.Text(); got != `["{}","fail: no such order"]` {
		t.Errorf("the model reads %s", got)
	}
}
