package gateway_test

import (
	"strings"
	"testing"

	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/gateway"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/session"
)

// thrifty keeps all but the group "finance" from paying.
var thrifty = []host.UserPolicy{{Groups: []string{"finance"}}, {Policy: session.Policy{Deny: []string{"up:pay"}}}}

func narrowed(config host.Options, policies ...host.UserPolicy) host.Options {
	config.UserPolicies = policies
	return config
}

func TestAModelsStringsAreConverted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.config(newEra), gateway.Options{Identify: byToken})
	pay := func(arguments any) string {
		return s.request("ada", "tools/call", args{}, args{"name": "up__pay", "arguments": arguments}).body
	}
	r.want(pay(args{"amount": "5", "to": "007"}), `paid {\"amount\":5,\"to\":\"007\"}`)
	r.want(pay(`{"amount":"6"}`), `paid {\"amount\":6}`)
	r.want(pay(args{"amount": "12px"}), "isError")
	r.want(pay("five"), "must be an object")
	r.want(pay([]int{5}), "must be an object")
}

func TestSearchMode(t *testing.T) {
	eachEra(t, func(r *rig, revision string) {
		s := r.serve(narrowed(r.guarded(newEra), thrifty...), gateway.Options{Tools: gateway.SearchTools, Identify: byToken, ApprovalForms: true})
		var shown journal
		ada, bob := s.connect("ada+finance", revision, approving(&shown)), s.connect("bob", revision, elicitation.Handler{})
		r.want(ada.tools(), "search_tools", "describe_tool", "call_tool")
		r.wantNot(ada.tools(), "up__")
		r.want(ada.call("search_tools", args{"query": "send money", "limit": "3"}), "ok up__pay: Sends money")
		r.want(ada.call("describe_tool", args{"name": "up__pay"}), "ok ", `"amount"`)
		r.want(ada.call("call_tool", args{"name": "up__pay", "arguments": `{"amount":"5","ask":true}`}), `ok paid {"amount":5`)
		r.want(shown.String(), "Run up:pay", `"amount": 5`)
		r.equal(ada.call("call_tool", args{"name": "up__echo", "arguments": args{"text": "hi"}}), "ok hi")
		r.want(ada.call("call_tool", args{"name": "up.echo", "arguments": "{}"}), "tool_error", `the exact name is "up__echo"`)
		r.want(ada.call("call_tool", args{"name": "up__widget", "arguments": "{}"}), "tool_error", "unknown")

		r.wantNot(bob.call("search_tools", args{"query": "send money"}), "up__pay")
		r.want(bob.call("describe_tool", args{"name": "up__pay"}), "tool_error", "policy")
		r.want(bob.call("call_tool", args{"name": "up__pay", "arguments": `{"amount":1}`}), "tool_error", "deny list")
		r.want(r.audit.String(), `"user":"bob","tool":"up:pay"`)
	})
}

func TestCodeMode(t *testing.T) {
	acrossEras(t, func(r *rig, revision, upstream string) {
		s := r.serve(narrowed(r.guarded(upstream), thrifty...), gateway.Options{Tools: gateway.CodeTools, Identify: byToken, ApprovalForms: true})
		var shown journal
		ada, bob := s.connect("ada+finance", revision, approving(&shown)), s.connect("bob", revision, elicitation.Handler{})
		r.want(ada.tools(), `"name":"run_code"`, "up__pay(")
		r.wantNot(bob.tools(), "up__pay", "up__widget")

		r.want(ada.call("run_code", args{"code": `
			await tools.up__pay({amount: 1});
			await tools.up__pay({amount: 1});
			const refusal = await tools.up__pay({amount: 13}).catch(e => e.message);
			return [refusal, ...await Promise.all([tools.up__ask({text: "a"}), tools.up__ask({text: "b"})])].join(" ")`}),
			"ok ", "not approved", "ada/a ada/b")
		r.equal(strings.Count(shown.String(), "Run up:pay"), 3)
		r.want(bob.call("run_code", args{"code": `await tools.up__pay({amount: 2})`}), "tool_error", "deny list")
		r.equal(r.up.paid.String(), `{"amount":1}{"amount":1}`)
		r.want(r.audit.String(), `"user":"bob","tool":"up:pay"`, `"user":"ada","tool":"up:ask"`)
	})
}

func TestCodeModeWithALargeCatalogueAndALogin(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	config := r.config(newEra)
	config.Servers, config.ToolBudget.Bytes = append(config.Servers, r.newBank().config().Servers...), 100
	ada := r.serve(config, gateway.Options{Tools: gateway.CodeTools}).as("ada", newEra)
	r.want(ada.tools(), "search_tools", "bank__login")
	r.wantNot(ada.tools(), "up__pay")
	r.want(ada.call("search_tools", args{"query": "send money"}), "up__pay(args")
	r.want(ada.call("run_code", args{"code": `await tools.bank__account({})`}), "tool_error", ada.link())
	r.want(ada.call("run_code", args{}), "tool_error", `"code"`)
}
