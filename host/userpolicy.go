package host

import (
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/session"
)

// A UserPolicy gives some of a gateway's users a policy. One without Groups and
// Scopes fits everybody.
type UserPolicy struct {
	// Groups, unless it is empty, lists groups of which the user must be in one.
	Groups []string
	// Scopes lists scopes of which the user must have all.
	Scopes []string
	// Policy applies on top of the Host's, and can only narrow it.
	Policy session.Policy
}

func validateUserPolicies(all []UserPolicy) error {
	var errs []error
	for i, p := range all {
		if err := p.Policy.Validate(); err != nil {
			errs = append(errs, fmt.Errorf("user policy %d: %w", i+1, err))
		}
	}
	return errors.Join(errs...)
}
