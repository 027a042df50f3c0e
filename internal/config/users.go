package config

import "github.com/patchbay/patchbay/session"

// A UserPolicy has the fields of host.UserPolicy in their order, and is converted to it.
type UserPolicy struct {
	Groups []string
	Scopes []string
	Policy session.Policy
}

func (v value) userPolicies() []UserPolicy {
	// An empty list would fit everybody, which is the opposite of what it says.
	some := func(list value) []string {
		names := list.texts()
		if len(names) == 0 {
			list.malformed("a list of at least one name")
		}
		return names
	}
	return listOf(v, func(rule value) (p UserPolicy) {
		table{
			"groups": assign(&p.Groups, some),
			"scopes": assign(&p.Scopes, some),
			"policy": policyKeys(&p.Policy).section,
		}.section(rule)
		return p
	})
}
