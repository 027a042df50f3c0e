package config

import (
	"maps"
	"slices"
	"strings"
)

// A table says how to read each key of an object.
type table map[string]func(value)

func (keys table) names() []string { return slices.Sorted(maps.Keys(keys)) }

func assign[T any](to *T, read func(value) T) func(value) {
	return func(v value) { *to = read(v) }
}

// inAnySpelling adds the keys of v that differ from known ones only in case and
// separators, such as client_id.
func (keys table) inAnySpelling(v value) table {
	names := keys.names()
	for _, m := range v.anyMembers() {
		if meant := nearestKey(m.key, names, 0); meant != "" {
			keys[m.key] = keys[meant]
		}
	}
	return keys
}

// section reads an object of our own, in which an unknown key is a mistake.
func (keys table) section(v value) {
	v.each(keys, func(m value) {
		if meant := nearestKey(m.key, keys.names(), 2); meant != "" {
			m.fail("unknown key; did you mean %q?", meant)
		} else {
			m.fail("unknown key; the keys here are %s", strings.Join(keys.names(), ", "))
		}
	})
}

// tolerant reads an object that other programs write too, and so ignores
// unknown keys. The exception is one that looks like a guarded key, misspelt or
// out of place: to ignore it would silently drop a restriction.
func (v value) tolerant(keys table, guarded []string) {
	v.each(keys, func(m value) {
		switch meant := nearestKey(m.key, guarded, 1); {
		case meant == "", m.key == "audio": // a section of Zed's, and no misspelt "audit"
		case keys[meant] != nil:
			if m.kind() == '{' { // as each of our sections is
				m.fail("unknown key; did you mean %q?", meant)
			}
		case nearestKey(m.key, guarded, 0) != "":
			m.fail(`this key belongs inside "policy"`)
		}
	})
}

func (v value) each(keys table, unknown func(value)) {
	seen := map[string]bool{}
	for _, m := range v.members() {
		switch read := keys[m.key]; {
		case isCommentKey(m.key):
		case read == nil:
			unknown(m)
		case seen[m.key]:
			m.fail("this key is given twice")
		case m.kind() != 'n':
			seen[m.key] = true
			read(m)
		}
	}
}

// isCommentKey reports whether a key is one of those that people use for a
// remark where comments are not allowed.
func isCommentKey(key string) bool {
	return strings.HasPrefix(key, "//") || strings.HasPrefix(key, "#") || strings.HasPrefix(strings.TrimLeft(key, "_$"), "comment")
}

// nearestKey returns the first of names that is fewest slips from key, if that
// is within most. Case and separators do not count.
func nearestKey(key string, names []string, most int) (nearest string) {
	fold := func(s string) string {
		return strings.Map(func(r rune) rune {
			if r == '_' || r == '-' || r == ' ' {
				return -1
			}
			return r
		}, strings.ToLower(s))
	}
	key = fold(key)
	for slips := range most + 1 {
		for _, name := range names {
			if withinSlips(key, fold(name), slips) {
				return name
			}
		}
	}
	return ""
}

// withinSlips reports whether a becomes b by at most n letters being added,
// dropped, changed or swapped with the next.
func withinSlips(a, b string, n int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" || n == 0 {
		return len(a)+len(b) <= n
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return withinSlips(a[1:], b, n-1) || withinSlips(a, b[1:], n-1) || withinSlips(a[1:], b[1:], n-1) ||
		swapped && withinSlips(a[2:], b[2:], n-1)
}
