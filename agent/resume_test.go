package agent_test

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
	"github.com/patchbay/patchbay/test/resumetest"
)

func TestResumeAcrossProcesses(t *testing.T) {
	resumetest.Run(t, (*testing.T).TempDir, func(_ *testing.T, dir string) store.Store { return must(store.OpenDir(dir)) })
}

// replica returns an agent that suspends at forms, and at calls whose text starts with "?".
func (l *lab) replica(t *testing.T, user string, shared store.Store, script ...mcptest.Reply) *agent.Agent {
	s := l.connect(t, &session.Options{User: user, Handlers: client.Handlers{Elicitation: agent.SuspendElicitation(elicitation.Handler{})}})
	return must(agent.New(s, agent.Options{Provider: mcptest.NewModel(script...), Store: shared, Approve: func(_ context.Context, c agent.Call) error {
		if strings.Contains(string(c.Arguments), `"?`) {
			return client.ErrSuspend
		}
		return nil
	}}))
}

type answers = map[string]elicitation.Answer

var yes, no = elicitation.Answer{Action: elicitation.Accept}, elicitation.Answer{Action: elicitation.Decline}

func TestQuestionsAreAnsweredOneByOne(t *testing.T) {
	l, shared, ctx := newLab(t), store.NewMemory(), t.Context()
	bot := l.replica(t, "u", shared, calls("echo a", "echo ?b", "echo ?c", "ask ?d"), mcptest.Say("ok"))
	res := must(bot.Run(ctx, nil, hello, nil))
	id, q := res.Suspension.ID, res.Suspension.Questions
	expectReplies(t, res.Conversation, "echo a", "not approved", "not approved", "not approved")

	res = must(bot.Resume(ctx, id, answers{q[0].ID: yes, q[2].ID: yes}, nil))
	form := res.Suspension.Questions[1]
	if res.Suspension.ID != id || res.Suspension.Questions[0].ID != q[1].ID || form.Form.Origin.Server != "lab" {
		t.Fatalf("got %+v", res.Suspension)
	}

	before := must(shared.Get(ctx, "agent/turn/u/"+id))
	_, stale := bot.Resume(ctx, id, answers{q[2].ID: yes}, nil)
	_, unfit := bot.Resume(ctx, id, answers{q[1].ID: yes, form.ID: yes}, nil)
	_, blank := bot.Resume(ctx, id, answers{q[1].ID: {}}, nil)
	_, none := bot.Resume(ctx, id, nil, nil)
	_, foreign := l.replica(t, "other", shared).Resume(ctx, id, answers{q[1].ID: yes}, nil)
	if _, ok := errors.AsType[*mcp.ValidationError](unfit); !ok || !errors.Is(stale, agent.ErrAnswered) || blank == nil || none == nil || !errors.Is(foreign, store.ErrNotFound) {
		t.Errorf("bad answers gave %q", []error{stale, unfit, blank, none, foreign})
	}
	if must(shared.Get(ctx, "agent/turn/u/"+id)).Revision != before.Revision {
		t.Error("a refused resume changed the turn")
	}

	res = must(bot.Resume(ctx, id, answers{q[1].ID: no, form.ID: {Action: elicitation.Accept, Values: map[string]any{"color": "red"}}}, nil))
	expectReplies(t, res.Conversation, "echo a", "echo ?b", "did not approve", "red")
	l.expectRan(t, "ask ?d", "echo ?b", "echo a")
	if kept := must(bot.Lookup(ctx, id)); res.Suspension != nil || kept.Suspension != nil || kept.Text != "ok" || kept.Steps != 2 {
		t.Errorf("got %+v, and the store has %+v", res, kept)
	}
}

func TestNewMessageAbandonsTheTurn(t *testing.T) {
	l, ctx := newLab(t), t.Context()
	bot := l.replica(t, "u", store.NewMemory(), calls("echo ?a", "echo ?b"), mcptest.Say("fine"))
	var conv agent.Conversation
	waiting := must(bot.Run(ctx, &conv, hello, nil)).Suspension
	must(bot.Resume(ctx, waiting.ID, answers{waiting.Questions[0].ID: yes}, nil)) // conv does not hear of it
	must(bot.Run(ctx, &conv, llm.User("never mind"), nil))
	if _, err := bot.Resume(ctx, waiting.ID, answers{waiting.Questions[1].ID: yes}, nil); !errors.Is(err, agent.ErrAnswered) || conv.Suspended != "" {
		t.Errorf("got %v", err)
	}
	expectReplies(t, &conv, "echo ?a", "not approved")
	l.expectRan(t, "echo ?a")
}

func TestOlderServersCannotWait(t *testing.T) {
	l := newLab(t)
	old := inProcess("lab", l.Server)
	old.Protocol = mcp.Protocol20251125
	term := &elicitation.Terminal{In: strings.NewReader("blue\ny\n"), Out: io.Discard}
	s := must(session.Connect(t.Context(), []session.Server{old}, &session.Options{Handlers: client.Handlers{Elicitation: agent.SuspendElicitation(term.Handler())}}))
	defer s.Close()
	bot := must(agent.New(s, agent.Options{Provider: mcptest.NewModel(calls("ask"), mcptest.Say("ok")), Store: store.NewMemory()}))
	expectReplies(t, must(bot.Run(t.Context(), nil, hello, nil)).Conversation, "blue")
}

// flaky is a store that refuses writes while fail says so.
type flaky struct {
	store.Store
	fail func() bool
}

func (f flaky) Put(ctx context.Context, key string, value []byte, opts store.PutOptions) (store.Revision, error) {
	if f.fail() {
		return "", io.ErrShortWrite
	}
	return f.Store.Put(ctx, key, value, opts)
}

// A replica that can write nothing more is, to the others, one that has died.
func TestDeathAtEveryWriteRunsNothingTwice(t *testing.T) {
	for writes, survived := 0, false; !survived; writes++ {
		synctest.Test(t, func(t *testing.T) {
			l, shared, ctx := newLab(t), store.NewMemory(), t.Context()
			next := mcptest.Reply{Func: func(_ context.Context, req *llm.Request) mcptest.Reply {
				if len(req.Messages) == 3 {
					return calls("echo c")
				}
				return mcptest.Say("ok")
			}}
			waiting := must(l.replica(t, "u", shared, calls("echo a", "echo ?b")).Run(ctx, nil, hello, nil)).Suspension
			approval, left := answers{waiting.Questions[0].ID: yes}, writes
			_, err := l.replica(t, "u", flaky{shared, func() bool { left--; return left < 0 }}, next, next).Resume(ctx, waiting.ID, approval, nil)
			if survived = err == nil; !survived {
				time.Sleep(time.Minute)
				if res := must(l.replica(t, "u", shared, next, next).Resume(ctx, waiting.ID, approval, nil)); res.Text != "ok" {
					t.Errorf("after %d writes: got %+v", writes, res)
				}
			}
			l.expectRan(t, "echo ?b", "echo a", "echo c")
		})
		if t.Failed() {
			return
		}
	}
}

func TestLeaseIsRenewedAndFences(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, shared, ctx := newLab(t), store.NewMemory(), t.Context()
		var cutOff atomic.Bool
		first := l.replica(t, "u", flaky{shared, cutOff.Load}, calls("echo ?a"), mcptest.Reply{Hang: true})
		second := l.replica(t, "u", shared, mcptest.Reply{Err: io.EOF}, mcptest.Say("ok"))
		var conv agent.Conversation
		waiting := must(first.Run(ctx, &conv, hello, nil)).Suspension
		ended := make(chan error)
		go func() {
			_, err := first.Resume(ctx, waiting.ID, answers{waiting.Questions[0].ID: yes}, nil)
			ended <- err
		}()

		time.Sleep(time.Hour)
		_, resumeErr := second.Resume(ctx, waiting.ID, nil, nil)
		if _, runErr := second.Run(ctx, &conv, hello, nil); !errors.Is(resumeErr, agent.ErrBusy) || !errors.Is(runErr, agent.ErrBusy) {
			t.Errorf("beside a living replica: %v, %v", resumeErr, runErr)
		}

		cutOff.Store(true)
		time.Sleep(time.Minute)
		if res, err := second.Resume(ctx, waiting.ID, nil, nil); !errors.Is(err, io.EOF) || res.Suspension == nil {
			t.Errorf("with a failing model: %+v, %v", res, err)
		}
		expectReplies(t, must(second.Resume(ctx, waiting.ID, nil, nil)).Conversation, "echo ?a")
		cutOff.Store(false)
		if err := <-ended; !errors.Is(err, agent.ErrBusy) || must(second.Lookup(ctx, waiting.ID)).Text != "ok" {
			t.Errorf("the replica that came back got %v", err)
		}
		l.expectRan(t, "echo ?a")

		time.Sleep(8 * 24 * time.Hour)
		if _, err := second.Lookup(ctx, waiting.ID); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("after its retention: %v", err)
		}
	})
}

func TestSuspendingIntoABrokenStoreFails(t *testing.T) {
	res, err := newLab(t).replica(t, "u", flaky{store.NewMemory(), func() bool { return true }}, calls("echo a", "echo ?b")).Run(t.Context(), nil, hello, nil)
	if !errors.Is(err, io.ErrShortWrite) || res.Suspension != nil {
		t.Errorf("got %+v, %v", res, err)
	}
	expectReplies(t, res.Conversation, "echo a", "not approved")
}

func TestTurnFormat(t *testing.T) {
	l, shared, ctx := newLab(t), store.NewMemory(), t.Context()
	bot := l.replica(t, "u", shared, mcptest.Say("ok"))
	v1 := string(must(os.ReadFile("testdata/turn-v1.json")))
	for data, want := range map[string]error{
		v1[:len(v1)/2]: store.ErrDamaged,
		strings.Replace(v1, `"version": 1`, `"version": 3`, 1): store.ErrNewerFormat,
		strings.Replace(v1, `"needs_approval"`, `"done"`, 1):   store.ErrDamaged,
		strings.Replace(v1, `"suspended"`, `"lost"`, 1):        store.ErrDamaged,
	} {
		revision := must(shared.Put(ctx, "agent/turn/u/T", []byte(data), store.PutOptions{}))
		_, resumeErr := bot.Resume(ctx, "T", answers{"1": yes}, nil)
		_, runErr := bot.Run(ctx, &agent.Conversation{Suspended: "T"}, hello, nil)
		if !errors.Is(resumeErr, want) || !errors.Is(runErr, want) || must(shared.Get(ctx, "agent/turn/u/T")).Revision != revision {
			t.Errorf("got %v and %v, want %v and no write", resumeErr, runErr, want)
		}
	}
	must(shared.Put(ctx, "agent/turn/u/T", []byte(v1), store.PutOptions{}))
	res := must(bot.Resume(ctx, "T", answers{"1": yes}, nil))
	if q := res.Suspension.Questions; len(q) != 1 || q[0].ID != "2.1" || q[0].Form.Fields[0].Name != "color" {
		t.Errorf("the open questions are %+v", q)
	}
	expectReplies(t, res.Conversation, "echo a", "echo ?b", "asked the user")
	l.expectRan(t, "echo ?b")
}

// lockstep is a store whose reads return only once all the expected ones are made.
type lockstep struct {
	store.Store
	readers *sync.WaitGroup
}

func (l lockstep) Get(ctx context.Context, key string) (store.Item, error) {
	defer l.readers.Wait()
	defer l.readers.Done()
	return l.Store.Get(ctx, key)
}

func TestOfResumesThatAllFindTheTurnFreeOneGoesOn(t *testing.T) {
	const racers = 8
	l, shared := newLab(t), lockstep{store.NewMemory(), new(sync.WaitGroup)}
	bot := l.replica(t, "u", shared, calls("echo ?a"), mcptest.Say("ok"))
	waiting := must(bot.Run(t.Context(), nil, hello, nil)).Suspension
	shared.readers.Add(racers)
	var wg sync.WaitGroup
	var lost atomic.Int32
	for range racers {
		wg.Go(func() {
			if _, err := bot.Resume(t.Context(), waiting.ID, answers{waiting.Questions[0].ID: yes}, nil); errors.Is(err, agent.ErrBusy) {
				lost.Add(1)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
	if wg.Wait(); lost.Load() != racers-1 {
		t.Errorf("%d of %d gave way", lost.Load(), racers)
	}
	l.expectRan(t, "echo ?a")
}

func TestWaitingForApprovalIsNoFailure(t *testing.T) {
	s := newLab(t).connect(t, &session.Options{
		Policy:   session.Policy{Approve: []string{"echo"}},
		Approver: func(context.Context, *session.Call) error { return client.ErrSuspend },
	})
	bot := must(agent.New(s, agent.Options{Provider: mcptest.NewModel(calls("echo a")), Store: store.NewMemory()}))
	var finished client.Result
	res := must(bot.Run(t.Context(), nil, hello, func(e agent.Event) {
		if e.Kind == agent.ToolFinished {
			finished = e.Result
		}
	}))
	if _, ok := errors.AsType[*client.Suspended](finished.Err); !ok || finished.Outcome != client.Canceled || res.Suspension == nil {
		t.Errorf("the call finished with %+v, and the turn with %+v", finished, res)
	}
}
