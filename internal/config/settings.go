package config

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/session"
)

// hostKeys are the keys of our own at the top of a file.
func hostKeys(opts *File) table {
	policy := policyKeys(&opts.Policy)
	policy["pins"] = func(v value) {
		if opts.PinFile = v.ownPath(); opts.PinFile == "" {
			v.malformed("the name of a lock file")
		}
	}
	return table{
		"policy":      policy.section,
		"limits":      limitKeys(&opts.Limits).section,
		"supervision": supervisionKeys(&opts.Supervision).section,
		"roots":       assign(&opts.Roots, value.roots),
		"storeDir":    assign(&opts.StoreDir, value.ownPath),
		"toolBudget": table{
			"count": assign(&opts.ToolBudget.Count, value.count),
			"bytes": assign(&opts.ToolBudget.Bytes, value.size),
		}.section,
		"audit": table{
			"file":     assign(&opts.AuditFile, value.ownPath),
			"redact":   assign(&opts.Audit.Redact, value.texts),
			"strict":   assign(&opts.Audit.Strict, value.boolean),
			"maxBytes": assign(&opts.Audit.MaxBytes, value.size),
		}.section,
		"egressGuard":  assign(&opts.Guard, value.guard),
		"userPolicies": assign(&opts.UserPolicies, value.userPolicies),
	}
}

func policyKeys(p *session.Policy) table {
	return table{
		"allow":           assign(&p.Allow, value.patterns),
		"deny":            assign(&p.Deny, value.patterns),
		"readOnly":        assign(&p.ReadOnly, value.boolean),
		"harmless":        assign(&p.Harmless, value.patterns),
		"approve":         assign(&p.Approve, value.patterns),
		"approveMutating": assign(&p.ApproveMutating, value.boolean),
		"autoApprove":     assign(&p.AutoApprove, value.patterns),
		"allowResources":  assign(&p.AllowResources, value.resourcePatterns),
		"denyResources":   assign(&p.DenyResources, value.resourcePatterns),
		"allowPrompts":    assign(&p.AllowPrompts, value.patterns),
		"denyPrompts":     assign(&p.DenyPrompts, value.patterns),
	}
}

// restrictingKeys are those of a policy that must not be ignored outside one.
// Other hosts have an "autoApprove" of their own.
func restrictingKeys() []string {
	return []string{"allow", "deny", "readOnly", "approve", "approveMutating", "pins", "allowResources", "denyResources", "allowPrompts", "denyPrompts"}
}

func (v value) patterns() []string {
	return v.patternsOf(func(list []string) session.Policy { return session.Policy{Deny: list} })
}

func (v value) resourcePatterns() []string {
	return v.patternsOf(func(list []string) session.Policy { return session.Policy{DenyResources: list} })
}

// patternsOf checks each pattern in the place that policy gives it.
func (v value) patternsOf(policy func([]string) session.Policy) []string {
	return listOf(v, func(e value) string {
		pattern := e.name()
		if err := policy([]string{pattern}).Validate(); err != nil {
			e.malformed("a pattern: " + err.Error())
		}
		return pattern
	})
}

func limitKeys(l *client.Limits) table {
	return table{
		"messageBytes": assign(&l.MessageBytes, value.size),
		"cacheBytes":   assign(&l.CacheBytes, value.size),
		"depth":        assign(&l.Depth, value.count),
		"inFlight":     assign(&l.InFlight, value.count),
		"pages":        assign(&l.Pages, value.count),
		"rounds":       assign(&l.Rounds, value.count),
		"start":        assign(&l.Start, value.duration),
		"probe":        assign(&l.Probe, value.duration),
		"idle":         assign(&l.Idle, value.duration),
		"call":         assign(&l.Call, value.duration),
		"person":       assign(&l.Person, value.duration),
	}
}

func supervisionKeys(s *session.Supervision) table {
	return table{
		"lazy":       assign(&s.Lazy, value.boolean),
		"idleStop":   assign(&s.IdleStop, value.duration),
		"backoff":    assign(&s.Backoff, value.duration),
		"maxBackoff": assign(&s.MaxBackoff, value.duration),
		"stable":     assign(&s.Stable, value.duration),
		// In Go zero is the default and a negative value is never; a file can say what it means.
		"maxRestarts": func(v value) { s.MaxRestarts = cmp.Or(v.count(), -1) },
		"cooldown":    assign(&s.Cooldown, value.durationOrNever),
		"hang":        assign(&s.Hang, value.durationOrNever),
	}
}

func (v value) durationOrNever() time.Duration {
	if v.scalar() == "never" {
		return -1
	}
	return v.duration()
}

func (v value) roots() []string {
	paths := listOf(v, func(root value) string {
		if uri := root.member("uri"); uri.kind() == '"' {
			path, err := roots.Path(uri.text())
			if err != nil {
				uri.failServer("%w", err)
			}
			return path
		}
		return root.ownPath()
	})
	if _, err := roots.New(paths...); err != nil {
		v.failServer("%w", err)
		return nil
	}
	return paths
}

func (v value) guard() *client.Guard {
	guard := &client.Guard{}
	if v.kind() != '{' {
		if !v.boolean() {
			return nil
		}
		return guard
	}
	table{"allow": func(list value) {
		guard.Allow = listOf(list, func(e value) netip.Prefix {
			network, err := netip.ParsePrefix(e.scalar())
			if err != nil {
				e.malformed(`a network such as "10.1.0.0/16"`)
			}
			return network
		})
	}}.section(v)
	return guard
}
