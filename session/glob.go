package session

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// Matches reports whether any of the patterns matches t, as those of [Policy.Allow]
// and [Policy.AutoApprove] do.
func (t Tool) Matches(patterns ...string) bool { return match(patterns, t.Server, t.Name, "") }

// match reports whether any pattern matches a tool or a prompt. Only lists that
// restrict may give an alias: a server could name a tool like another's alias.
func match(patterns []string, server, name, alias string) bool {
	for _, pattern := range patterns {
		if serverPart, namePart, ok := strings.Cut(pattern, ":"); ok {
			if glob(serverPart, server) && glob(namePart, name) {
				return true
			}
		} else if glob(pattern, name) || alias != "" && glob(pattern, alias) {
			return true
		}
	}
	return false
}

// checkPattern refuses what other glob dialects give a meaning to. Taken
// literally it would match nothing, and a deny list would fail open.
func checkPattern(pattern string) error {
	if pattern == "" || pattern[0] == ':' || pattern[len(pattern)-1] == ':' {
		return errors.New("a name is missing; write * for any")
	}
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '[', '{':
			return errors.New(`only * and ? are wildcards; write \ before a literal bracket or brace`)
		case '\\':
			if i++; i == len(pattern) || pattern[i] == ':' {
				return errors.New(`\ quotes nothing`)
			}
		}
	}
	return nil
}

// glob matches a checked pattern. Unlike in path.Match, * crosses a slash,
// which tool names may contain. Only the last star is ever backtracked to, so
// the cost is at most the product of the two lengths.
func glob(pattern, name string) bool {
	p, n, starP, starN := 0, 0, -1, 0
	for n < len(name) {
		if p < len(pattern) {
			switch c := pattern[p]; {
			case c == '*':
				p++
				starP, starN = p, n
				continue
			case c == '?':
				_, size := utf8.DecodeRuneInString(name[n:])
				p, n = p+1, n+size
				continue
			case c == '\\' && pattern[p+1] == name[n]:
				p, n = p+2, n+1
				continue
			case c != '\\' && c == name[n]:
				p, n = p+1, n+1
				continue
			}
		}
		if starP < 0 {
			return false
		}
		_, size := utf8.DecodeRuneInString(name[starN:])
		starN += size
		p, n = starP, starN
	}
	return strings.TrimLeft(pattern[p:], "*") == ""
}
