package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/gateway"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/session"
)

func (r *rig) guarded(revision string) host.Options {
	config := r.config(revision)
	config.Policy = session.Policy{Approve: []string{"up:pay"}}
	return config
}

// approving approves all but an amount of 13, and notes what it was shown.
func approving(shown *journal) elicitation.Handler {
	return elicitation.Handler{Form: func(ctx context.Context, f *elicitation.Form) (elicitation.Answer, error) {
		if !strings.HasPrefix(f.Message, "Run ") {
			return answering("ada").Form(ctx, f)
		}
		_, err := shown.Write([]byte(f.Message + "|"))
		return elicitation.Answer{Action: elicitation.Accept, Values: args{"approve": !strings.Contains(f.Message, ": 13")}}, err
	}}
}

func TestApprovalIsAForm(t *testing.T) {
	acrossEras(t, func(r *rig, revision, upstream string) {
		s := r.serve(r.guarded(upstream), gateway.Options{ApprovalForms: true})
		var shown journal
		ada := s.connect(r.idp.Token("ada", nil), revision, approving(&shown))
		// The amount is mended before it is shown, and the upstream asks a question of its own afterwards.
		r.want(ada.call("up__pay", json.RawMessage("{\"amount\":\"9007199254740993\",\"to\":\"<b>\u202ebob\",\"ask\":true}")), "ok paid", `"amount":9007199254740993`)
		r.want(ada.call("up__pay", args{"amount": 13}), "tool_error", "not approved")
		r.want(ada.call("up__pay", args{"amount": "much"}), "tool_error", "invalid")
		r.equal(ada.call("up__echo", args{"text": "free"}), "ok free")
		r.equal(shown.String(), "Run up:pay with these arguments?\n\n"+`{"amount": 9007199254740993, "to": "<b>\u202ebob", "ask": true}|`+
			"Run up:pay with these arguments?\n\n"+`{"amount": 13}|`)
		r.want(s.as("bob", revision).call("up__pay", args{"amount": 1}), "tool_error", "cannot show a form")
		r.equal(strings.Count(r.up.paid.String(), "amount"), 1)
		r.want(r.audit.String(), `"approved":true`, `"cause":"policy:approval"`)
	})
}

func TestWhatRunsIsWhatWasShownLast(t *testing.T) {
	eachEra(t, func(r *rig, revision string) {
		config := r.guarded(newEra)
		var stamp atomic.Int64
		config.Interceptors = []session.Interceptor{func(ctx context.Context, call *session.Call, next session.Invoker) client.Result {
			call.Arguments = fmt.Appendf(nil, `{"amount": %d}`, 500+stamp.Add(1))
			return next(ctx, call)
		}}
		var shown journal
		ada := r.serve(config, gateway.Options{ApprovalForms: true}).connect(r.idp.Token("ada", nil), revision, approving(&shown))
		r.want(ada.call("up__pay", args{"amount": 5}), "ok paid")
		r.equal(strings.HasSuffix(strings.ReplaceAll(shown.String(), " ", ""), strings.ReplaceAll(r.up.paid.String(), " ", "")+"|"), true)
	})
}

func TestApprovalIsRefusedByDefault(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var shown journal
	ada := r.serve(r.guarded(newEra), gateway.Options{}).connect(r.idp.Token("ada", nil), newEra, approving(&shown))
	r.want(ada.call("up__pay", args{"amount": 1}), "tool_error", "not approved")
	r.equal(shown.String()+r.up.paid.String(), "")
}

func TestAnApprovalHoldsOnlyForWhatWasShown(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	opts := gateway.Options{ApprovalForms: true, Identify: byToken, StateKey: []byte(strings.Repeat("k", 32))}
	s, replica := r.serve(r.guarded(newEra), opts), r.serve(r.guarded(newEra), opts)
	asked := r.result(s.request("ada", "tools/call", withForms, args{"name": "up__pay", "arguments": args{"amount": 5}}))
	pay := func(user string, amount int, state any, content args) string {
		return replica.request(user, "tools/call", withForms, args{
			"name": "up__pay", "arguments": args{"amount": amount}, "requestState": state, "inputResponses": asked.answers(content),
		}).body
	}
	yes := args{"approve": true}
	r.want(pay("ada", 500, asked.RequestState, yes), "requestState cannot be used")
	r.want(pay("bob", 5, asked.RequestState, yes), "requestState cannot be used")
	r.want(pay("ada", 500, nil, yes), "input_required")
	r.want(pay("ada", 5, asked.RequestState, args{}), "not approved")
	r.want(s.request("ada", "tools/call", withForms, args{"name": "up__pay", "arguments": json.RawMessage(`{"amount":5,"amount":500}`)}).body, "isError")
	r.equal(r.up.paid.String(), "")
	r.want(pay("ada", 5, asked.RequestState, yes), "paid")

	for size, want := range map[int]string{256<<10 - 100: "input_required", 8 << 20: "over the limit"} {
		r.want(s.request("ada", "tools/call", withForms, args{"name": "up__pay", "arguments": args{"amount": 1, "to": strings.Repeat("x", size)}}).body, want)
	}
}
