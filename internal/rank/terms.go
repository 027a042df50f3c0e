package rank

import (
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"
)

// maxWordRunes keeps hashes and encoded data out of the index.
const maxWordRunes = 40

// An analyzer turns text into terms. It remembers stems, since a catalogue
// repeats its words many times.
type analyzer struct {
	stems map[string]string
}

func newAnalyzer() *analyzer { return &analyzer{stems: map[string]string{}} }

// terms returns the searchable terms of text. With keepCommon, words such as
// "on", "off" and "all" stay: in a name they may be all that tells two apart.
func (a *analyzer) terms(text string, keepCommon bool) []string {
	var terms []string
	for _, word := range words(text) {
		if keepCommon || !english.IsStopWord(word) {
			terms = append(terms, a.stem(word))
		}
	}
	return terms
}

func (a *analyzer) stem(word string) string {
	if word[0] > 'z' {
		return word
	}
	stem, ok := a.stems[word]
	if !ok {
		stem = english.Stem(word, true)
		a.stems[word] = stem
	}
	return stem
}

// words splits text into lower-case words without accents.
func words(text string) []string {
	var out []string
	runes := fold(text)
	for start := 0; start < len(runes); {
		s, end := scriptOf(runes[start]), start+1
		for end < len(runes) && scriptOf(runes[end]) == s {
			end++
		}
		switch run := runes[start:end]; {
		case s == unspaced:
			out = appendGrams(out, run)
		case s == spaced && len(run) <= maxWordRunes:
			out = appendIdentifier(out, run)
		}
		start = end
	}
	return out
}

// fold drops accents and maps variants, such as full-width letters, to their plain forms.
func fold(text string) []rune {
	return []rune(norm.NFC.String(strings.Map(func(r rune) rune {
		if r >= 0x300 && r <= 0x36F { // other marks are part of their script's spelling
			return -1
		}
		return r
	}, norm.NFKD.String(text))))
}

type script int

const (
	separator script = iota
	spaced           // words stand apart
	unspaced         // words run together, or carry their particles with them
)

func scriptOf(r rune) script {
	switch {
	case r >= 0xE00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)):
		return unspaced
	case unicode.IsLetter(r) || unicode.IsDigit(r) || r > unicode.MaxASCII && unicode.IsMark(r):
		return spaced
	}
	return separator
}

// appendGrams stands in for a dictionary with overlapping pairs of characters,
// and with single ideographs, which can be words by themselves.
func appendGrams(out []string, run []rune) []string {
	for i, r := range run {
		if len(run) == 1 || unicode.Is(unicode.Han, r) {
			out = append(out, string(r))
		}
		if i > 0 {
			out = append(out, string(run[i-1:i+1]))
		}
	}
	return out
}

// appendIdentifier appends the parts of getHTTPStatus or mp3, and then the
// whole, so that GitHub is found by "github" too.
func appendIdentifier(out []string, run []rune) []string {
	start := 0
	for i := 1; i < len(run); i++ {
		if startsPart(run, i) {
			out = append(out, strings.ToLower(string(run[start:i])))
			start = i
		}
	}
	if start > 0 {
		out = append(out, strings.ToLower(string(run[start:])))
	}
	return append(out, strings.ToLower(string(run)))
}

func startsPart(run []rune, i int) bool {
	before, here, after := run[i-1], run[i], run[i+1:]
	switch {
	case unicode.IsDigit(before) != unicode.IsDigit(here):
		return true
	case !unicode.IsUpper(here):
		return false
	case unicode.IsLower(before):
		return true
	}
	// The last capital of an acronym starts the next word, except in a plural such as URLs.
	plural := len(after) > 0 && after[0] == 's' && (len(after) == 1 || !unicode.IsLower(after[1]))
	return len(after) > 0 && unicode.IsLower(after[0]) && !plural
}

// mostlyLatin reports whether at least half of the words are in the Latin script.
func mostlyLatin(words []string) bool {
	latin := 0
	for _, word := range words {
		if word[0] <= unicode.MaxASCII {
			latin++
		}
	}
	return 2*latin >= len(words)
}
