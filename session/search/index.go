package search

import (
	"cmp"
	"context"
	"math"
	"slices"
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

// maxFieldBytes is how much of a field or a query is read.
const maxFieldBytes = 16 << 10

type field struct {
	text       string
	weight     float64
	keepCommon bool
}

const (
	descriptionField = 3
	fieldCount       = 5
)

func (d Document) fields() [fieldCount]field {
	return [...]field{
		{d.Name, 4, true},
		{d.Title, 2, false},
		{d.Group, 1, false},
		{d.Description, 1, false},
		{d.Detail, 0.3, false},
	}
}

// An Index is the built-in [Searcher]. It splits identifiers, stems English,
// matches Chinese, Japanese and Korean by pairs of characters, and weights the
// fields of a [Document]. It never changes, and is safe for concurrent use.
type Index struct {
	ids      []string
	latin    []bool // whether each description is
	postings map[string][]posting
	names    map[string][]int32 // documents by their lower-case Name
}

// A posting is what one term adds to the score of one document.
type posting struct {
	doc   int32
	score float32
}

// New indexes docs. Equal scores rank in the order given here.
func New(docs []Document) *Index {
	x := &Index{postings: map[string][]posting{}, names: map[string][]int32{}}
	a := newAnalyzer()
	terms := make([][fieldCount][]string, len(docs))
	var total, filled [fieldCount]float64
	for i, d := range docs {
		x.ids = append(x.ids, d.ID)
		if name := strings.ToLower(d.Name); name != "" {
			x.names[name] = append(x.names[name], int32(i))
		}
		for j, f := range d.fields() {
			terms[i][j] = a.terms(head(f.text), f.keepCommon)
			total[j] += float64(len(terms[i][j]))
			filled[j] += float64(min(len(terms[i][j]), 1))
		}
		x.latin = append(x.latin, mostlyLatin(terms[i][descriptionField]))
	}
	counts := map[string]float64{}
	for i, d := range docs {
		clear(counts)
		for j, f := range d.fields() {
			relativeLength := float64(len(terms[i][j])) * filled[j] / total[j]
			for _, term := range terms[i][j] {
				counts[term] += f.weight / (1 - lengthBias + lengthBias*relativeLength)
			}
		}
		for term, n := range counts {
			x.postings[term] = append(x.postings[term], posting{int32(i), float32(n * (saturation + 1) / (n + saturation))})
		}
	}
	for _, list := range x.postings {
		n := float64(len(list))
		rarity := float32(math.Log(1 + (float64(len(docs))-n+0.5)/(n+0.5)))
		for i := range list {
			list[i].score *= rarity
		}
	}
	return x
}

func head(text string) string { return text[:min(len(text), maxFieldBytes)] }

// Search returns the best limit documents that share a term with the query, or
// all of them if limit is not positive. A query that is exactly a document's
// Name puts it first. The only error is that of a context that has ended.
func (x *Index) Search(ctx context.Context, query string, limit int) ([]Hit, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	query = head(query)
	scores := make([]float32, len(x.ids))
	queryWords := words(query)
	for _, term := range x.queryTerms(queryWords) {
		for _, p := range x.postings[term.text] {
			scores[p.doc] += term.weight * p.score
		}
	}
	latin := mostlyLatin(queryWords)
	for doc := range scores {
		if x.latin[doc] != latin {
			scores[doc] *= foreignBoost
		}
	}
	if named := x.names[strings.ToLower(strings.TrimSpace(query))]; len(named) > 0 {
		lead := slices.Max(scores) + 1
		for _, doc := range named {
			scores[doc] += lead
		}
	}
	if limit <= 0 || limit > len(scores) {
		limit = len(scores)
	}
	var hits []Hit
	for _, p := range best(scores, limit) {
		hits = append(hits, Hit{ID: x.ids[p.doc], Score: float64(p.score)})
	}
	return hits, nil
}

// best returns the limit highest positive scores, in order.
func best(scores []float32, limit int) []posting {
	var kept []posting
	var floor float32
	trim := func() {
		slices.SortFunc(kept, func(a, b posting) int {
			return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.doc, b.doc))
		})
		kept = kept[:min(len(kept), limit)]
	}
	for doc, score := range scores {
		if score <= floor {
			continue
		}
		if kept = append(kept, posting{int32(doc), score}); len(kept) == 2*limit {
			trim()
			floor = kept[limit-1].score
		}
	}
	trim()
	return kept
}
