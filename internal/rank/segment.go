package rank

import (
	"context"
	"math"
	"strings"
	"sync"
)

// A Segment is the terms of some documents. The zero Segment is empty. It is safe for
// concurrent use, and never changes once [Segment.Fill] has succeeded.
type Segment struct {
	mu       sync.Mutex // held for one batch at a time
	analyzer *analyzer  // nil unless it is being filled
	docs     []indexed
	postings map[string][]posting
	names    map[string][]int32 // documents by their lower-case Name
	sizes    sizes
}

// batch is how many documents are added between two looks at a context.
const batch = 64

type indexed struct {
	id      string
	lengths [fieldCount]uint16 // in terms
	latin   bool               // its description is
}

// A posting says how often a term is in each field of one document.
type posting struct {
	doc    int32
	counts [fieldCount]uint16
}

// sizes are the sums that the average length of each field follows from.
type sizes struct {
	docs          int
	terms, filled [fieldCount]int
}

func (s *sizes) add(d *indexed, sign int) {
	s.docs += sign
	for f, length := range d.lengths {
		s.terms[f] += sign * int(length)
		s.filled[f] += sign * int(min(length, 1))
	}
}

func (s *sizes) merge(other *sizes) {
	s.docs += other.docs
	for f := range fieldCount {
		s.terms[f] += other.terms[f]
		s.filled[f] += other.filled[f]
	}
}

// Fill makes the segment hold n documents, which must be the same for all who call
// it. If ctx ends first, the next Fill goes on from there.
func (s *Segment) Fill(ctx context.Context, n int, document func(i int) Document) error {
	for !s.addBatch(n, document) {
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Segment) addBatch(n int, document func(i int) Document) (complete bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.docs) == n {
		return true
	}
	if s.analyzer == nil {
		s.analyzer, s.postings, s.names = newAnalyzer(), map[string][]posting{}, map[string][]int32{}
	}
	for end := min(len(s.docs)+batch, n); len(s.docs) < end; {
		s.add(document(len(s.docs)))
	}
	if complete = len(s.docs) == n; complete {
		s.analyzer = nil
	}
	return complete
}

func (s *Segment) add(d Document) {
	doc, entry := int32(len(s.docs)), indexed{id: d.ID}
	if name := strings.ToLower(d.Name); name != "" {
		s.names[name] = append(s.names[name], doc)
	}
	for f, text := range d.fields() {
		terms := s.analyzer.terms(head(text), f == nameField)
		terms = terms[:min(len(terms), math.MaxUint16)]
		entry.lengths[f] = uint16(len(terms))
		if f == descriptionField {
			entry.latin = mostlyLatin(terms)
		}
		for _, term := range terms {
			list := s.postings[term]
			if len(list) == 0 || list[len(list)-1].doc != doc {
				list = append(list, posting{doc: doc})
				s.postings[term] = list
			}
			list[len(list)-1].counts[f]++
		}
	}
	s.docs = append(s.docs, entry)
	s.sizes.add(&entry, 1)
}
