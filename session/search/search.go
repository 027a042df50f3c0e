package search

import "context"

// A Document is one thing that can be found. Its fields are listed from the
// most telling to the least; any but ID may be empty.
type Document struct {
	ID          string // returned in a Hit; not searched
	Name        string // an identifier, in any style of case
	Title       string
	Group       string // what the document belongs to, such as a tool's server
	Description string
	Detail      string // supporting text, such as a tool's parameters
}

// A Hit is a document that matches a query.
type Hit struct {
	ID    string
	Score float64 // higher is better; comparable only within one search
}

// A Searcher answers queries over a fixed set of documents. It must be safe
// for concurrent use.
type Searcher interface {
	// Search returns at most limit hits, best first.
	Search(ctx context.Context, query string, limit int) ([]Hit, error)
}

// A Ranker prepares a Searcher. It is called again when the documents change.
type Ranker func(ctx context.Context, docs []Document) (Searcher, error)
