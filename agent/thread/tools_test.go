package thread_test

import (
	"context"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/elicitation"
)

func TestAFuncLearnsWhomItServes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		who := must(agent.Func("who_is", "", func(ctx context.Context, _ struct{}) (string, error) {
			key, _ := thread.KeyFrom(ctx)
			return key.User + " in " + key.ID, nil
		}))
		opts := thread.Options{Agent: agent.Options{Tools: []agent.Tool{who}}}
		a, b := w.replica(opts), w.replica(opts)
		asked := must(a.send(key, "/buy a/who_is {}"))
		equal(t, "the answer", must(b.Answer(w.ctx, key, answer(asked, elicitation.Accept), nil)).Text, "got a and ada in chat")
		_, ok := thread.KeyFrom(w.ctx)
		equal(t, "a key outside a turn", ok, false)
	})
}

func TestASubAgentHasEachUsersSession(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		clerk := must(agent.SubAgent("the_clerk", "", agent.Options{Provider: w}))
		opts := thread.Options{Agent: agent.Options{Tools: []agent.Tool{clerk}}, ForUser: func(_ context.Context, user string, opts *thread.UserOptions) error {
			if user == "guest" {
				opts.Session.Policy.Deny = []string{"lab:buy"}
			}
			return nil
		}}
		const message = `/the_clerk {"task":"\u002fbuy a"}`
		a, b := w.replica(opts), w.replica(opts)
		equal(t, "the guest is refused", strings.Contains(must(a.send(thread.Key{User: "guest"}, message)).Text, "deny list"), true)
		asked := must(a.send(key, message))
		equal(t, "who asks", asked.Suspension.Questions[0].Agent, "the_clerk")
		equal(t, "the answer", must(b.Answer(w.ctx, key, answer(asked, elicitation.Accept), nil)).Text, "got got a")
		equal(t, "the calls", w.calls(), "buy a")
	})
}

func TestNewRefusesOptionsThatWouldFailEachTurn(t *testing.T) {
	w := newWorld(t)
	h, twice := w.replica(thread.Options{}).host, must(agent.SubAgent("twice", "", agent.Options{Provider: w}))
	for _, opts := range []agent.Options{{Provider: w, Tools: []agent.Tool{twice, twice}}, {Provider: w, Limits: agent.Limits{Steps: -1}}, {}} {
		_, threadErr := thread.New(h, thread.Options{Agent: opts})
		if _, subErr := agent.SubAgent("sub", "", opts); threadErr == nil || subErr == nil {
			t.Errorf("%+v gave %v and %v", opts, threadErr, subErr)
		}
	}
}
