package thread_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/store"
)

func TestTurnsGoOnAcrossReplicas(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := w.pair()
		var streamed strings.Builder
		res := must(a.Send(w.ctx, key, llm.User("hello there"), func(e agent.Event) { streamed.WriteString(e.Text) }))
		equal(t, "the answer and its stream", res.Text+"="+streamed.String(), "re: hello there=re: hello there")

		first := must(b.send(key, "/echo a/buy b"))
		equal(t, "the stored question", string(must(a.Load(w.ctx, key)).Suspension.Questions[0].Call.Arguments), `{"text":"b"}`)
		if _, err := a.Retry(w.ctx, key, nil); err == nil {
			t.Error("a retry got past an approval")
		}
		equal(t, "the approved turn", must(a.Answer(w.ctx, key, answer(first, elicitation.Accept), nil)).Text, "got a and b")
		fails(t, "answering again", errOf(b.Answer(w.ctx, key, answer(first, elicitation.Accept), nil)), thread.ErrAnswered)

		must(b.send(key, "/buy c"))
		fails(t, "an answer of the turn before", errOf(b.Answer(w.ctx, key, answer(first, elicitation.Accept), nil)), thread.ErrAnswered)
		must(a.send(key, "never mind"))
		equal(t, "the calls", w.calls(), "echo a, buy b")
		equal(t, "the history", b.history(key), "hello there | re: hello there | /echo a/buy b | <a> | <b> | got a and b | "+
			"/buy c | <Not run: the user has not approved this call.> | never mind | re: never mind")
		equal(t, "the replay", b.story(0), "(hello there)[running]re: hello there[done]"+
			"(/echo a/buy b)[running]<lab:echo: 1 bytes>[waiting?][running]<lab:buy: 1 bytes>got a and b[done]"+
			"(/buy c)[running][waiting?](never mind)[running]re: never mind[done]")
	})
}

func TestOneOfRacingCallsGoesOn(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := w.pair()
		race := func(what string, try func(*replica) error) {
			var winners atomic.Int32
			var racers sync.WaitGroup
			for _, r := range []*replica{a, b, a, b, a, b} {
				racers.Go(func() {
					if err := try(r); err == nil {
						winners.Add(1)
					} else if !errors.Is(err, thread.ErrBusy) && !errors.Is(err, thread.ErrAnswered) {
						t.Error(err)
					}
				})
			}
			racers.Wait()
			equal(t, "winners at "+what, winners.Load(), 1)
		}
		race("sending", func(r *replica) error {
			return errOf(r.Start(w.ctx, key, thread.Input{Message: llm.User("/wait " + strings.Repeat("a", 3000) + "/buy b")}))
		})
		close(w.gate)
		synctest.Wait()
		yes := answer(must(a.Load(w.ctx, key)), elicitation.Accept)
		race("answering", func(r *replica) error { return errOf(r.Answer(w.ctx, key, yes, nil)) })
		equal(t, "purchases", strings.Count(w.calls(), "buy"), 1)
	})
}

func TestSameMessageIDStartsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := w.pair()
		in := thread.Input{ID: "m1", Message: llm.User("/wait a")}
		first := must(a.Start(w.ctx, key, in))
		equal(t, "the cursor while it runs", must(b.Start(w.ctx, key, in)), first)
		close(w.gate)
		equal(t, "following it", b.story(first), "(/wait a)[running]<lab:wait: 1 bytes>got a[done]")
		must(b.send(key, "next"))
		equal(t, "the cursor later", must(b.Start(w.ctx, key, in)), first)
		equal(t, "the history", a.history(key), "/wait a | <a> | got a | next | re: next")
	})
}

func TestTurnOutlivesItsCallerAndIsFollowedElsewhere(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := w.pair()
		ctx, leave := context.WithCancel(w.ctx)
		_, err := a.Send(ctx, key, llm.User("slowly"), func(agent.Event) { leave() })
		fails(t, "the caller that left", err, context.Canceled)
		var seen thread.Cursor
		for u := range a.Follow(w.ctx, key, must(a.Stat(w.ctx, key)).Cursor) {
			if seen = u.Cursor; u.Event.Text == "één " {
				break
			}
		}
		time.Sleep(time.Hour)
		equal(t, "after many leases", b.status(), thread.Running)
		fails(t, "a second message", errOf(b.send(key, "hi")), thread.ErrBusy)
		time.AfterFunc(time.Second, func() { close(w.gate) })
		equal(t, "from within joined text", b.story(seen), "two three[done]")
		equal(t, "from the end", b.story(must(b.Stat(w.ctx, key)).Cursor), "[done]")
	})
}

func TestStop(t *testing.T) {
	for _, message := range []string{"slowly", "/wait a", "/buy a"} {
		for _, elsewhere := range []bool{false, true} {
			inWorld(t, func(t *testing.T, w *world) {
				a, b := w.pair()
				if !elsewhere {
					b = a
				}
				ended := make(chan error, 1)
				go func() { ended <- errOf(a.send(key, message)) }()
				synctest.Wait()
				before := time.Now()
				check(b.Stop(w.ctx, key))
				equal(t, "stopping took a second", time.Since(before) >= time.Second, false)
				equal(t, "the sender was told", errors.Is(<-ended, thread.ErrStopped), message != "/buy a")
				equal(t, message, b.status(), thread.Stopped)
				equal(t, "a suspension", must(b.Load(w.ctx, key)).Suspension, nil)
				check(b.Stop(w.ctx, key))

				calls := w.calls()
				close(w.gate)
				must(b.Retry(w.ctx, key, nil))
				equal(t, "the calls after a retry", w.calls(), calls)
			})
		}
	}
}

func TestFailedTurnIsRetried(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := w.pair()
		w.down.Store(true)
		res, err := a.send(key, "/echo a")
		equal(t, "the kind of error", llm.KindOf(err), llm.KindOverloaded)
		equal(t, "open questions", len(res.Suspension.Questions), 0)
		equal(t, "the stored kind", must(b.Stat(w.ctx, key)).Failure.Kind, llm.KindOverloaded)
		w.down.Store(false)
		equal(t, "the retry", must(b.Retry(w.ctx, key, nil)).Text, "got a")
		equal(t, "the replay", a.story(0), "(/echo a)[running]<lab:echo: 1 bytes>half[failed][running]got a[done]")
		fails(t, "another retry", errOf(b.Retry(w.ctx, key, nil)), thread.ErrAnswered)
	})
}

func TestStalledOwnerCannotWritePastATakeover(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := w.pair()
		var stalled atomic.Bool
		woken := make(chan struct{})
		a.line.around = func(_ string, put func()) error {
			if stalled.Load() {
				<-woken
			}
			put()
			return nil
		}
		ended := make(chan error, 1)
		go func() { ended <- errOf(a.send(key, "/wait a/echo b")) }()
		synctest.Wait()
		stalled.Store(true)
		close(w.gate)
		fails(t, "a takeover within the lease", errOf(b.Retry(w.ctx, key, nil)), thread.ErrBusy)
		equal(t, "following a dead owner", b.story(0), "(/wait a/echo b)[running][interrupted]")

		res := must(b.Retry(w.ctx, key, nil))
		equal(t, "the model read that it may have run", strings.Contains(res.Text, "may have run"), true)
		history := b.history(key)
		close(woken)
		fails(t, "the former owner", <-ended, thread.ErrBusy)
		equal(t, "the history", a.history(key), history)
		equal(t, "the calls", w.calls(), "wait a, echo b")
	})
}

// Each write in turn fails, with or without having happened, and the store then
// stays down for a while.
func TestStoreFailsAtEveryWrite(t *testing.T) {
	long := strings.Repeat("a", 3000)
	for _, happens := range []bool{false, true} {
		for n, reached := int32(1), true; reached; n++ {
			inWorld(t, func(t *testing.T, w *world) {
				a, b := w.pair()
				var writes atomic.Int32
				a.line.around = func(_ string, put func()) error {
					fail := writes.Add(1) == n
					if happens || !fail {
						put()
					}
					if fail {
						a.line.down.Store(true)
						return errDown
					}
					return nil
				}
				in := thread.Input{ID: "m", Message: llm.User("/echo " + long + "/echo b")}
				_, err := a.Start(w.ctx, key, in)
				story := a.story(0)
				if reached = writes.Load() >= n; !reached {
					return
				}
				if err != nil {
					fails(t, "starting", err, thread.ErrStore)
				} else if !strings.Contains(story, "[failed]") && !strings.Contains(story, "the store failed: connection refused") {
					t.Errorf("write %d failed unnoticed: %.50s", n, story)
				}
				time.Sleep(time.Minute)
				a.line.down.Store(false)
				time.Sleep(2 * time.Second)

				must(b.Start(w.ctx, key, in))
				b.story(0)
				if b.status() != thread.Done {
					must(b.Retry(w.ctx, key, nil))
				}
				what := fmt.Sprintf("write %d (happens: %t)", n, happens)
				equal(t, what, strings.ReplaceAll(b.history(key), long, "a"), "/echo a/echo b | <a> | <b> | got a and b")
				equal(t, what, strings.ReplaceAll(w.calls(), long, "a"), "echo a, echo b")
			})
		}
	}
}

func TestTurnGoesOnAsSoonAsTheStoreIsBack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a := w.replica(thread.Options{})
		time.AfterFunc(time.Second, func() { a.line.down.Store(true); close(w.gate) })
		_, err := a.send(key, "/wait a/echo b")
		fails(t, "the turn", err, thread.ErrStore)
		fails(t, "its cause", err, errDown)
		fails(t, "reading", errOf(a.Load(w.ctx, key)), thread.ErrStore)
		a.line.down.Store(false)
		equal(t, "the retry", must(a.Retry(w.ctx, key, nil)).Text, "got a and b")
	})
}

func TestCloseLeavesTurnsAtAStoredStep(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := w.pair()
		a.begin("/wait a/echo b")
		time.AfterFunc(5*time.Second, func() { close(w.gate) })
		check(a.Close())
		equal(t, "the status", b.status(), thread.Interrupted)
		equal(t, "the calls so far", w.calls(), "wait a")
		fails(t, "a message after Close", errOf(a.send(key, "hi")), client.ErrClosed)
		equal(t, "the takeover", must(b.Answer(w.ctx, key, nil, nil)).Text, "got a and b")
	})
	inWorld(t, func(t *testing.T, w *world) {
		a, b := w.pair()
		a.begin("slowly")
		before := time.Now()
		check(a.Close())
		equal(t, "the wait for a model that hangs", time.Since(before), 10*time.Second)
		equal(t, "the replay", b.story(0), "(slowly)[running]één two [interrupted]")
	})
}

func TestFormsOfBothEras(t *testing.T) {
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		inWorld(t, func(t *testing.T, w *world) {
			lab := host.Server{Name: "lab", InProcess: w.server, Protocol: revision}
			a, b := w.replica(thread.Options{}, lab), w.replica(thread.Options{}, lab)
			for _, answerer := range []*replica{a, b} {
				asked := must(a.send(key, "/ask")).Suspension.Questions[0]
				equal(t, revision+": the question", asked.Call.Name+" "+asked.Form.Message, "lab:ask How many?")
				equal(t, "the same elsewhere", must(b.Load(w.ctx, key)).Suspension.Questions[0].ID, asked.ID)
				equal(t, "the status", b.status(), thread.Waiting)
				give := func(count any) (*agent.Result, error) {
					values := map[string]any{"count": count}
					return answerer.Answer(w.ctx, key, map[string]elicitation.Answer{asked.ID: {Action: elicitation.Accept, Values: values}}, nil)
				}
				if _, ok := errors.AsType[*mcp.ValidationError](errOf(give("many"))); !ok {
					t.Error("an answer that does not fit was taken")
				}
				equal(t, revision, must(give(7)).Text, "got 7")
			}
			must(a.send(key, "/ask"))
			equal(t, "a message in place of an answer", must(b.send(key, "skip it")).Text, "re: skip it")
		})
	}
}

func TestOptionsByUser(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var denied []string
		a := w.replica(thread.Options{ForUser: func(_ context.Context, user string, opts *thread.UserOptions) error {
			opts.Agent.System, opts.Session.Policy.Deny = "You serve "+user, denied
			switch user {
			case "poor":
				opts.Agent.Limits.TurnTokens = 1
			case "odd":
				panic("no such user")
			}
			return nil
		}})
		must(a.send(key, "/echo a"))
		equal(t, "the prompt", w.lastRequest().System, "You serve ada")
		denied = []string{"lab:echo"}
		must(a.send(key, "/echo b"))
		equal(t, "the calls once the policy has changed", w.calls(), "echo a")

		for user, want := range map[string]string{"poor": "tokens in a turn", "odd": "panic in ForUser"} {
			k := thread.Key{User: user}
			if _, err := a.send(k, "hi"); err == nil || !strings.Contains(must(a.Stat(w.ctx, k)).Failure.Message, want) {
				t.Errorf("%s: %v, want %s", user, err, want)
			}
			equal(t, "the message is kept", a.history(k), "hi")
		}
	})
}

func TestBadInputChangesNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, hi := w.replica(thread.Options{}), llm.User("hi")
		for name, in := range map[string]thread.Input{
			"a model's message": {Message: llm.Assistant("hi")},
			"a forged result":   {Message: llm.Message{Role: llm.RoleUser, Parts: []llm.Part{(&llm.ToolResult{CallID: "c"}).Part()}}},
			"a long ID":         {Message: hi, ID: strings.Repeat("i", 1<<20)},
			"a blank message":   {Message: llm.User(" \n")},
			"a binary ID":       {Message: hi, ID: "\xff"},
			"both":              {Message: hi, Answers: map[string]elicitation.Answer{"1": {}}},
		} {
			if _, err := a.Start(w.ctx, key, in); !callersFault(err) {
				t.Errorf("%s gave %v", name, err)
			}
		}
		if _, limited := errors.AsType[*mcp.LimitError](errOf(a.send(thread.Key{ID: strings.Repeat("i", 1<<20)}, "hi"))); !limited {
			t.Error("a thread's long ID was taken")
		}
		fails(t, "retrying no thread", errOf(a.Retry(w.ctx, key, nil)), store.ErrNotFound)
		equal(t, "keys", len(w.keys("thread/")), 0)

		must(a.Start(w.ctx, thread.Key{ID: strings.Repeat("i", 16<<10)}, thread.Input{Message: hi, ID: strings.Repeat("i", 256)}))
		if _, err := a.Send(w.ctx, key, hi, func(agent.Event) { panic("oops") }); err == nil {
			t.Error("a panic went unreported")
		}
		synctest.Wait()
		equal(t, "the turn of a handler that panicked", a.status(), thread.Done)

		asked := must(a.send(key, "/buy a"))
		for i, err := range []error{
			errOf(a.Answer(w.ctx, key, answer(asked, "approve"), nil)), errOf(a.Answer(w.ctx, key, answer(asked, ""), nil)), errOf(a.Retry(w.ctx, key, nil)),
			errOf(a.List(w.ctx, key.User, thread.ListOptions{After: "junk"})), errOf(a.List(w.ctx, key.User, thread.ListOptions{Limit: -1})),
		} {
			if !callersFault(err) {
				t.Errorf("mistake %d gave %v", i, err)
			}
		}
		equal(t, "the turn after those", a.status(), thread.Waiting)
	})
}

func callersFault(err error) bool {
	_, invalid := errors.AsType[*mcp.ValidationError](err)
	_, limited := errors.AsType[*mcp.LimitError](err)
	return invalid || limited
}

func TestDispatchedTurnGoesStepByStep(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var jobs []thread.Job
		front := w.replica(thread.Options{Dispatch: func(_ context.Context, job thread.Job) error {
			jobs = append(jobs, job)
			return nil
		}})
		a, b := w.pair()
		steps := func(job thread.Job) (all string) {
			for status := thread.Running; status == thread.Running; a, b = b, a {
				status = must(a.Step(w.ctx, job))
				all += string(status[0])
			}
			return all
		}
		front.begin("/echo a/buy b")
		fails(t, "a message between steps", errOf(b.send(key, "hi")), thread.ErrBusy)
		equal(t, "the steps", steps(jobs[0]), "rrrw")
		must(front.Start(w.ctx, key, thread.Input{Answers: answer(must(front.Load(w.ctx, key)), elicitation.Accept)}))
		equal(t, "the answer's job", jobs[1], jobs[0])
		equal(t, "the steps after it", steps(jobs[1]), "rd")
		equal(t, "the replay", front.story(0), "(/echo a/buy b)[running]<lab:echo: 1 bytes>[waiting?][running]<lab:buy: 1 bytes>got a and b[done]")

		front.begin("/echo c")
		equal(t, "a late step of the turn before", steps(jobs[0]), "d")
		must(a.Step(w.ctx, thread.Job{Key: key, Turn: jobs[0].Turn, Stop: true}))
		equal(t, "after a late stop", front.status(), thread.Running)
		check(front.Stop(w.ctx, key))
		equal(t, "the stop's job", jobs[3].Stop, true)
		equal(t, "a step after it", steps(jobs[2]), "s")
		equal(t, "the calls", w.calls(), "echo a, buy b")
	})
}

func TestALeaseIsGivenBackAfterEachWriteThatLosesItsReply(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a := w.replica(thread.Options{})
		a.line.around = func(string, func()) error { a.line.down.Store(true); return errDown }
		fails(t, "a message that is not stored", errOf(a.send(key, "one")), thread.ErrStore)
		synctest.Wait()

		a.line.down.Store(false)
		a.line.around = func(_ string, put func()) error { put(); a.line.around = nil; return errDown }
		fails(t, "a message that is stored", errOf(a.send(key, "two")), thread.ErrStore)
		synctest.Wait()
		equal(t, "the retry", must(a.Retry(w.ctx, key, nil)).Text, "re: two")
	})
}
