// Package secret knows a credential by the name that it is kept under.
package secret

import (
	"slices"
	"strings"
	"unicode"
)

// A key looks like a credential if it contains one of secretParts, or has one
// of secretWords, which are too short to look for inside other words.
var (
	secretParts = []string{
		"password", "passwd", "passphrase", "passcode", "secret", "token", "apikey", "accesskey", "privatekey",
		"credential", "authorization", "bearer", "cookie", "sessionid", "connectionstring", "signature",
	}
	secretWords = []string{"auth", "key", "pass", "pwd", "pin", "otp", "jwt", "pat", "dsn", "cvv"}
)

// IsKey reports whether key looks like a credential's, or contains one of more.
// Case and punctuation are ignored.
func IsKey(key string, more []string) bool {
	words := splitWords(key)
	joined := strings.Join(words, "")
	contains := func(part string) bool {
		part = strings.Join(splitWords(part), "")
		return part != "" && strings.Contains(joined, part)
	}
	return slices.ContainsFunc(secretParts, func(part string) bool { return strings.Contains(joined, part) }) ||
		slices.ContainsFunc(more, contains) ||
		slices.ContainsFunc(words, func(word string) bool { return slices.Contains(secretWords, word) })
}

// splitWords returns the words of an identifier in any style, in lower case.
func splitWords(key string) []string {
	var spaced strings.Builder
	var previous rune
	for _, r := range key {
		if unicode.IsUpper(r) && !unicode.IsUpper(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}
