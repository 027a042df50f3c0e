// Package rank is the lexical ranking behind tool search. Each server's tools are
// analysed once, into a [Segment]. An [Index] puts segments together for one reader,
// which costs next to nothing, and works out the scores when it is asked.
package rank

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"
)

// Ranking is BM25F: a term's counts in the fields of a document are weighted,
// corrected for length and summed, and the sum saturates.
const (
	saturation = 2.0  // k1
	lengthBias = 0.75 // b
)

// foreignBoost makes up for a description that cannot match, because it is in
// another script than the query: such a document competes on its name alone.
const foreignBoost = 1.5

// MaxFieldBytes is how much of a field or a query is read.
const MaxFieldBytes = 16 << 10

// A Document is search.Document.
type Document struct{ ID, Name, Title, Group, Description, Detail string }

const (
	nameField        = 0
	descriptionField = 3
	fieldCount       = 5
)

var fieldWeights = [fieldCount]float32{4, 2, 1, 1, 0.3}

func (d Document) fields() [fieldCount]string {
	return [...]string{d.Name, d.Title, d.Group, d.Description, d.Detail}
}

func head(text string) string { return text[:min(len(text), MaxFieldBytes)] }

// A Part is a complete Segment, as far as one reader may see it. What is hidden
// has no effect on the scores of the rest.
type Part struct {
	segment *Segment
	hidden  []bool // by document; nil if none is
	sizes   sizes
}

// Part returns the documents that are not hidden. hidden may be nil.
func (s *Segment) Part(hidden []bool) Part {
	p := Part{segment: s, hidden: hidden, sizes: s.sizes}
	for doc, hide := range hidden {
		if hide {
			p.sizes.add(&s.docs[doc], -1)
		}
	}
	return p
}

func (p *Part) shows(doc int32) bool { return p.hidden == nil || !p.hidden[doc] }

// An Index ranks the documents of its parts as one collection. Equal scores rank in
// the order of the parts, and of the documents within each.
type Index []Part

// A Hit is search.Hit.
type Hit struct {
	ID    string
	Score float64
}

// Search returns the best limit documents that share a term with the query, or all
// of them if limit is not positive.
func (x Index) Search(query string, limit int) []Hit {
	query = head(query)
	var all sizes
	starts := make([]int, len(x)+1) // of each part in scores
	for i, p := range x {
		all.merge(&p.sizes)
		starts[i+1] = starts[i] + len(p.segment.docs)
	}
	scores := make([]float32, starts[len(x)])
	queryWords := words(query)
	for _, term := range queryTerms(queryWords) {
		n := float64(x.frequency(term.text))
		rarity := float32(math.Log(1 + (float64(all.docs)-n+0.5)/(n+0.5)))
		for i := range x {
			x[i].score(scores[starts[i]:], term.text, term.weight*rarity, &all)
		}
	}
	latin := mostlyLatin(queryWords)
	for i, p := range x {
		for doc := range p.segment.docs {
			if p.segment.docs[doc].latin != latin {
				scores[starts[i]+doc] *= foreignBoost
			}
		}
	}
	x.promote(scores, starts, strings.ToLower(strings.TrimSpace(query)))
	if limit <= 0 || limit > len(scores) {
		limit = len(scores)
	}
	var hits []Hit
	for _, s := range best(scores, limit) {
		i := sort.SearchInts(starts, s.doc+1) - 1
		hits = append(hits, Hit{ID: x[i].segment.docs[s.doc-starts[i]].id, Score: float64(s.score)})
	}
	return hits
}

// frequency counts the visible documents that have a term.
func (x Index) frequency(term string) (n int) {
	for i := range x {
		for _, posting := range x[i].segment.postings[term] {
			if x[i].shows(posting.doc) {
				n++
			}
		}
	}
	return n
}

// score adds what one term is worth to each document of the part.
func (p *Part) score(scores []float32, term string, weight float32, all *sizes) {
	var stretch [fieldCount]float32 // what each term of a field adds to its length correction
	for f := range stretch {
		stretch[f] = lengthBias * float32(all.filled[f]) / float32(max(all.terms[f], 1))
	}
	for _, posting := range p.segment.postings[term] {
		if !p.shows(posting.doc) {
			continue
		}
		var n float32
		for f, count := range posting.counts {
			if count > 0 {
				n += float32(count) * fieldWeights[f] / (1 - lengthBias + stretch[f]*float32(p.segment.docs[posting.doc].lengths[f]))
			}
		}
		scores[posting.doc] += weight * n * (saturation + 1) / (n + saturation)
	}
}

// promote puts first the documents that have exactly this name.
func (x Index) promote(scores []float32, starts []int, name string) {
	var lead float32
	for i := range x {
		for _, doc := range x[i].segment.names[name] {
			if lead == 0 {
				lead = slices.Max(scores) + 1
			}
			if x[i].shows(doc) {
				scores[starts[i]+int(doc)] += lead
			}
		}
	}
}

type scored struct {
	doc   int
	score float32
}

// best returns the limit highest positive scores, in order.
func best(scores []float32, limit int) []scored {
	var kept []scored
	var floor float32
	trim := func() {
		slices.SortFunc(kept, func(a, b scored) int {
			return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.doc, b.doc))
		})
		kept = kept[:min(len(kept), limit)]
	}
	for doc, score := range scores {
		if score <= floor {
			continue
		}
		if kept = append(kept, scored{doc, score}); len(kept) == 2*limit {
			trim()
			floor = kept[limit-1].score
		}
	}
	trim()
	return kept
}
