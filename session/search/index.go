package search

import (
	"context"

	"github.com/patchbay/patchbay/internal/rank"
)

// An Index is the built-in [Searcher]. It splits identifiers, stems English,
// matches Chinese, Japanese and Korean by pairs of characters, and weights the
// fields of a [Document]. It never changes, and is safe for concurrent use.
type Index struct{ parts rank.Index }

// New indexes docs. Equal scores rank in the order given here.
func New(docs []Document) *Index {
	segment := new(rank.Segment)
	_ = segment.Fill(context.Background(), len(docs), func(i int) rank.Document { return rank.Document(docs[i]) }) // only a context can end it
	return &Index{rank.Index{segment.Part(nil)}}
}

// Search returns the best limit documents that share a term with the query, or
// all of them if limit is not positive. A query that is exactly a document's
// Name puts it first. The only error is that of a context that has ended.
func (x *Index) Search(ctx context.Context, query string, limit int) ([]Hit, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var hits []Hit
	for _, hit := range x.parts.Search(query, limit) {
		hits = append(hits, Hit(hit))
	}
	return hits, nil
}
