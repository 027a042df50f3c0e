package session

import (
	"errors"
	"fmt"
	"slices"

	"github.com/patchbay/patchbay/client"
)

// A Policy says which tools may be called. A tool that it withholds is missing
// from listings and searches, and a call that names it is refused. The zero
// Policy permits everything. Where several apply, each must permit a call.
//
// Its lists hold patterns, in which * is any text, ? is any one character and \
// quotes the next. "server:tool" matches the two names apart. A pattern without
// a colon matches a tool's own name on any server, and in Deny and Approve its
// alias too.
type Policy struct {
	// Allow, unless it is nil, withholds every tool that it does not match.
	Allow []string
	// Deny withholds the tools that it matches, whatever Allow says.
	Deny []string

	// ReadOnly withholds mutating tools: see [Tool.Mutating].
	ReadOnly bool
	// Harmless declares tools that do not mutate.
	Harmless []string

	// Approve lists tools whose every call needs approval.
	Approve []string
	// ApproveMutating says the same of every mutating tool that AutoApprove
	// does not match.
	ApproveMutating bool
	AutoApprove     []string

	// AllowResources and DenyResources are to resources and their templates what
	// Allow and Deny are to tools. A pattern is "server:uri", or for any server a
	// URI that begins "scheme://", as in "file:///etc/*".
	AllowResources, DenyResources []string
	// AllowPrompts and DenyPrompts are the same for prompts, whose patterns are
	// written like those of tools.
	AllowPrompts, DenyPrompts []string

	// Pins, if set, withhold every tool that is not among them with the same
	// definition.
	Pins *Pins
}

// Validate reports the patterns that are malformed.
func (p Policy) Validate() error {
	var errs []error
	for _, pattern := range slices.Concat(p.Allow, p.Deny, p.Harmless, p.Approve, p.AutoApprove) {
		if err := checkPattern(pattern); err != nil {
			errs = append(errs, fmt.Errorf("policy pattern %q: %w", pattern, err))
		}
	}
	return errors.Join(errs...)
}

// compile returns a copy that its author cannot change, or nil if it has no
// rule. The pins are too large to copy for each Session.
func (p Policy) compile() *Policy {
	if p.Allow == nil && len(p.Deny)+len(p.Harmless)+len(p.Approve) == 0 && !p.ReadOnly && !p.ApproveMutating && p.Pins == nil {
		return nil
	}
	for _, list := range []*[]string{&p.Allow, &p.Deny, &p.Harmless, &p.Approve, &p.AutoApprove} {
		*list = slices.Clone(*list)
	}
	return &p
}

// A Rule names the part of a Policy that refused a call. Its text is stable.
type Rule string

// The rules that can refuse a call.
const (
	RuleAllow    Rule = "allow"
	RuleDeny     Rule = "deny"
	RuleReadOnly Rule = "read_only"
	RulePins     Rule = "pins"
	RuleApproval Rule = "approval"
)

// A PolicyError is a refusal by policy. It matches [client.ErrRefused].
type PolicyError struct {
	Tool string // qualified
	Rule Rule
	Err  error // why there was no approval, if not for a plain no
}

func (e *PolicyError) Error() string {
	why := string(e.Rule)
	switch e.Rule {
	case RuleAllow:
		why = "it is not on the allow list"
	case RuleDeny:
		why = "it is on the deny list"
	case RuleReadOnly:
		why = "the session is read-only, and the tool is not known to be harmless"
	case RulePins:
		why = "it is new or has changed since the tools were pinned"
	case RuleApproval:
		why = "the call was not approved"
	}
	if e.Err != nil {
		why += ": " + e.Err.Error()
	}
	return fmt.Sprintf("tool %q is refused by policy: %s", e.Tool, why)
}

// Is makes the error match [client.ErrRefused].
func (e *PolicyError) Is(target error) bool { return target == client.ErrRefused }

func (e *PolicyError) Unwrap() error { return e.Err }

// SetPolicy replaces [Options.Policy]. It holds for every call not yet sent.
func (s *Session) SetPolicy(p Policy) error {
	if err := p.Validate(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next := *s.table.Load()
	if next.closed {
		return errClosed
	}
	next.operator = p.compile()
	s.table.Store(&next)
	s.notify(Event{Kind: ToolsChanged})
	return nil
}

// Withheld says of each tool that policy hides why it does, sorted by name.
func (s *Session) Withheld() []*PolicyError {
	var all []*PolicyError
	s.table.Load().each(func(e *entry, v verdict) {
		if v.refusal != "" {
			all = append(all, &PolicyError{Tool: e.tool.QualifiedName, Rule: v.refusal})
		}
	})
	return all
}

// A verdict is what all the policies together say of one tool.
type verdict struct {
	refusal  Rule // empty if the tool may be called
	mutating bool
	approval bool
}

// judge is on the hot path. It allocates nothing and keeps nothing, so that a
// Session costs no memory per tool and a verdict cannot be stale.
func (t *table) judge(m *member, e *entry) verdict {
	a := e.tool.Annotations
	v := verdict{mutating: !m.trusted || a == nil || !isTrue(a.ReadOnlyHint)}
	if m.policy == nil && t.operator == nil && t.user == nil {
		return v
	}
	v.mutating = v.mutating && !m.policy.harmless(e) && !t.operator.harmless(e)
	m.policy.judge(e, v.mutating, &v)
	t.operator.judge(e, v.mutating, &v)
	// What a user calls harmless counts for that user's own rules alone.
	t.user.judge(e, v.mutating && !t.user.harmless(e), &v)
	return v
}

// pins reports whether any policy pins the tools of m.
func (t *table) pins(m *member) bool {
	pins := func(p *Policy) bool { return p != nil && p.Pins != nil }
	return pins(t.operator) || pins(t.user) || pins(m.policy)
}

func (p *Policy) harmless(e *entry) bool { return p != nil && matchTool(p.Harmless, &e.tool, false) }

func (p *Policy) judge(e *entry, mutating bool, v *verdict) {
	switch t := &e.tool; {
	case p == nil || v.refusal != "":
	case matchTool(p.Deny, t, true):
		v.refusal = RuleDeny
	case p.Allow != nil && !matchTool(p.Allow, t, false):
		v.refusal = RuleAllow
	case p.ReadOnly && mutating:
		v.refusal = RuleReadOnly
	case p.Pins != nil && !e.pinned(p.Pins):
		v.refusal = RulePins
	case matchTool(p.Approve, t, true), p.ApproveMutating && mutating && !matchTool(p.AutoApprove, t, false):
		v.approval = true
	}
}

func (v verdict) apply(e *entry) Tool {
	tool := e.tool
	tool.Mutating, tool.NeedsApproval = v.mutating, v.approval
	return tool
}

// admit returns a tool, or only its names and why it is withheld.
func (t *table) admit(m *member, e *entry) (Tool, error) {
	v := t.judge(m, e)
	if v.refusal != "" {
		names := Tool{Server: e.tool.Server, QualifiedName: e.tool.QualifiedName, Alias: e.tool.Alias}
		return names, &PolicyError{Tool: names.QualifiedName, Rule: v.refusal}
	}
	return v.apply(e), nil
}
