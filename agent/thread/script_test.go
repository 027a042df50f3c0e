package thread_test

import (
	"context"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/codemode"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
)

func TestALoginInsideAScriptMakesTheTurnWait(t *testing.T) {
	var revoked atomic.Value
	w, lab := newWorld(t), protected(t, &revoked)
	revoke := must(agent.Func("revoke", "", func(context.Context, struct{}) (string, error) {
		revoked.Store("first")
		return "revoked", nil
	}))
	model := mcptest.NewModel(
		mcptest.CallTool("run_code", `{"code":"return [await tools.lab__whoami(), await tools.revoke(), await tools.lab__whoami()].join()"}`),
		mcptest.Reply{Func: func(_ context.Context, req *llm.Request) mcptest.Reply {
			return mcptest.Say(req.Messages[len(req.Messages)-1].Parts[0].ToolResult.Text())
		}})
	opts := thread.Options{ForUser: func(_ context.Context, _ string, opts *thread.UserOptions) error {
		opts.Agent.Provider, opts.Agent.Tools = model, []agent.Tool{must(codemode.New(codemode.Options{})), revoke}
		return nil
	}}
	a, b := w.replica(opts, lab), w.replica(opts, lab)
	logIn := func(on *replica, asked *agent.Result, code string) *agent.Result {
		q := asked.Suspension.Questions[0]
		state := must(url.Parse(q.Link.URL)).Query().Get("state")
		check(on.host.FinishLogin(w.ctx, key.User, q.Login, url.Values{"code": {code}, "state": {state}}))
		return must(on.Answer(w.ctx, key, answer(asked, elicitation.Accept), nil))
	}

	asked := logIn(a, must(a.send(key, "go")), "first")
	equal(t, "the call that waits", asked.Suspension.Questions[0].Call.Name, "lab:whoami")
	equal(t, "the script's result", logIn(b, asked, "second").Text, "first,revoked,second")
}
