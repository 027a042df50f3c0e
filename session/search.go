package session

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/patchbay/patchbay/session/search"
)

const defaultSearchLimit = 10

// A Match is a tool that a search found. Scores compare within one search only.
type Match struct {
	Tool  Tool
	Score float64
}

// Search returns the tools that best fit a query, best first, from among those
// that policy lets this Session call. A limit below 1 means ten. The index is
// built on first use, and again after the catalogue has changed.
func (s *Session) Search(ctx context.Context, query string, limit int) (matches []Match, err error) {
	if err := s.Settle(ctx); err != nil {
		return nil, err
	}
	if limit < 1 {
		limit = defaultSearchLimit
	}
	defer func() {
		if p := recover(); p != nil {
			matches, err = nil, fmt.Errorf("tool search: the ranker panicked: %v", p)
		}
	}()
	searcher, err := s.searcher(ctx)
	if err != nil {
		return nil, fmt.Errorf("tool search: %w", err)
	}
	hits, err := searcher.Search(ctx, query, limit)
	if err != nil {
		return nil, fmt.Errorf("tool search: %w", err)
	}
	for _, hit := range hits {
		// Neither a ranker nor a stale index gets to show a withheld tool.
		if tool, err := s.Tool(hit.ID); err == nil && len(matches) < limit {
			matches = append(matches, Match{Tool: tool, Score: hit.Score})
		}
	}
	return matches, nil
}

func (s *Session) searcher(ctx context.Context) (search.Searcher, error) {
	generation := s.Generation()
	if ix := s.searched.Load(); ix != nil && ix.generation == generation {
		return ix.searcher, nil
	}
	t := s.table.Load()
	var visible []*entry
	t.each(func(e *entry, v verdict) {
		if v.refusal == "" {
			visible = append(visible, e)
		}
	})
	// Sessions that see the same tools of shared servers share one index too.
	cache := &s.index
	if s.opts.Ranker == nil && len(t.members) > 0 && !slices.ContainsFunc(t.members, func(m *member) bool { return !m.up.shared }) {
		cache = &t.members[0].up.index
	}
	searcher, err := cache.get(ctx, visible, s.opts.Ranker)
	if err == nil {
		s.searched.Store(&searched{generation, searcher})
	}
	return searcher, err
}

// searched is the index for one generation of a Session's catalogue.
type searched struct {
	generation uint64
	searcher   search.Searcher
}

// An indexCache keeps the index last built, and builds one at a time.
type indexCache struct {
	once     sync.Once
	turn     turn
	entries  []*entry
	searcher search.Searcher
}

func (c *indexCache) get(ctx context.Context, entries []*entry, ranker search.Ranker) (search.Searcher, error) {
	c.once.Do(func() { c.turn = make(turn, 1) })
	if err := c.turn.take(ctx); err != nil {
		return nil, err
	}
	defer c.turn.give()
	if c.searcher != nil && slices.Equal(c.entries, entries) {
		return c.searcher, nil
	}
	docs := make([]search.Document, len(entries))
	for i, e := range entries {
		docs[i] = search.ToolDocument(e.tool.QualifiedName, e.tool.Server, e.tool.Tool)
	}
	if ranker == nil {
		c.entries, c.searcher = entries, search.New(docs)
		return c.searcher, nil
	}
	searcher, err := ranker(ctx, docs)
	if err == nil {
		c.entries, c.searcher = entries, searcher
	}
	return searcher, err
}
