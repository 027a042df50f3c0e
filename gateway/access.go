package gateway

import (
	"slices"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/mcpcore/httpserver"
	"github.com/patchbay/patchbay/session"
)

// A User is a person, or a program that acts under a name of its own.
type User struct {
	// ID is never empty, and never passes to another user. Logins are stored under
	// it, and audit records name it.
	ID string
	// Groups and Scopes choose the user's [host.UserPolicy].
	Groups, Scopes []string
}

// The places of a user who has none among the rules.
const (
	unruled = -1 // there are no rules, or it is the operator
	refused = -2
)

// place returns the index of the rule that fits user.
func place(rules []host.UserPolicy, user User) int {
	if len(rules) == 0 || user.ID == "" {
		return unruled
	}
	for i, r := range rules {
		if isFor(r, user) && hasAll(user.Scopes, r.Scopes) {
			return i
		}
	}
	return refused
}

// isFor reports whether a rule is for a user's groups.
func isFor(rule host.UserPolicy, user User) bool {
	return len(rule.Groups) == 0 || slices.ContainsFunc(rule.Groups, func(group string) bool { return slices.Contains(user.Groups, group) })
}

// admit returns an error if no rule fits a user. It names the scopes that would make
// one fit, so that the client can ask for them. They are those of the last rule for
// the user's groups, since the narrowest rules come last.
func admit(rules []host.UserPolicy, user User) error {
	if place(rules, user) != refused {
		return nil
	}
	for _, r := range slices.Backward(rules) {
		if isFor(r, user) {
			return &httpserver.ScopeError{Scopes: r.Scopes}
		}
	}
	return httpserver.ErrScope
}

// policyAt returns the policy for a place among the rules.
func policyAt(rules []host.UserPolicy, place int) session.Policy {
	switch place {
	case unruled:
		return session.Policy{}
	case refused:
		return session.Policy{Allow: []string{}, AllowResources: []string{}, AllowPrompts: []string{}}
	}
	return rules[place].Policy
}

func hasAll(have, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(one string) bool { return !slices.Contains(have, one) })
}
