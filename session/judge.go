package session

import (
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/internal/upstream"
)

// A verdict is what all the policies together say of one tool.
type verdict struct {
	call.Target
	refusal Rule // empty if the tool may be called
}

// judge is on the hot path. It allocates nothing and keeps nothing, so that a
// Session costs no memory per tool and a verdict cannot be stale.
func (t *table) judge(m *member, tool *upstream.Tool) verdict {
	a := tool.Annotations
	readOnly := m.Trusted && a != nil && a.ReadOnlyHint != nil && *a.ReadOnlyHint
	v := verdict{Target: call.Target{Member: m.Member, Tool: tool, Mutating: !readOnly}}
	if m.policy == nil && t.operator == nil && t.user == nil {
		return v
	}
	v.Mutating = v.Mutating && !m.policy.harmless(tool) && !t.operator.harmless(tool)
	m.policy.judge(&v, v.Mutating)
	t.operator.judge(&v, v.Mutating)
	// What a user calls harmless counts for that user's own rules alone.
	t.user.judge(&v, v.Mutating && !t.user.harmless(tool))
	return v
}

func (p *Policy) harmless(t *upstream.Tool) bool {
	return p != nil && match(p.Harmless, t.Server, t.Name, "")
}

func (p *Policy) judge(v *verdict, mutating bool) {
	if p == nil {
		return
	}
	v.Pinned = v.Pinned || p.Pins != nil
	switch t := v.Tool; {
	case v.refusal != "":
	case match(p.Deny, t.Server, t.Name, t.Alias):
		v.refusal = RuleDeny
	case p.Allow != nil && !match(p.Allow, t.Server, t.Name, ""):
		v.refusal = RuleAllow
	case p.ReadOnly && mutating:
		v.refusal = RuleReadOnly
	case p.Pins != nil && !p.Pins.hold(t):
		v.refusal = RulePins
	case match(p.Approve, t.Server, t.Name, t.Alias), p.ApproveMutating && mutating && !match(p.AutoApprove, t.Server, t.Name, ""):
		v.NeedsApproval = true
	}
}

// A ruleFor returns the rule by which one policy refuses a server's resource or
// prompt, or "".
type ruleFor func(p *Policy, server, name string) Rule

// refusal returns the rule by which any of the policies refuses a resource or a
// prompt, or "".
func (t *table) refusal(m *member, rule ruleFor, name string) (refusal Rule) {
	for _, p := range []*Policy{m.policy, t.operator, t.user} {
		if p != nil && refusal == "" {
			refusal = rule(p, m.Name(), name)
		}
	}
	return refusal
}

func (p *Policy) promptRule(server, name string) Rule {
	if match(p.DenyPrompts, server, name, Alias(server, name)) || p.AllowPrompts != nil && !match(p.AllowPrompts, server, name, "") {
		return RulePrompts
	}
	return ""
}
