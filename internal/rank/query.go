package rank

import "github.com/kljensen/snowball/english"

// commonWordCount is what a word such as "the" counts for: enough to break a tie.
const commonWordCount = 0.1

type queryTerm struct {
	text   string
	weight float32
}

// queryTerms weights the terms of a query. Repeating one stresses it, with the
// same diminishing returns as in a document.
func queryTerms(query []string) []queryTerm {
	var terms []queryTerm
	position := map[string]int{}
	a := newAnalyzer()
	add := func(word string, count float32) {
		stem := a.stem(word)
		if _, seen := position[stem]; !seen {
			position[stem] = len(terms)
			terms = append(terms, queryTerm{text: stem})
		}
		terms[position[stem]].weight += count
	}
	previous := ""
	for _, word := range query {
		if english.IsStopWord(word) {
			add(word, commonWordCount)
			previous = ""
			continue
		}
		add(word, 1)
		if previous != "" && word[0] <= 'z' {
			add(previous+word, 1) // "file system" finds "filesystem"
		}
		previous = word
	}
	for i, term := range terms {
		terms[i].weight = term.weight * (saturation + 1) / (term.weight + saturation)
	}
	return terms
}
