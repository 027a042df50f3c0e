package session_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// rewriting returns options under which every call needs approval, and an
// interceptor replaces its arguments. The Approver notes what it is shown.
func rewriting(args *string, shown *[]string) session.Options {
	return session.Options{
		Policy: session.Policy{ApproveMutating: true},
		Interceptors: []session.Interceptor{func(ctx context.Context, c *session.Call, next session.Invoker) client.Result {
			c.Arguments = json.RawMessage(*args)
			return next(ctx, c)
		}},
		Approver: func(_ context.Context, c *session.Call) error {
			*shown = append(*shown, string(c.Arguments))
			clear(c.Arguments) // which must not reach the server
			return nil
		},
	}
}

func TestAnApprovalHoldsOnlyForItsArguments(t *testing.T) {
	for sent, asked := range map[string]int{`{"text":"500"}`: 1, `{ "text": "\u0035" }`: 0} {
		var shown []string
		s := openWith(t, rewriting(&sent, &shown), session.Server{Name: "a", Endpoint: inProcess(newServer("a"))})
		r := s.Call(session.Approved(t.Context(), "a:echo"), "a:echo", text{Text: "5"})
		wantEqual(t, "outcome", r.Outcome, client.OK)
		wantEqual(t, "what the Approver saw", strings.Join(shown, ""), strings.Repeat(sent, asked))
	}
}

func TestNobodyIsAskedAboutInvalidArguments(t *testing.T) {
	var sent string
	var shown []string
	a := newRig("a")
	s := openWith(t, rewriting(&sent, &shown), session.Server{Name: "a", Endpoint: inProcess(a)})
	for _, sent = range []string{`{"text":5}`, `{"text":"5","text":"500"}`, `{"text"`, `[]`} {
		ctx := call.WithGate(t.Context(), func(_ context.Context, p call.Proposal) (bool, error) {
			t.Errorf("the gate saw %s", p.Arguments)
			return true, nil
		})
		r := s.Call(ctx, "a:echo", text{Text: "fine"})
		if _, invalid := errors.AsType[*mcp.ValidationError](r.Err); !invalid || r.Outcome != client.ToolError {
			t.Errorf("%s: %+v", sent, r)
		}
	}
	wantEqual(t, "approvals and calls", len(shown)+a.Got(mcp.MethodCallTool), 0)
}

func TestGate(t *testing.T) {
	sent := `{"text":"rewritten"}`
	for name, c := range map[string]struct {
		pin      string
		approved bool
		err      error
		text     string
		asked    int
	}{
		"approves":      {approved: true, text: "a says rewritten"},
		"passes on":     {text: "a says rewritten", asked: 1},
		"refuses":       {err: fmt.Errorf("%w: too much", client.ErrRefused), text: "too much"},
		"pins":          {pin: `{"text":"earlier"}`, approved: true, text: "a says earlier"},
		"pins nonsense": {pin: `{"text":5}`, approved: true, text: "invalid arguments"},
	} {
		var shown []string
		s := openWith(t, rewriting(&sent, &shown), session.Server{Name: "a", Endpoint: inProcess(newServer("a"))})
		ctx := call.WithGate(t.Context(), func(_ context.Context, p call.Proposal) (bool, error) {
			wantEqual(t, "proposal", fmt.Sprintln(p.Tool, string(p.Arguments), p.NeedsApproval), fmt.Sprintln("a:echo", sent, true))
			if c.pin != "" {
				p.Pin(json.RawMessage(c.pin))
			}
			return c.approved, c.err
		})
		if r := s.Call(ctx, "a__echo", nil); !strings.Contains(r.Text(), c.text) || len(shown) != c.asked {
			t.Errorf("a gate that %s: %q after %d approvals", name, r.Text(), len(shown))
		}
		wantText(t, s.Call(ctx, "a:echo", nil), "a says rewritten")
		wantEqual(t, "approvals once the gate is spent", len(shown), c.asked+1)
	}
}

func TestArgumentsAreCheckedAgainstTheLatestDefinition(t *testing.T) {
	inEachEra(t, func(t *testing.T, era string) {
		a := newRig("a")
		a.SetCapabilities(&mcp.ServerCapabilities{Tools: &mcp.ListCapability{}}) // it sends no notices
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(a), Protocol: era})
		for range 10 {
			wantEqual(t, "outcome", s.Call(t.Context(), "a:echo", nap{Millis: 1}).Outcome, client.ToolError)
		}
		wantEqual(t, "listings", a.Got(mcp.MethodListTools), 1)
		addTool(a.Server, "echo", func(context.Context, nap) (string, error) { return "changed", nil })
		time.Sleep(2 * time.Minute)
		wantText(t, s.Call(t.Context(), "a:echo", nap{Millis: 1}), "changed")
	})
}
