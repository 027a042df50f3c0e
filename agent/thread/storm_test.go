package thread_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/store"
)

var storms = flag.Int("storms", 2, "rounds of the test of callers, stores and models that all misbehave")

// In a storm callers race, give up and stop each other on two replicas, while writes
// fail or lose their replies and the model breaks off.
func TestStorm(t *testing.T) {
	keys := []thread.Key{{}, {User: "a/b\x00", ID: "../\xff"}}
	expected := []error{thread.ErrBusy, thread.ErrAnswered, thread.ErrStore, thread.ErrStopped, store.ErrNotFound, context.Canceled, context.DeadlineExceeded}
	for range *storms {
		inWorld(t, func(t *testing.T, w *world) {
			var calm atomic.Bool
			replicas := []*replica{w.replica(thread.Options{}), w.replica(thread.Options{})}
			for _, r := range replicas {
				r.line.around = func(_ string, put func()) error { return unreliably(put, calm.Load()) }
			}
			var callers sync.WaitGroup
			taken := make([][]string, 6)
			for caller := range taken {
				callers.Go(func() {
					for i := range 12 {
						w.down.Store(rand.N(5) == 0)
						message := fmt.Sprintf("/echo %d.%d./buy %[1]d.%d.", caller, i)
						ok, err := replicas[rand.N(2)].stumble(keys[caller%2], message)
						if ok {
							taken[caller] = append(taken[caller], message)
						}
						known := slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) })
						if err != nil && !known && llm.KindOf(err) != llm.KindOverloaded && !strings.Contains(err.Error(), "open questions") {
							t.Error(err)
						}
						time.Sleep(rand.N(time.Second))
					}
				})
			}
			callers.Wait()
			calm.Store(true)
			w.down.Store(false)
			time.Sleep(5 * time.Second) // less than a lease

			for caller, messages := range taken {
				history := replicas[caller%2].history(keys[caller%2])
				for _, message := range messages {
					equal(t, "copies of "+message, strings.Count(history, message), 1)
				}
			}
			ran := strings.Split(w.calls(), ", ")
			equal(t, "distinct calls", len(slices.Compact(slices.Sorted(slices.Values(ran)))), len(ran))
			for _, k := range keys {
				equal(t, "the next turn", must(replicas[0].send(k, "hi")).Text, "re: hi")
				check(replicas[1].Erase(w.ctx, k.User))
			}
			equal(t, "keys after Erase", len(w.keys("thread/")), 0)
		})
	}
}

// unreliably makes a write slowly, and at times fails before or after it.
func unreliably(put func(), calm bool) error {
	time.Sleep(rand.N(20 * time.Millisecond))
	luck := rand.N(20)
	if calm || luck != 0 {
		put()
	}
	if !calm && luck < 2 {
		return errDown
	}
	return nil
}

// stumble sends a message as an impatient caller does, and reports whether it was taken.
func (r *replica) stumble(k thread.Key, message string) (taken bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), rand.N(300*time.Millisecond))
	defer cancel()
	res, err := r.Send(ctx, k, llm.User(message), func(agent.Event) {})
	switch taken = res.Conversation != nil; {
	case rand.N(6) == 0:
		err = r.Stop(context.Background(), k)
	case err == nil && res.Suspension != nil:
		_, err = r.Answer(context.Background(), k, answer(res, elicitation.Accept), nil)
	case err != nil:
		_, err = r.Retry(context.Background(), k, nil)
	}
	return taken, err
}
