package session

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/patchbay/patchbay/internal/backoff"
	"github.com/patchbay/patchbay/internal/upstream"
	"github.com/patchbay/patchbay/session/search"
)

// ranked is what a Session's Ranker has been asked to make of some tools.
type ranked struct {
	generation atomic.Uint64 // the latest in which the Session had just these
	tools      []*upstream.Tool
	done       chan struct{}
	searcher   search.Searcher // nil if the Ranker failed
}

func (s *Session) searchWithRanker(ctx context.Context, query string, limit int) (hits []search.Hit, err error) {
	defer func() {
		if p := recover(); p != nil {
			hits, err = nil, fmt.Errorf("the ranker panicked: %v", p)
		}
	}()
	for {
		r, mine := s.ranking()
		if mine {
			err = s.runRanker(ctx, r)
		} else if !isClosed(r.done) && !backoff.Sleep(ctx, math.MaxInt64, r.done) {
			err = ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		if r.searcher != nil {
			return r.searcher.Search(ctx, query, limit)
		}
	}
}

// ranking returns the ranking of the present tools, and whether the caller is to make it.
func (s *Session) ranking() (_ *ranked, mine bool) {
	generation, last := s.Generation(), s.ranked.Load()
	if last != nil && last.generation.Load() == generation {
		return last, false
	}
	next := &ranked{done: make(chan struct{})}
	s.table.Load().each(func(v verdict) {
		if v.refusal == "" {
			next.tools = append(next.tools, v.Tool)
		}
	})
	if last != nil && slices.Equal(last.tools, next.tools) {
		last.generation.Store(generation)
		return last, false
	}
	if next.generation.Store(generation); s.ranked.CompareAndSwap(last, next) {
		return next, true
	}
	return s.ranking()
}

func (s *Session) runRanker(ctx context.Context, r *ranked) error {
	defer func() {
		if r.searcher == nil {
			s.ranked.CompareAndSwap(r, nil) // whoever searches next tries again
		}
		close(r.done)
	}()
	docs := make([]search.Document, len(r.tools))
	for i, tool := range r.tools {
		docs[i] = document(tool)
	}
	searcher, err := s.opts.Ranker(ctx, docs)
	if err == nil && searcher == nil {
		err = errors.New("the ranker returned no Searcher")
	}
	if err == nil {
		r.searcher = searcher
	}
	return err
}
