package schema

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// A targetSyntax says how an engine spells a code point.
type targetSyntax func(rune) string

func linearSyntax(r rune) string { return fmt.Sprintf(`\x{%X}`, r) }

func backtrackingSyntax(r rune) string {
	if r > 0xFFFF {
		return string(r)
	}
	return fmt.Sprintf(`\u%04X`, r)
}

// Sets on which the engines differ from ECMAScript, as pairs of bounds.
const (
	spaceRanges    = "\t\r  \u00a0\u00a0\u1680\u1680\u2000\u200a\u2028\u2029\u202f\u202f\u205f\u205f\u3000\u3000\ufeff\ufeff"
	nonSpaceRanges = "\x00\x08\x0e\x1f!\u009f\u00a1\u167f\u1681\u1fff\u200b\u2027\u202a\u202e\u2030\u205e\u2060\u2fff\u3001\ufefe\uff00\U0010ffff"
	lineEndRanges  = "\n\n\r\r\u2028\u2029"
	allRanges      = "\x00\U0010ffff"
)

func (spell targetSyntax) ranges(bounds string) string {
	var b strings.Builder
	for i, r := range []rune(bounds) {
		if i%2 == 1 {
			b.WriteByte('-')
		}
		b.WriteString(spell(r))
	}
	return b.String()
}

// translate respells the parts of an ECMAScript expression that the target
// would read differently. The rest is left for the target to take or refuse.
func translate(expr string, spell targetSyntax) string {
	var out strings.Builder
	inClass := false
	for expr != "" {
		text, n := expr[:1], 1
		switch {
		case expr[0] == '\\' && len(expr) > 1:
			text, n = translateEscape(expr, inClass, spell)
			if inClass && strings.ContainsRune("sSdDwW", rune(expr[1])) && strings.HasPrefix(expr[n:], "-") {
				text, n = text+spell('-'), n+1 // a set cannot begin a range
			}
		case inClass && expr[0] == '[':
			text = `\[` // not the start of [:alpha:]
		case inClass:
			inClass = expr[0] != ']'
		case strings.HasPrefix(expr, "[]"):
			text, n = "[^"+spell.ranges(allRanges)+"]", 2
		case strings.HasPrefix(expr, "[^]"):
			text, n = "["+spell.ranges(allRanges)+"]", 3
		case expr[0] == '[':
			inClass = true
		case expr[0] == '.':
			text = "[^" + spell.ranges(lineEndRanges) + "]"
		}
		out.WriteString(text)
		expr = expr[n:]
	}
	return out.String()
}

// translateEscape returns the translation of the escape that starts expr, and its length.
func translateEscape(expr string, inClass bool, spell targetSyntax) (string, int) {
	switch c := expr[1]; c {
	case 's', 'S':
		set := spaceRanges
		if c == 'S' {
			set = nonSpaceRanges
		}
		if inClass {
			return spell.ranges(set), 2
		}
		return "[" + spell.ranges(set) + "]", 2
	case 'b':
		if inClass {
			return spell('\b'), 2
		}
	case 'c':
		if len(expr) > 2 && expr[2]|0x20 >= 'a' && expr[2]|0x20 <= 'z' {
			return spell(rune(expr[2] % 32)), 3
		}
	case 'u':
		if r, n := unicodeEscape(expr); n > 0 {
			if low, m := unicodeEscape(expr[n:]); utf16.DecodeRune(r, low) != unicode.ReplacementChar {
				r, n = utf16.DecodeRune(r, low), n+m
			}
			return spell(r), n
		}
	case 'p', 'P':
		if end := strings.IndexByte(expr, '}'); end > 0 && expr[2] == '{' {
			name := expr[3:end]
			name = name[strings.IndexByte(name, '=')+1:] // Script=Greek
			return expr[:3] + cmp.Or(unicode.CategoryAliases[name], name) + "}", end + 1
		}
	}
	return expr[:2], 2
}

// unicodeEscape reads \uXXXX or \u{X...}. The length is zero if there is neither.
func unicodeEscape(expr string) (rune, int) {
	var digits string
	var n int
	if end := strings.IndexByte(expr, '}'); strings.HasPrefix(expr, `\u{`) && end > 0 {
		digits, n = expr[3:end], end+1
	} else if strings.HasPrefix(expr, `\u`) && len(expr) >= 6 {
		digits, n = expr[2:6], 6
	}
	r, err := strconv.ParseUint(digits, 16, 32)
	if err != nil || r > unicode.MaxRune {
		return 0, 0
	}
	return rune(r), n
}
