package session

import (
	"context"
	"iter"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
)

// Completed yields the index and result of each handle, in order of completion.
// When ctx ends it cancels the calls that are left, and still yields them.
// Leaving the loop early leaves them running.
func Completed(ctx context.Context, handles ...*client.Handle) iter.Seq2[int, client.Result] {
	return func(yield func(int, client.Result) bool) {
		done, left := make(chan int, len(handles)), make(chan struct{})
		var watchers sync.WaitGroup
		defer watchers.Wait()
		defer close(left)
		for i, h := range handles {
			if isClosed(h.Done()) {
				done <- i
				continue
			}
			watchers.Go(func() {
				select {
				case <-h.Done():
				case <-ctx.Done():
					h.Wait(ctx)
				case <-left:
				}
				done <- i
			})
		}
		for range handles {
			i := <-done
			if !yield(i, handles[i].Wait(ctx)) {
				return
			}
		}
	}
}

// A Request is one call of a batch, with the parameters of [Session.Call].
type Request struct {
	Name    string
	Args    any
	Options []client.CallOption
}

// BatchOptions configures [Session.Batch]. The zero value runs every call at
// once, each to its end.
type BatchOptions struct {
	// Concurrency, if positive, is how many calls run at once.
	Concurrency int
	// FailFast cancels the other calls as soon as one is not OK. Those that had
	// not begun are never sent.
	FailFast bool
}

// Batch makes many calls and returns one result for each, in the order of the
// requests. opts may be nil.
func (s *Session) Batch(ctx context.Context, requests []Request, opts *BatchOptions) []client.Result {
	if opts == nil {
		opts = &BatchOptions{}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var group errgroup.Group
	if opts.Concurrency > 0 {
		group.SetLimit(opts.Concurrency)
	}
	results := make([]client.Result, len(requests))
	for i, req := range requests {
		group.Go(func() error {
			if ctx.Err() != nil {
				results[i] = call.Ended(ctx)
				return nil
			}
			results[i] = s.Call(ctx, req.Name, req.Args, req.Options...)
			if opts.FailFast && results[i].Outcome != client.OK {
				cancel()
			}
			return nil
		})
	}
	_ = group.Wait() // failures are in the results
	return results
}
