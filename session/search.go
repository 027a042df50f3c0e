package session

import (
	"context"
	"fmt"

	"github.com/patchbay/patchbay/internal/rank"
	"github.com/patchbay/patchbay/internal/upstream"
	"github.com/patchbay/patchbay/session/search"
)

const defaultSearchLimit = 10

// A Match is a tool that a search found. Scores compare within one search only.
type Match struct {
	Tool  Tool
	Score float64
}

// Search returns the tools that best fit a query, best first, from among those
// that policy lets this Session call. A limit below 1 means ten.
//
// Each server's tools are indexed on first use and again when they change, once for
// all the Sessions that have them. If ctx ends meanwhile, the next Search goes on
// from there. An [Options.Ranker] is given all the tools after any change.
func (s *Session) Search(ctx context.Context, query string, limit int) (matches []Match, err error) {
	if err := s.Settle(ctx); err != nil {
		return nil, err
	}
	if limit < 1 {
		limit = defaultSearchLimit
	}
	find := s.table.Load().search
	if s.opts.Ranker != nil {
		find = s.searchWithRanker
	}
	hits, err := find(ctx, query, limit)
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

func document(t *upstream.Tool) search.Document {
	return search.ToolDocument(t.QualifiedName, t.Server, t.Tool)
}

func (t *table) search(ctx context.Context, query string, limit int) (hits []search.Hit, err error) {
	index := make(rank.Index, len(t.members))
	for i, m := range t.members {
		if index[i], err = t.part(ctx, m); err != nil {
			return nil, err
		}
	}
	for _, hit := range index.Search(query, limit) {
		hits = append(hits, search.Hit(hit))
	}
	return hits, nil
}

// A searchedPart is a server's index as one Session may see it, and what that follows from.
type searchedPart struct {
	rank.Part
	tools          *upstream.Toolset
	operator, user *Policy
}

func (t *table) part(ctx context.Context, m *member) (rank.Part, error) {
	tools := m.Catalog.Tools()
	if last := m.searched.Load(); last != nil && last.tools == tools && last.operator == t.operator && last.user == t.user {
		return last.Part, nil
	}
	if err := tools.Index.Fill(ctx, len(tools.All), func(i int) rank.Document { return rank.Document(document(&tools.All[i])) }); err != nil {
		return rank.Part{}, err
	}
	var hidden []bool
	for i := range tools.All {
		if t.judge(m, &tools.All[i]).refusal == "" {
			continue
		}
		if hidden == nil {
			hidden = make([]bool, len(tools.All))
		}
		hidden[i] = true
	}
	part := tools.Index.Part(hidden)
	m.searched.Store(&searchedPart{part, tools, t.operator, t.user})
	return part, nil
}
