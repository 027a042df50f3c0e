package session

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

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
//
// All rules but Allow and Pins also hold for an agent's Go functions and sub-agents,
// which a pattern without a colon matches by name.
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
	for _, list := range p.lists() {
		for _, pattern := range *list {
			if err := checkPattern(pattern); err != nil {
				errs = append(errs, fmt.Errorf("policy pattern %q: %w", pattern, err))
			}
		}
	}
	return errors.Join(errs...)
}

func (p *Policy) lists() []*[]string {
	return []*[]string{
		&p.Allow, &p.Deny, &p.Harmless, &p.Approve, &p.AutoApprove,
		&p.AllowResources, &p.DenyResources, &p.AllowPrompts, &p.DenyPrompts,
	}
}

// compile returns a copy that its author cannot change, or nil if it has no
// rule. The pins are too large to copy for each Session.
func (p Policy) compile() *Policy {
	if reflect.ValueOf(p).IsZero() {
		return nil
	}
	for _, list := range p.lists() {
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

	RuleResources Rule = "resources" // AllowResources or DenyResources
	RulePrompts   Rule = "prompts"   // AllowPrompts or DenyPrompts
)

// A PolicyError is a refusal by policy. It matches [client.ErrRefused].
type PolicyError struct {
	Tool string // qualified; for a resource or a prompt, "server:uri" or "server:prompt"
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
	case RuleResources:
		return fmt.Sprintf("resource %q is refused by policy", e.Tool)
	case RulePrompts:
		return fmt.Sprintf("prompt %q is refused by policy", e.Tool)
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
	wait, _ := s.Change(Change{Policy: &p})
	return wait(context.Background()) // there is nothing to wait for
}

// warnOfIdlePatterns logs each restriction that names one tool exactly, if the Session
// has no such tool. It is most likely misspelt, and then restricts nothing. It is no
// error, since the tool may yet come.
func (s *Session) warnOfIdlePatterns(ctx context.Context) {
	t := s.table.Load()
	for _, p := range []*Policy{t.operator, t.user} {
		if p == nil {
			continue
		}
		for _, pattern := range slices.Concat(p.Deny, p.Approve) {
			if !strings.Contains(pattern, ":") || strings.ContainsAny(pattern, `*?\`) {
				continue
			}
			if m, tool := t.route(pattern); tool == nil && (m == nil || m.Catalog.Tools().Known) {
				s.opts.Logger.WarnContext(ctx, "a policy restricts a tool that this Session does not have", "pattern", pattern)
			}
		}
	}
}

// Withheld says of each tool that policy hides why it does, sorted by name.
func (s *Session) Withheld() []*PolicyError {
	var all []*PolicyError
	s.table.Load().each(func(v verdict) {
		if v.refusal != "" {
			all = append(all, &PolicyError{Tool: v.Tool.QualifiedName, Rule: v.refusal})
		}
	})
	return all
}
