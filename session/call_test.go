package session_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

func TestOutcomes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(newServer("a"))}, session.Server{Name: "gone", Err: errors.New("KEY is not set")})
		for _, args := range []any{text{Text: "x"}, map[string]string{"text": "x"}, json.RawMessage(`{"text":"x"}`)} {
			wantText(t, s.Call(ctx, "a:echo", args), "a says x")
			wantText(t, s.Start(ctx, "a__echo", args).Wait(ctx), "a says x")
		}
		wantEqual(t, "a failing tool", s.Call(ctx, "a:fail", nil).Outcome, client.ToolError)
		for _, args := range []any{map[string]int{"text": 1}, json.RawMessage(`{"text"`), []int{1}} {
			for _, r := range []client.Result{s.Call(ctx, "a:echo", args), s.Start(ctx, "a:echo", args).Wait(ctx)} {
				if _, ok := errors.AsType[*mcp.ValidationError](r.Err); !ok || r.Outcome != client.ToolError {
					t.Errorf("arguments %s: %v, %v", args, r.Outcome, r.Err)
				}
			}
		}
		for _, name := range []string{"a:nope", "b:echo", "echo", "a__nope", "", ":"} {
			wantFailure(t, s.Call(ctx, name, nil), client.ProtocolError, client.ErrUnknownTool)
		}
		if r := s.Call(ctx, "gone:x", nil); r.Outcome != client.ProtocolError || r.MayHaveRun || !strings.Contains(r.Text(), "KEY is not set") {
			t.Errorf("a failed server: %+v", r)
		}
		wantFailure(t, s.Call(ctx, "a:nap", nap{Millis: 5000}, client.WithTimeout(time.Second)), client.ProtocolError, context.DeadlineExceeded)
		h := s.Start(ctx, "a:nap", nap{Millis: 5000})
		synctest.Wait()
		h.Cancel("enough")
		wantEqual(t, "a canceled call", h.Wait(ctx).Outcome, client.Canceled)
	})
}

func TestCollidingRequestIDs(t *testing.T) {
	for _, era := range eras {
		synctest.Test(t, func(t *testing.T) {
			a, b := newRig("a"), newRig("b")
			s := open(t, session.Server{Name: "a", Endpoint: inProcess(a), Protocol: era}, session.Server{Name: "b", Endpoint: inProcess(b), Protocol: era})
			var handles []*client.Handle
			var want []string
			for i := range 20 {
				name, millis := string(rune('a'+i%2)), 100-i
				handles, want = append(handles, s.Start(t.Context(), name+":nap", nap{Millis: millis})), append(want, fmt.Sprint(name, millis))
			}
			next := len(handles) - 1
			for i, r := range session.Completed(t.Context(), handles...) {
				wantEqual(t, "next to finish", i, next)
				wantText(t, r, want[i])
				next--
			}
			wantEqual(t, "handles left", next, -1)
			ids := func(r *rig) []string {
				return slices.Sorted(slices.Values(regexp.MustCompile(`"id":\d+`).FindAllString(r.Sent(), -1)))
			}
			if len(ids(a)) < 10 || !slices.Equal(ids(a), ids(b)) {
				t.Fatalf("the ids did not collide: %v, %v", ids(a), ids(b))
			}
		})
	}
}

func TestCompletedEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(newServer("a"))})
		handles := []*client.Handle{s.Start(t.Context(), "a:nap", nap{Millis: 9000}), s.Start(t.Context(), "a:nap", nap{Millis: 1}), s.Start(t.Context(), "a:nap", nap{Millis: 500})}
		for range session.Completed(t.Context(), handles...) {
			break // which must leave the others running
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		var got []string
		for i, r := range session.Completed(ctx, handles...) {
			got = append(got, fmt.Sprint(i, " ", r.Outcome))
		}
		wantEqual(t, "results", strings.Join(got, ","), "1 ok,2 ok,0 canceled")
	})
}

func TestBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newRig("a")
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(a)})
		start := time.Now()
		results := s.Batch(t.Context(), []session.Request{
			{Name: "a:nap", Args: nap{Millis: 30}}, {Name: "a:fail"}, {Name: "a:nap", Args: nap{Millis: 10}}, {Name: "a:nap", Args: nap{Millis: 25}},
		}, &session.BatchOptions{Concurrency: 2})
		wantEqual(t, "fake time with two at once", time.Since(start), 35*time.Millisecond)
		wantText(t, results[0], "a30")
		wantEqual(t, "second", results[1].Outcome, client.ToolError)
		wantText(t, results[3], "a25")

		results = s.Batch(t.Context(), []session.Request{
			{Name: "a:nap", Args: nap{Millis: 9000}}, {Name: "a:fail"}, {Name: "a:echo", Args: text{Text: "never"}},
		}, &session.BatchOptions{Concurrency: 2, FailFast: true})
		wantEqual(t, "outcomes", fmt.Sprint(results[0].Outcome, results[1].Outcome, results[2].Outcome, results[2].MayHaveRun), "canceled tool_error canceled false")
	})
}

func TestCallAddsNoAllocation(t *testing.T) {
	s := openWith(t, session.Options{
		Policy: session.Policy{Deny: []string{"*:delete_*"}},
	}, child("a", "plain"))
	ctx, c := t.Context(), must(s.Client(t.Context(), "a"))
	var args any = json.RawMessage(`{"text":"x"}`)
	direct := testing.AllocsPerRun(500, func() { c.Call(ctx, "echo", args) })
	for _, name := range []string{"a:echo", "a__echo"} {
		wantText(t, s.Call(ctx, name, args), "child says x")
		// The race detector makes pools drop items at random.
		if got := testing.AllocsPerRun(500, func() { s.Call(ctx, name, args) }); got > direct && !raceEnabled {
			t.Errorf("%s: %v allocations, and the client alone makes %v", name, got, direct)
		}
	}
}

func TestRealCatalogueGetsAliases(t *testing.T) {
	var catalog map[string]struct{ Tools []mcp.Tool }
	check(json.Unmarshal(must(os.ReadFile(testenv.Data(t, "livemcpbench", "catalog.json"))), &catalog))
	var servers []session.Server
	for name, listed := range catalog {
		var tools []mcp.Tool
		for _, tool := range listed.Tools {
			tools = append(tools, mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: json.RawMessage(`{"type":"object"}`)})
		}
		servers = append(servers, session.Server{Name: name, Endpoint: inProcess(&plain{Name: name, Tools: tools}), Required: true})
	}
	s := open(t, servers...)
	tools, legal, seen := must(s.Tools(t.Context())), regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`), map[string]bool{}
	wantEqual(t, "tools", len(tools), 527)
	wantEqual(t, "sorted", slices.IsSorted(names(s)), true)
	for _, tool := range tools {
		if !legal.MatchString(tool.Alias) || seen[tool.Alias] {
			t.Fatalf("%q has the alias %q", tool.QualifiedName, tool.Alias)
		}
		seen[tool.Alias] = true
		wantText(t, s.Call(t.Context(), tool.Alias, nil), tool.QualifiedName)
	}
	for _, tool := range must(open(t, servers[:len(servers)/2]...).Tools(t.Context())) {
		wantEqual(t, "alias among fewer servers", tool.Alias, must(s.Tool(tool.QualifiedName)).Alias)
	}
}

func TestServersComeAndGoDuringCalls(t *testing.T) {
	s := open(t, session.Server{Name: "a", Endpoint: inProcess(newServer("a"))})
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for ctx.Err() == nil {
				if r := s.Call(t.Context(), "a:echo", text{Text: "x"}); r.Text() != "a says x" {
					t.Errorf("the other server's call: %v", r.Err)
				}
				if r := s.Call(t.Context(), "b:echo", text{Text: "x"}); r.Outcome == client.OK && r.Text() != "b says x" {
					t.Errorf("misrouted: %s", r.Text())
				}
			}
		})
	}
	defer callers.Wait()
	defer stop()
	b := session.Server{Name: "b", Endpoint: client.Endpoint{InProcess: newServer("b")}}
	for range 20 {
		check(s.Add(t.Context(), b))
		wantEqual(t, "adding it twice fails", s.Add(t.Context(), b) != nil, true)
		check(s.Restart(t.Context(), "b"))
		wantText(t, s.Call(t.Context(), "b__echo", text{Text: "x"}), "b says x")
		check(s.Remove("b"))
		wantNames(t, s, "a:echo", "a:fail", "a:nap")
	}
	wantEqual(t, "removing it twice fails", errors.Is(s.Remove("b"), session.ErrUnknownServer), true)
}
