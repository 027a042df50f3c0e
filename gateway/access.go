package gateway

import (
	"errors"
	"fmt"
	"slices"

	"github.com/patchbay/patchbay/internal/config"
	"github.com/patchbay/patchbay/session"
)

// A User is a person, or a program that acts under a name of its own.
type User struct {
	// ID is never empty, and never passes to another user. Logins are stored under
	// it, and audit records name it.
	ID string
	// Groups and Scopes choose the user's [Rule].
	Groups, Scopes []string
}

// Access says who gets in, and what they may do.
type Access struct {
	// Tokens are bearer tokens for HTTP clients that act as the operator: they share
	// one Session, under the Host's credentials and policy.
	Tokens []string
	// Rules narrow the Host's policy for each [User]. The first that fits applies.
	// If there are rules and none fits, the user is refused with 403.
	Rules []Rule
}

// A Rule gives some users a policy. One without Groups and Scopes fits everybody.
type Rule struct {
	// Groups, unless it is empty, has a group that the user must be in: any one.
	Groups []string
	// Scopes are those that the user must have: all of them.
	Scopes []string
	// Policy applies on top of the Host's, and can only narrow it.
	Policy session.Policy
}

// LoadRules reads the "userPolicies" of a config file, which [host.LoadConfig]
// checks but does not return.
func LoadRules(path string) ([]Rule, error) {
	file, err := config.Load(path, config.Options{})
	var rules []Rule
	for _, r := range file.UserPolicies {
		rules = append(rules, Rule(r))
	}
	return rules, err
}

func (a Access) validate(opts *Options) error {
	var errs []error
	if slices.Contains(a.Tokens, "") {
		errs = append(errs, errors.New("a bearer token is empty"))
	}
	if len(a.Rules) > 0 && !opts.hasUsers() {
		errs = append(errs, errors.New("policies for users need a way to tell who a client is, such as OIDC"))
	}
	for i, r := range a.Rules {
		if err := r.Policy.Validate(); err != nil {
			errs = append(errs, fmt.Errorf("rule %d: %w", i+1, err))
		}
	}
	return errors.Join(errs...)
}

// The places of a user who has none among the rules.
const (
	unruled = -1 // there are no rules, or it is the operator
	refused = -2
)

// place returns the index of the rule that fits user.
func place(rules []Rule, user User) int {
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
func policyAt(rules []Rule, place int) session.Policy {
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
