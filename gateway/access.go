package gateway

import (
	"slices"

	"github.com/patchbay/patchbay/host"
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
		inGroup := slices.ContainsFunc(r.Groups, func(group string) bool { return slices.Contains(user.Groups, group) })
		if (inGroup || len(r.Groups) == 0) && hasAll(user.Scopes, r.Scopes) {
			return i
		}
	}
	return refused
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
