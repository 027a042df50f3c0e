package host

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/session"
)

// hostKeys are the keys of our own at the top of a file.
func hostKeys(opts *Options) configKeys {
	policy := policyKeys(&opts.Policy)
	policy["pins"] = func(v configValue) {
		if opts.PinFile = v.ownPath(); opts.PinFile == "" {
			v.malformed("the name of a lock file")
		}
	}
	return configKeys{
		"policy":      policy.section,
		"limits":      limitKeys(&opts.Limits).section,
		"supervision": supervisionKeys(&opts.Supervision).section,
		"roots":       assign(&opts.Roots, configValue.roots),
		"storeDir":    assign(&opts.StoreDir, configValue.ownPath),
		"toolBudget": configKeys{
			"count": assign(&opts.ToolBudget.Count, configValue.count),
			"bytes": assign(&opts.ToolBudget.Bytes, configValue.size),
		}.section,
		"audit": configKeys{
			"file":     assign(&opts.AuditFile, configValue.ownPath),
			"redact":   assign(&opts.Audit.Redact, configValue.texts),
			"maxBytes": assign(&opts.Audit.MaxBytes, configValue.size),
		}.section,
		"egressGuard": assign(&opts.Guard, configValue.guard),
	}
}

func policyKeys(p *session.Policy) configKeys {
	return configKeys{
		"allow":           assign(&p.Allow, configValue.patterns),
		"deny":            assign(&p.Deny, configValue.patterns),
		"readOnly":        assign(&p.ReadOnly, configValue.boolean),
		"harmless":        assign(&p.Harmless, configValue.patterns),
		"approve":         assign(&p.Approve, configValue.patterns),
		"approveMutating": assign(&p.ApproveMutating, configValue.boolean),
		"autoApprove":     assign(&p.AutoApprove, configValue.patterns),
	}
}

// restrictingKeys are those of a policy that must not be ignored outside one.
// Other hosts have an "autoApprove" of their own.
func restrictingKeys() []string {
	return []string{"allow", "deny", "readOnly", "approve", "approveMutating", "pins"}
}

func (v configValue) patterns() []string {
	return listOf(v, func(e configValue) string {
		pattern := e.name()
		if err := (session.Policy{Deny: []string{pattern}}).Validate(); err != nil {
			e.malformed("a pattern: " + err.Error())
		}
		return pattern
	})
}

func limitKeys(l *client.Limits) configKeys {
	return configKeys{
		"messageBytes": assign(&l.MessageBytes, configValue.size),
		"cacheBytes":   assign(&l.CacheBytes, configValue.size),
		"depth":        assign(&l.Depth, configValue.count),
		"inFlight":     assign(&l.InFlight, configValue.count),
		"pages":        assign(&l.Pages, configValue.count),
		"rounds":       assign(&l.Rounds, configValue.count),
		"start":        assign(&l.Start, configValue.duration),
		"probe":        assign(&l.Probe, configValue.duration),
		"idle":         assign(&l.Idle, configValue.duration),
		"call":         assign(&l.Call, configValue.duration),
		"person":       assign(&l.Person, configValue.duration),
	}
}

func supervisionKeys(s *session.Supervision) configKeys {
	return configKeys{
		"lazy":       assign(&s.Lazy, configValue.boolean),
		"idleStop":   assign(&s.IdleStop, configValue.duration),
		"backoff":    assign(&s.Backoff, configValue.duration),
		"maxBackoff": assign(&s.MaxBackoff, configValue.duration),
		"stable":     assign(&s.Stable, configValue.duration),
		// In Go zero is the default and a negative value is never; a file can say what it means.
		"maxRestarts": func(v configValue) { s.MaxRestarts = cmp.Or(v.count(), -1) },
		"cooldown":    assign(&s.Cooldown, configValue.durationOrNever),
		"hang":        assign(&s.Hang, configValue.durationOrNever),
	}
}

func (v configValue) durationOrNever() time.Duration {
	if v.scalar() == "never" {
		return -1
	}
	return v.duration()
}

func (v configValue) roots() []string {
	paths := listOf(v, func(root configValue) string {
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

func (v configValue) guard() *client.Guard {
	guard := &client.Guard{}
	if v.kind() != '{' {
		if !v.boolean() {
			return nil
		}
		return guard
	}
	configKeys{"allow": func(list configValue) {
		guard.Allow = listOf(list, func(e configValue) netip.Prefix {
			network, err := netip.ParsePrefix(e.scalar())
			if err != nil {
				e.malformed(`a network such as "10.1.0.0/16"`)
			}
			return network
		})
	}}.section(v)
	return guard
}
