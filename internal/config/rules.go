package config

import (
	"slices"
	"strings"
)

// An effect is what another host's rule does to a tool.
type effect int

const (
	allow effect = iota
	ask
	deny
)

// effect reads any host's word for one. A word that is not known fails the
// server, since it may restrict. Of several, by argument, the strictest counts.
func (e *entry) effect(v value) effect {
	strictest := allow
	switch v.word() {
	case "":
		for _, m := range v.anyMembers() {
			strictest = max(strictest, e.effect(m))
		}
	case "true", "allow", "always_allow", "approve", "auto":
	case "ask", "always_ask", "prompt", "confirm", "writes":
		return ask
	case "false", "deny", "always_deny", "blocked":
		return deny
	default:
		e.failAt(v, "%.40q is not a permission that Patchbay knows", v.word())
	}
	return strictest
}

// toolRules turns one list of another host's rules into a policy's patterns. A
// later rule for all tools replaces what came before. Where other rules overlap,
// the stricter holds, which a policy can always express.
type toolRules struct{ allow, ask, deny []string }

// add takes a pattern for a tool's own name.
func (r *toolRules) add(pattern string, e effect) {
	all := pattern == "*"
	if pattern = "*:" + pattern; all {
		*r = toolRules{}
	}
	switch {
	case e == deny && all:
		r.allow = []string{}
	case e == deny:
		r.deny = append(r.deny, pattern)
	case r.allow != nil:
		r.allow = append(r.allow, pattern)
	}
	if e == ask {
		r.ask = append(r.ask, pattern)
	}
}

// addQualified takes a pattern for names that begin with the server's prefix.
// Hosts write _ for a dot or slash in those, so a restriction covers these too.
func (r *toolRules) addQualified(prefix, pattern string, read func() effect) {
	for _, rest := range remainders(pattern, prefix) {
		e := read()
		rest = quoteBrackets.Replace(rest)
		stem, open := strings.CutSuffix(rest, "_*")
		switch stem = strings.ReplaceAll(stem, "_", "?"); {
		case e == allow:
			r.add(rest, e)
		case open:
			r.add(stem+"_*", e)
			r.add(stem+".*", e)
			r.add(stem+"/*", e)
		default:
			r.add(stem, e)
		}
	}
}

// remainders returns the patterns that match x just when pattern matches prefix+x.
func remainders(pattern, prefix string) []string {
	rests := []string{pattern}
	for _, c := range []byte(prefix) {
		var next []string
		for _, rest := range rests {
			if strings.HasPrefix(rest, "*") {
				next = append(next, rest)
			}
			if rest = strings.TrimLeft(rest, "*"); rest != "" && (rest[0] == c || rest[0] == '?') {
				next = append(next, rest[1:])
			}
		}
		slices.Sort(next)
		rests = slices.Compact(next)
	}
	return slices.DeleteFunc(rests, func(rest string) bool { return rest == "" })
}

var (
	quoteBrackets = strings.NewReplacer(`\`, `\\`, "[", `\[`, "{", `\{`)
	quoteName     = strings.NewReplacer(`\`, `\\`, "[", `\[`, "{", `\{`, "*", `\*`, "?", `\?`)
)

// namePattern reads a tool's own name as the pattern that matches just that. A
// lone * stands for all.
func (v value) namePattern() string {
	if v.literal() == "*" {
		return "*"
	}
	return quoteName.Replace(v.literal())
}

// restrict lays rules, which v gave, over the server's policy.
func (e *entry) restrict(v value, r toolRules) {
	p := &e.Policy
	p.Deny, p.Approve = append(p.Deny, r.deny...), append(p.Approve, r.ask...)
	switch {
	case r.allow == nil:
	case p.Allow == nil || len(r.allow) == 0:
		p.Allow = r.allow
	case len(p.Allow) > 0:
		e.failAt(v, "this server has two lists of the only tools to allow: keep one")
	}
}
