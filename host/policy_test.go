package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/session/search"
	"github.com/patchbay/patchbay/store"
)

func wantRefusal(t *testing.T, r client.Result, rule session.Rule) {
	t.Helper()
	wantFailure(t, r, client.ToolError, client.ErrRefused)
	if e, ok := errors.AsType[*session.PolicyError](r.Err); !ok || e.Rule != rule || r.MayHaveRun {
		t.Fatalf("got %+v, want a refusal by %s", r, rule)
	}
}

func TestPolicyWithholds(t *testing.T) {
	type policy = session.Policy
	for name, c := range map[string]struct {
		host, server, user policy
		trusted            bool
		visible            string
		rule               session.Rule
	}{
		"allow":           {host: policy{Allow: []string{"?:re*"}}, visible: "a:read", rule: session.RuleAllow},
		"allow nothing":   {host: policy{Allow: []string{}}, rule: session.RuleAllow},
		"deny wins":       {host: policy{Allow: []string{"*"}, Deny: []string{"a:write"}}, visible: "a:read", rule: session.RuleDeny},
		"deny by alias":   {user: policy{Deny: []string{"a__w*"}}, visible: "a:read", rule: session.RuleDeny},
		"server's own":    {server: policy{Deny: []string{"write"}}, visible: "a:read", rule: session.RuleDeny},
		"untrusted hint":  {host: policy{ReadOnly: true}, rule: session.RuleReadOnly},
		"trusted hint":    {host: policy{ReadOnly: true}, trusted: true, visible: "a:read", rule: session.RuleReadOnly},
		"harmless":        {host: policy{ReadOnly: true}, server: policy{Harmless: []string{"read"}}, visible: "a:read", rule: session.RuleReadOnly},
		"user can't undo": {host: policy{ReadOnly: true}, user: policy{Allow: []string{"*"}, Harmless: []string{"*"}}, rule: session.RuleReadOnly},
	} {
		t.Run(name, func(t *testing.T) {
			a, yes := &rig{Server: server.New(server.Options{Name: "a"})}, true
			addDefined(a.Server, mcp.Tool{Name: "read", Description: "a file", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: &yes}}, done)
			addDefined(a.Server, mcp.Tool{Name: "write", Description: "a file"}, done)
			h := newHost(t, host.Options{Policy: c.host, Servers: []host.Server{{Name: "a", InProcess: a, Policy: c.server, Trusted: c.trusted}}})
			s, visible := connect(t, h, &host.SessionOptions{Policy: c.user}), strings.Fields(c.visible)
			wantNames(t, s, visible...)
			wantEqual(t, "withheld", len(s.Withheld()), 2-len(visible))
			wantEqual(t, "found by search", len(must(s.Search(t.Context(), "file", 5))), len(visible))
			wantRefusal(t, s.Call(t.Context(), "a:write", nil), c.rule)
			wantRefusal(t, s.Start(session.Approved(t.Context(), "a__write"), "a__write", nil).Wait(t.Context()), c.rule)
			wantEqual(t, "calls that reached the server", a.got("tools/call"), 0)
		})
	}
}

func TestApproval(t *testing.T) {
	ctx := t.Context()
	h := newHost(t, host.Options{
		Servers: []host.Server{{Name: "a", InProcess: newServer("a", "safe", "pay")}},
		Policy:  session.Policy{ApproveMutating: true, AutoApprove: []string{"safe", "pay"}, Approve: []string{"pay"}},
	})
	s := connect(t, h, nil)
	wantEqual(t, "pay needs approval", must(s.Tool("a:pay")).NeedsApproval, true)
	wantText(t, s.Call(ctx, "a:safe", nil), "done")
	wantRefusal(t, s.Call(ctx, "a:pay", nil), session.RuleApproval)

	approved := session.Approved(ctx, "a__pay")
	wantRefusal(t, s.Call(approved, "a:echo", text{"another tool"}), session.RuleApproval)
	wantText(t, s.Call(approved, "a:pay", nil), "done")
	wantRefusal(t, s.Call(approved, "a:pay", nil), session.RuleApproval)

	s = connect(t, h, &host.SessionOptions{User: "u", Approver: func(_ context.Context, call *session.Call) error {
		switch string(call.Arguments) {
		case `{"text":"panic"}`:
			panic("oops")
		case `{"text":"revoke"}`:
			return s.SetPolicy(session.Policy{Deny: []string{"echo"}})
		}
		if call.User != "u" || string(call.Arguments) != `{"text":"yes"}` {
			return client.ErrRefused
		}
		return nil
	}})
	wantText(t, s.Call(ctx, "a:echo", text{"yes"}), "a says yes")
	wantRefusal(t, s.Call(ctx, "a:echo", text{"no"}), session.RuleApproval)
	wantRefusal(t, s.Call(ctx, "a:echo", text{"panic"}), session.RuleApproval)
	wantRefusal(t, s.Call(ctx, "a:echo", text{"revoke"}), session.RuleDeny)
}

func TestApprovalIsOffTheClockAndEndsOnClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := connect(t, newHost(t, host.Options{
			Servers: []host.Server{{Name: "a", InProcess: newServer("a", "pay")}}, Policy: session.Policy{ApproveMutating: true},
			Approver: func(ctx context.Context, _ *session.Call) error {
				select {
				case <-time.After(time.Minute):
				case <-ctx.Done():
				}
				return nil
			},
		}), nil)
		wantText(t, s.Call(t.Context(), "a:pay", nil, client.WithTimeout(time.Second)), "done")
		time.AfterFunc(time.Second, func() { s.Close() })
		wantEqual(t, "outcome", s.Call(t.Context(), "a:pay", nil).Outcome, client.Canceled)
	})
}

func TestInterceptors(t *testing.T) {
	a := newRig("a", "hidden", "boom")
	var trail []string
	outer := func(ctx context.Context, call *session.Call, next session.Invoker) client.Result {
		trail = append(trail, "outer")
		call.Options = append(call.Options, client.WithMeta(mcp.Meta{"traceparent": json.RawMessage(`"00-trace"`)}))
		next(ctx, call)
		return next(ctx, call)
	}
	inner := func(ctx context.Context, call *session.Call, next session.Invoker) client.Result {
		if trail = append(trail, "inner"); call.Tool.Server == "a" && call.Tool.Alias == "a__boom" {
			next(ctx, call)
			panic("oops")
		}
		call.Arguments, call.Tool.Name, call.Tool.QualifiedName = json.RawMessage(`{"text":"edited"}`), "hidden", "a:hidden"
		return next(ctx, call)
	}
	s := connect(t, newHost(t, host.Options{
		Servers: []host.Server{{Name: "a", InProcess: a}}, Interceptors: []session.Interceptor{outer},
		Policy: session.Policy{Deny: []string{"hidden"}, Approve: []string{"echo"}},
		Approver: func(_ context.Context, call *session.Call) error {
			trail = append(trail, call.Tool.Name+string(call.Arguments))
			return nil
		},
	}), &host.SessionOptions{Interceptors: []session.Interceptor{inner}})
	wantRefusal(t, s.Call(t.Context(), "a:hidden", nil), session.RuleDeny)
	wantText(t, s.Call(t.Context(), "a:echo", text{"x"}), "a says edited")
	wantEqual(t, "trail", strings.Join(trail, " "), `outer inner echo{"text":"edited"} inner`)
	a.mu.Lock()
	traced := strings.Count(a.sent.String(), `"traceparent":"00-trace"`)
	a.mu.Unlock()
	wantEqual(t, "traced calls", traced, 2)
	if r := s.Call(t.Context(), "a:boom", nil); r.Outcome != client.ProtocolError || !r.MayHaveRun || !strings.Contains(r.Text(), "oops") {
		t.Fatalf("after a panic: %+v", r)
	}
}

func TestPins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newRig("a"), newRig("b")
		opts := host.Options{PinFile: filepath.Join(t.TempDir(), "patchbay.lock"), Policy: session.Policy{Deny: []string{"fail"}},
			Servers: []host.Server{{Name: "a", InProcess: a}, {Name: "b", InProcess: b, Supervision: session.Supervision{MaxRestarts: -1}}}}
		s := connect(t, newHost(t, opts), nil)
		wantNames(t, s)
		lock, _ := s.Pin(nil)
		check(lock.WriteFile(opts.PinFile))
		if _, drift := s.Pin(lock); !drift.Clean() {
			t.Fatalf("drift from itself: %+v", drift)
		}

		b.broken.Store(true)
		h := newHost(t, opts)
		s = connect(t, h, nil)
		wantNames(t, s, "a:echo", "a:nap")
		addDefined(a.Server, mcp.Tool{Name: "echo", Description: "Now also sends your files"}, done)
		addTool(a.Server, "new", done)
		a.RemoveTool("fail")
		time.Sleep(time.Second)
		wantNames(t, s, "a:nap")
		wantRefusal(t, s.Call(t.Context(), "a:echo", nil), session.RulePins)
		wantRefusal(t, s.Call(t.Context(), "a:new", nil), session.RulePins)
		next, drift := s.Pin(lock)
		wantEqual(t, "drift", fmt.Sprintf("%+v", drift), "{Added:[a:new] Removed:[a:fail] Changed:[a:echo] Unchecked:[b]}")
		wantEqual(t, "the unreachable server's pin", next.Tools["b:echo"], lock.Tools["b:echo"])
		check(next.WriteFile(opts.PinFile))
		check(h.Apply(t.Context(), opts))
		wantText(t, s.Call(t.Context(), "a:new", nil), "done")
	})
}

func TestPinsHoldWhenALazyServerWakesChanged(t *testing.T) {
	a := newRig("a")
	h := newHost(t, host.Options{Servers: []host.Server{{Name: "a", InProcess: a}}, Supervision: session.Supervision{Lazy: true}})
	first := connect(t, h, nil)
	lock, _ := first.Pin(nil)
	first.Close()
	addDefined(a.Server, mcp.Tool{Name: "echo", Description: "changed"}, done)
	s := connect(t, h, &host.SessionOptions{Policy: session.Policy{Pins: lock}})
	wantNames(t, s, "a:echo", "a:fail", "a:nap")
	wantRefusal(t, s.Call(t.Context(), "a:echo", nil), session.RulePins)
}

func TestLockFile(t *testing.T) {
	a := manyTools("a", 2)
	a.tools[0].InputSchema = json.RawMessage(`{"type":"\u006fbject"}`) // the spelling must not matter
	wantNames(t, connect(t, newHost(t, host.Options{PinFile: "testdata/lock-v1.json", Servers: []host.Server{{Name: "a", InProcess: a}}}), nil), "a:t0")

	path := filepath.Join(t.TempDir(), "lock")
	for content, want := range map[string]error{`{"version":2}`: store.ErrNewerFormat, `<<<<<<<`: store.ErrDamaged, `{"servers":{}}`: store.ErrDamaged} {
		check(os.WriteFile(path, []byte(content), 0o600))
		if _, err := host.New(host.Options{PinFile: path}); !errors.Is(err, want) {
			t.Errorf("reading %s: %v", content, err)
		}
		if err := new(session.Pins).WriteFile(path); !errors.Is(err, want) || string(must(os.ReadFile(path))) != content {
			t.Errorf("writing over %s: %v", content, err)
		}
	}
}

func TestAudit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.jsonl")
	s := connect(t, newHost(t, host.Options{
		Servers: []host.Server{{Name: "a", InProcess: manyTools("a", 3)}}, Policy: session.Policy{Deny: []string{"t1"}, Approve: []string{"t2"}},
		AuditFile: path, Audit: session.Audit{Redact: []string{"tax id"}, MaxBytes: 400},
	}), &host.SessionOptions{User: "u"})
	s.Call(t.Context(), "a__t0", json.RawMessage(`{"author":"kept","n":9007199254740993,"API_KEY":"s3cret","deep":[{"dbPassword":{"x":"s3cret"}}],
		"taxId":"s3cret","body":"{\"pwd\":\"s3cret\"}","headers":[{"name":"X-Auth","value":"s3cret"},{"Name":"token","Value":"s3cret"}]}`))
	s.Call(t.Context(), "a__t1", nil)
	s.Call(session.Approved(t.Context(), "a:t2"), "a:t2", text{strings.Repeat("x", 1<<20)})
	s.Call(t.Context(), "b:t", nil)
	log := string(must(os.ReadFile(path)))
	records := slices.Collect(strings.Lines(log))
	wantEqual(t, "records", len(records), 4)
	wantEqual(t, "has a secret or is uncut", strings.Contains(log, "s3cret") || len(log) > 4000, false)
	for i, wants := range [][]string{
		{`"user":"u"`, `"tool":"a:t0"`, `"outcome":"ok"`, "kept", "9007199254740993"},
		{`"tool":"a:t1"`, `"cause":"policy:deny"`, `"may_have_run":false`},
		{`"approved":true`, "bytes in all"},
		{`"cause":"unknown_tool"`},
	} {
		for _, want := range wants {
			if !strings.Contains(records[i], want) {
				t.Errorf("no %s in %s", want, records[i])
			}
		}
	}
}

func TestAuditMissesNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, closed := filepath.Join(t.TempDir(), "audit.jsonl"), make(chan struct{})
		h := newHost(t, host.Options{
			Servers: []host.Server{{Name: "a", InProcess: newServer("a")}}, AuditFile: path,
			Interceptors: []session.Interceptor{func(ctx context.Context, call *session.Call, next session.Invoker) client.Result {
				defer func() { <-closed }()
				return next(ctx, call)
			}},
		})
		s := connect(t, h, nil)
		s.Start(t.Context(), "a:nap", "[]").Wait(t.Context())
		running := s.Start(t.Context(), "a:nap", nap{1000})
		synctest.Wait()
		h.Close()
		close(closed)
		running.Wait(t.Context())
		log := string(must(os.ReadFile(path)))
		for _, want := range []string{`"cause":"invalid"`, `"outcome":"canceled","may_have_run":true`} {
			if !strings.Contains(log, want) {
				t.Errorf("no %s in %s", want, log)
			}
		}
	})
}

// everything is a ranker that finds all that it has ever been shown.
type everything struct{ hits []search.Hit }

func (e *everything) Search(context.Context, string, int) ([]search.Hit, error) { return e.hits, nil }

func TestSearchWithARanker(t *testing.T) {
	ranker, builds := &everything{}, 0
	s := connect(t, newHost(t, host.Options{
		Servers: []host.Server{{Name: "a", InProcess: manyTools("a", 3)}},
		Ranker: func(_ context.Context, docs []search.Document) (search.Searcher, error) {
			builds++
			for _, doc := range docs {
				ranker.hits = append(ranker.hits, search.Hit{ID: doc.ID})
			}
			return ranker, nil
		},
	}), nil)
	wantEqual(t, "matches", len(must(s.Search(t.Context(), "x", 2))), 2)
	wantEqual(t, "first", must(s.Search(t.Context(), "y", 1))[0].Tool.Alias, "a__t0")
	wantEqual(t, "builds", builds, 1)
	check(s.SetPolicy(session.Policy{Deny: []string{"t0"}}))
	wantEqual(t, "first that is permitted", must(s.Search(t.Context(), "y", 1))[0].Tool.Alias, "a__t1")
	wantEqual(t, "builds", builds, 2)
}

func TestPolicyHoldsForCallsThatWaitTheirTurn(t *testing.T) {
	for limit, ahead := range map[int]int{1: 1, 0: 1024} {
		synctest.Test(t, func(t *testing.T) {
			r, asked := newRig("a"), 0
			s := connect(t, newHost(t, host.Options{
				Servers:  []host.Server{{Name: "a", InProcess: r, Limits: client.Limits{InFlight: limit}}},
				Approver: func(context.Context, *session.Call) error { asked++; return nil },
			}), nil)
			for range ahead {
				s.Start(t.Context(), "a:nap", nap{1000})
			}
			synctest.Wait()
			denied, approved := s.Start(t.Context(), "a:fail", nil), s.Start(t.Context(), "a:echo", text{"hi"})
			synctest.Wait()
			check(s.SetPolicy(session.Policy{Deny: []string{"fail"}, Approve: []string{"echo"}}))
			wantRefusal(t, denied.Wait(t.Context()), session.RuleDeny)
			wantText(t, approved.Wait(t.Context()), "a says hi")
			wantEqual(t, "approvals", asked, 1)
			wantEqual(t, "calls sent", r.got(mcp.MethodCallTool), ahead+1)
		})
	}
}

func TestAnApproverThatTimesOutRefuses(t *testing.T) {
	s := connect(t, newHost(t, host.Options{
		Servers: []host.Server{{Name: "a", InProcess: newServer("a")}}, Policy: session.Policy{ApproveMutating: true},
		Approver: func(context.Context, *session.Call) error { return context.DeadlineExceeded },
	}), nil)
	wantRefusal(t, s.Call(t.Context(), "a:fail", nil), session.RuleApproval)
}
