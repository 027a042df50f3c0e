package session

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzGlob(f *testing.F) {
	for _, seed := range [][2]string{
		{"*", "a/b"}, {"a*b*c", "abbxc"}, {"?", "é"}, {"??", "é"}, {`a\*`, "a*"}, {`a\*`, "ab"},
		{"*_file", "read_files"}, {`\[x]`, "[x]"}, {"a**", "a"}, {`*\\`, `a\`}, {"*", "a\nb"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if checkPattern(pattern) != nil || !utf8.ValidString(pattern) || !utf8.ValidString(name) {
			t.Skip()
		}
		var re strings.Builder
		quoted := false
		for _, r := range pattern {
			switch {
			case quoted || !strings.ContainsRune(`*?\`, r):
				re.WriteString(regexp.QuoteMeta(string(r)))
			case r == '*':
				re.WriteString(".*")
			case r == '?':
				re.WriteString(".")
			}
			quoted = !quoted && r == '\\'
		}
		if got, want := glob(pattern, name), regexp.MustCompile("(?s)^"+re.String()+"$").MatchString(name); got != want {
			t.Fatalf("glob(%q, %q) = %v", pattern, name, got)
		}
	})
}
