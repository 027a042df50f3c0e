// Package secret knows a credential by the name that it is kept under.
package secret

import (
	"slices"
	"strings"
	"unicode"
)

// MaxEmbedded is how many levels of JSON within strings are searched for
// credentials. JSON that lies deeper is redacted whole, because each level that is
// encoded again doubles the backslashes in it.
const MaxEmbedded = 3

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
		slices.ContainsFunc(words, isSecretWord)
}

func isSecretWord(word string) bool {
	return slices.Contains(secretWords, word) || slices.Contains(secretWords, strings.TrimSuffix(word, "s"))
}

// splitWords returns the words of an identifier in any style, in lower case.
func splitWords(key string) []string {
	var spaced strings.Builder
	runes := []rune(key)
	for i, r := range runes {
		if i > 0 && startsWord(runes[i-1], r, runes[i+1:]) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func startsWord(before, r rune, after []rune) bool {
	// The last capital of an acronym starts the next word, except in a plural such as PINs.
	endsAcronym := len(after) > 1 && unicode.IsLower(after[0]) && unicode.IsLower(after[1])
	return unicode.IsDigit(before) != unicode.IsDigit(r) || unicode.IsUpper(r) && (!unicode.IsUpper(before) || endsAcronym)
}
