package session_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/sessiontest"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/session/search"
	"github.com/patchbay/patchbay/store"
)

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
			sessiontest.AddDefined(a.Server, mcp.Tool{Name: "read", Description: "a file", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: &yes}}, done)
			sessiontest.AddDefined(a.Server, mcp.Tool{Name: "write", Description: "a file"}, done)
			s := openWith(t, session.Options{Policy: c.host, UserPolicy: c.user}, session.Server{Name: "a", Endpoint: inProcess(a), Policy: c.server, Trusted: c.trusted})
			visible := strings.Fields(c.visible)
			wantNames(t, s, visible...)
			wantEqual(t, "withheld", len(s.Withheld()), 2-len(visible))
			wantEqual(t, "found by search", len(must(s.Search(t.Context(), "file", 5))), len(visible))
			wantRefusal(t, s.Call(t.Context(), "a:write", nil), c.rule)
			wantRefusal(t, s.Start(session.Approved(t.Context(), "a__write"), "a__write", nil).Wait(t.Context()), c.rule)
			wantEqual(t, "calls that reached the server", a.Got("tools/call"), 0)
		})
	}
}

func TestApproval(t *testing.T) {
	ctx := t.Context()
	a := session.Server{Name: "a", Endpoint: inProcess(newServer("a", "safe", "pay"))}
	policy := session.Policy{ApproveMutating: true, AutoApprove: []string{"safe", "pay"}, Approve: []string{"pay"}}
	s := openWith(t, session.Options{Policy: policy}, a)
	wantEqual(t, "pay needs approval", must(s.Tool("a:pay")).NeedsApproval, true)
	wantText(t, s.Call(ctx, "a:safe", nil), "done")
	wantRefusal(t, s.Call(ctx, "a:pay", nil), session.RuleApproval)

	approved := session.Approved(ctx, "a__pay")
	wantRefusal(t, s.Call(approved, "a:echo", text{Text: "another tool"}), session.RuleApproval)
	wantText(t, s.Call(approved, "a:pay", nil), "done")
	wantRefusal(t, s.Call(approved, "a:pay", nil), session.RuleApproval)

	s = openWith(t, session.Options{User: "u", Policy: policy, Approver: func(_ context.Context, call *session.Call) error {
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
	}}, a)
	wantText(t, s.Call(ctx, "a:echo", text{Text: "yes"}), "a says yes")
	wantRefusal(t, s.Call(ctx, "a:echo", text{Text: "no"}), session.RuleApproval)
	wantRefusal(t, s.Call(ctx, "a:echo", text{Text: "panic"}), session.RuleApproval)
	wantRefusal(t, s.Call(ctx, "a:echo", text{Text: "revoke"}), session.RuleDeny)
}

func TestApprovalIsOffTheClockAndEndsOnClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openWith(t, session.Options{
			Policy: session.Policy{ApproveMutating: true},
			Approver: func(ctx context.Context, _ *session.Call) error {
				select {
				case <-time.After(time.Minute):
				case <-ctx.Done():
				}
				return nil
			},
		}, session.Server{Name: "a", Endpoint: inProcess(newServer("a", "pay"))})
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
	s := openWith(t, session.Options{
		Interceptors: []session.Interceptor{outer, inner},
		Policy:       session.Policy{Deny: []string{"hidden"}, Approve: []string{"echo"}},
		Approver: func(_ context.Context, call *session.Call) error {
			trail = append(trail, call.Tool.Name+string(call.Arguments))
			return nil
		},
	}, session.Server{Name: "a", Endpoint: inProcess(a)})
	wantRefusal(t, s.Call(t.Context(), "a:hidden", nil), session.RuleDeny)
	wantText(t, s.Call(t.Context(), "a:echo", text{Text: "x"}), "a says edited")
	wantEqual(t, "trail", strings.Join(trail, " "), `outer inner echo{"text":"edited"} inner`)
	traced := strings.Count(a.Sent(), `"traceparent":"00-trace"`)
	wantEqual(t, "traced calls", traced, 2)
	if r := s.Call(t.Context(), "a:boom", nil); r.Outcome != client.ProtocolError || !r.MayHaveRun || !strings.Contains(r.Text(), "oops") {
		t.Fatalf("after a panic: %+v", r)
	}
}

func TestPinsHoldWhenALazyServerWakesChanged(t *testing.T) {
	a := newRig("a")
	def, memory := session.Server{Name: "a", Endpoint: inProcess(a), Supervision: session.Supervision{Lazy: true}}, store.NewMemory()
	first := openWith(t, session.Options{Store: memory}, def)
	lock, _ := first.Pin(nil)
	first.Close()
	sessiontest.AddDefined(a.Server, mcp.Tool{Name: "echo", Description: "changed"}, done)
	s := openWith(t, session.Options{Store: memory, Policy: session.Policy{Pins: lock}}, def)
	wantNames(t, s, "a:echo", "a:fail", "a:nap")
	wantRefusal(t, s.Call(t.Context(), "a:echo", nil), session.RulePins)
}

// everything is a ranker that finds all that it has ever been shown.
type everything struct{ hits []search.Hit }

func (e *everything) Search(context.Context, string, int) ([]search.Hit, error) { return e.hits, nil }

func TestSearchWithARanker(t *testing.T) {
	ranker, builds := &everything{}, 0
	s := openWith(t, session.Options{
		Ranker: func(_ context.Context, docs []search.Document) (search.Searcher, error) {
			builds++
			for _, doc := range docs {
				ranker.hits = append(ranker.hits, search.Hit{ID: doc.ID})
			}
			return ranker, nil
		},
	}, session.Server{Name: "a", Endpoint: inProcess(manyTools("a", 3))})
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
			s := openWith(t, session.Options{
				Approver: func(context.Context, *session.Call) error { asked++; return nil },
			}, session.Server{Name: "a", Endpoint: inProcess(r), Limits: client.Limits{InFlight: limit}})
			for range ahead {
				s.Start(t.Context(), "a:nap", nap{Millis: 1000})
			}
			synctest.Wait()
			denied, approved := s.Start(t.Context(), "a:fail", nil), s.Start(t.Context(), "a:echo", text{Text: "hi"})
			synctest.Wait()
			check(s.SetPolicy(session.Policy{Deny: []string{"fail"}, Approve: []string{"echo"}}))
			wantRefusal(t, denied.Wait(t.Context()), session.RuleDeny)
			wantText(t, approved.Wait(t.Context()), "a says hi")
			wantEqual(t, "approvals", asked, 1)
			wantEqual(t, "calls sent", r.Got(mcp.MethodCallTool), ahead+1)
		})
	}
}

func TestAnApproverThatTimesOutRefuses(t *testing.T) {
	s := openWith(t, session.Options{
		Policy:   session.Policy{ApproveMutating: true},
		Approver: func(context.Context, *session.Call) error { return context.DeadlineExceeded },
	}, session.Server{Name: "a", Endpoint: inProcess(newServer("a"))})
	wantRefusal(t, s.Call(t.Context(), "a:fail", nil), session.RuleApproval)
}

func TestAMisspeltRestrictionIsLogged(t *testing.T) {
	var log bytes.Buffer
	openWith(t, session.Options{
		Policy: session.Policy{Deny: []string{"a:fail", "a:fial", "a:new_*", "down:any"}, Approve: []string{"b:echo", "own"}},
		Logger: slog.New(slog.NewTextHandler(&log, nil)),
	}, session.Server{Name: "a", Endpoint: inProcess(newServer("a"))}, session.Server{Name: "down", Err: errors.New("no key")}).Close()
	wantEqual(t, "patterns", fmt.Sprint(regexp.MustCompile(`pattern=\S+`).FindAllString(log.String(), -1)), "[pattern=a:fial pattern=b:echo]")
}
