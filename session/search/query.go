package search

import (
	"slices"

	"github.com/kljensen/snowball/english"
)

// What other words count for, beside a word of the query itself.
const (
	commonWordCount = 0.1 // enough to break a tie
	synonymCount    = 0.25
)

// sameAction groups the verbs that programming interfaces use for the same
// basic operation. It holds no word of any subject.
var sameAction = [][]string{
	{"create", "add", "make", "generate", "new"},
	{"get", "fetch", "retrieve", "read"},
	{"update", "edit", "modify"},
	{"delete", "remove"},
	{"search", "find", "lookup", "query"},
	{"write", "save"},
	{"run", "execute"},
}

type queryTerm struct {
	text   string
	weight float32
}

// queryTerms weights the terms of a query. Repeating one stresses it, with the
// same diminishing returns as in a document.
func (x *Index) queryTerms(query []string) []queryTerm {
	var terms []queryTerm
	position := map[string]int{}
	a := newAnalyzer()
	add := func(word string, count float32) {
		stem := a.stem(word)
		if _, known := x.postings[stem]; !known {
			return
		}
		if _, seen := position[stem]; !seen {
			position[stem] = len(terms)
			terms = append(terms, queryTerm{text: stem})
		}
		terms[position[stem]].weight += count
	}
	var stems []string
	previous := ""
	for _, word := range query {
		if english.IsStopWord(word) {
			add(word, commonWordCount)
			previous = ""
			continue
		}
		add(word, 1)
		stems = append(stems, a.stem(word))
		if previous != "" && word[0] <= 'z' {
			add(previous+word, 1) // "file system" finds "filesystem"
		}
		previous = word
	}
	for _, verbs := range sameAction {
		asked := func(verb string) bool { return slices.Contains(stems, a.stem(verb)) }
		if slices.ContainsFunc(verbs, asked) {
			for _, verb := range verbs {
				if !asked(verb) {
					add(verb, synonymCount)
				}
			}
		}
	}
	for i, term := range terms {
		terms[i].weight = term.weight * (saturation + 1) / (term.weight + saturation)
	}
	return terms
}
