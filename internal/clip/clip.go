// Package clip cuts text to a size in bytes.
package clip

import "unicode/utf8"

// Prefix returns at most n bytes of s, without splitting a character.
func Prefix(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for back := 1; back < utf8.UTFMax && n > 0 && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}
