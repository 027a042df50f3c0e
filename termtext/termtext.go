package termtext

import (
	"strings"
	"unicode"
)

// Clean returns s with no control character other than newline and tab.
// Carriage returns are dropped. Other ASCII controls become their Unicode
// pictures (ESC becomes ␛). C1 controls, direction marks, invisible tag
// characters and bytes that are not UTF-8 become U+FFFD.
func Clean(s string) string {
	return strings.Map(visible, s)
}

// Line is like [Clean] but also turns newlines and tabs into spaces. Use it
// for names, table cells and anything else that must not start a line of its
// own.
func Line(s string) string {
	return strings.Map(func(r rune) rune {
		if r = visible(r); r == '\n' || r == '\t' {
			return ' '
		}
		return r
	}, s)
}

func visible(r rune) rune {
	switch {
	case r == '\n', r == '\t', ' ' <= r && r <= '~':
		return r
	case r == '\r':
		return -1
	case r < ' ':
		return '␀' + r
	case r == 0x7f:
		return '␡'
	case r == '\u2028', r == '\u2029':
		return '\n'
	case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r), 0xe0000 <= r && r <= 0xe007f:
		return unicode.ReplacementChar
	}
	return r
}
