package thread_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/store"
)

func TestListRenameDelete(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := w.pair()
		for _, id := range []string{"1", "2", "3", "4", "2"} {
			time.Sleep(time.Second)
			must(a.send(thread.Key{User: "ada", ID: id}, " about\n"+id))
		}
		must(a.send(thread.Key{User: "bob"}, strings.Repeat("é", 5000)))
		equal(t, "a long title", must(a.List(w.ctx, "bob", thread.ListOptions{})).Threads[0].Title, strings.Repeat("é", 79)+"…")
		time.Sleep(time.Second)
		a.begin("/wait a")
		check(b.Rename(w.ctx, key, "renamed"))
		close(w.gate)
		synctest.Wait()
		check(b.Delete(w.ctx, thread.Key{User: "ada", ID: "3"}))
		check(b.Delete(w.ctx, thread.Key{User: "ada", ID: "3"}))

		var listed string
		for opts := (thread.ListOptions{Limit: 3}); ; {
			page := must(b.List(w.ctx, "ada", opts))
			for _, info := range page.Threads {
				listed += fmt.Sprintf("%s=%s(%s) ", info.ID, info.Title, info.Status)
			}
			if opts.After, listed = page.Next, listed+"|"; page.Next == "" {
				break
			}
		}
		equal(t, "the pages", listed, "chat=renamed(done) 2=about 2(done) 4=about 4(done) |1=about 1(done) |")

		check(b.Rename(w.ctx, key, strings.Repeat("t", 1024)))
		must(b.List(w.ctx, "ada", thread.ListOptions{Limit: 1000}))
		for _, err := range []error{
			b.Rename(w.ctx, key, strings.Repeat("t", 1<<20)), b.Rename(w.ctx, thread.Key{}, "none"),
			errOf(b.List(w.ctx, "ada", thread.ListOptions{Limit: 1 << 30})), errOf(b.List(w.ctx, "ada", thread.ListOptions{After: "?"})),
		} {
			equal(t, "bad input was taken", err == nil, false)
		}
	})
}

func TestNoNameReachesAnothersThread(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a := w.replica(thread.Options{})
		names := []string{"", "a", "A", "a/", "a/b", "a%2Fb", "..", "a\x00", "\xff", "\xfe", "*"}
		for _, user := range names {
			for _, id := range names {
				must(a.send(thread.Key{User: user, ID: id}, fmt.Sprintf("%x+%x", user, id)))
			}
		}
		for _, user := range names {
			page := must(a.List(w.ctx, user, thread.ListOptions{}))
			equal(t, "threads", len(page.Threads), len(names))
			for _, info := range page.Threads {
				text := fmt.Sprintf("%x+%x", user, info.ID)
				equal(t, "the history", a.history(thread.Key{User: user, ID: info.ID}), text+" | re: "+text)
			}
			check(a.Erase(w.ctx, user))
		}
		equal(t, "keys that are left", len(w.keys("thread/")), 0)
	})
}

func TestRewind(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := w.pair()
		say := func(id, text string) {
			a.story(must(a.Start(w.ctx, key, thread.Input{ID: id, Message: llm.User(text)})))
		}
		say("1", "one")
		say("2", "/big two")
		say("3", "/buy three")
		asked := must(a.Load(w.ctx, key))
		check(b.Rewind(w.ctx, key, "2"))
		fails(t, "an answer from before", errOf(a.Answer(w.ctx, key, answer(asked, elicitation.Accept), nil)), thread.ErrAnswered)
		fails(t, "a message that is gone", b.Rewind(w.ctx, key, "3"), store.ErrNotFound)
		equal(t, "kept results", len(must(a.Load(w.ctx, key)).Conversation.Memory.Kept), 0)
		say("2", "again")
		equal(t, "the history", b.history(key), "one | re: one | again | re: again")
		equal(t, "the replay", b.story(0), "(one)[running]re: one[done][rewound](again)[running]re: again[done]")

		check(b.Rewind(w.ctx, key, "1"))
		equal(t, "the empty history", b.history(key), "")
		must(a.Start(w.ctx, key, thread.Input{ID: "1", Message: llm.User("slowly")}))
		fails(t, "rewinding a running turn", b.Rewind(w.ctx, key, "1"), thread.ErrBusy)
	})
}

func TestLiveThreadOutlastsItsRetention(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const day = 24 * time.Hour
		must(w.replica(thread.Options{}).send(key, "/big first")) // from before there was a retention
		a := w.replica(thread.Options{Retention: 10 * day})
		for _, wait := range []time.Duration{9, 9, 1, 9, 9, 2, 2, 2, 9, 9} {
			time.Sleep(wait * day)
			must(a.send(key, strings.Repeat("long ", 500)))
		}
		found := must(a.send(key, `/search_result {"id":"c1","query":"needle"}`)).Text
		equal(t, "the first result is still kept", strings.Contains(found, "needle first"), true)
		equal(t, "the replay", strings.HasPrefix(a.story(0), "(/big first)[running]<lab:big: 210012 bytes>"), true)
		time.Sleep(10 * day)
		fails(t, "after the retention", errOf(a.Load(w.ctx, key)), store.ErrNotFound)
		time.Sleep(10 * day)
		equal(t, "keys that are left", len(w.keys("thread/")), 0)
	})
}

// plainAgent is an Agent outside any thread, on the same store.
func (w *world) plainAgent(r *replica, user string) *agent.Agent {
	s, release, err := r.Session(w.ctx, user)
	check(err)
	w.t.Cleanup(release)
	return must(agent.New(s, agent.Options{Provider: w, Store: r.line, Approve: func(_ context.Context, call agent.Call) error {
		if call.Tool.NeedsApproval {
			return client.ErrSuspend
		}
		return nil
	}}))
}

func TestEraseLeavesNothing(t *testing.T) {
	for _, owner := range []string{"the same replica", "another", "one that stalls"} {
		inWorld(t, func(t *testing.T, w *world) {
			a, b := w.pair()
			if owner == "the same replica" {
				b = a
			}
			var stalled atomic.Bool
			woken := make(chan struct{})
			a.line.around = func(_ string, put func()) error {
				if stalled.Load() {
					<-woken
				}
				put()
				return nil
			}
			secret, bob := strings.Repeat("secret", 1000), thread.Key{User: "ada2"}
			must(a.send(bob, "/big bob"))
			bobs := len(w.keys("thread/"))
			must(a.send(thread.Key{User: "ada", ID: "other"}, "/big secret/buy secret"))
			must(w.plainAgent(a, "ada").Run(w.ctx, nil, llm.User("/big secret/buy secret"), nil))
			ended := make(chan error, 1)
			go func() { ended <- errOf(a.send(key, "/wait "+secret+"/echo b")) }()
			synctest.Wait()
			if owner == "one that stalls" {
				stalled.Store(true)
				close(w.gate)
			}

			check(b.Erase(w.ctx, "ada"))
			close(woken)
			fails(t, owner, <-ended, thread.ErrStopped)
			time.Sleep(time.Minute)
			for _, k := range w.keys("") {
				if bytes.Contains(must(w.store.Get(w.ctx, k)).Value, []byte("secret")) {
					t.Errorf("with %s, %s is left", owner, k)
				}
			}
			equal(t, "keys of threads", len(w.keys("thread/")), bobs)
			equal(t, "keys of agents", len(w.keys("agent/")), 0)
			equal(t, "a later call ran", strings.Contains(w.calls(), "echo"), false)
			equal(t, "another user's thread", strings.HasPrefix(a.history(bob), "/big bob"), true)
		})
	}
}

func TestImportTakesOverASuspendedTurn(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, conv := w.replica(thread.Options{}), new(agent.Conversation)
		bot := w.plainAgent(a, "ada")
		must(bot.Run(w.ctx, conv, llm.User("/big old"), nil))
		asked := must(bot.Run(w.ctx, conv, llm.User(`/buy a/search_result {"id":"c1","query":"needle"}`), nil))
		check(a.Import(w.ctx, key, conv))
		fails(t, "a second import", a.Import(w.ctx, key, conv), thread.ErrExists)
		fails(t, "the old way", errOf(bot.Resume(w.ctx, conv.Suspended, answer(asked, elicitation.Accept), nil)), agent.ErrAnswered)
		equal(t, "the turn's ID", must(a.Load(w.ctx, key)).Suspension.ID, conv.Suspended)
		story := a.story(0)
		equal(t, story[:40], strings.HasPrefix(story, "(/big old)<lab__big: ") && strings.HasSuffix(story, "})[waiting?]"), true)
		res := must(a.Answer(w.ctx, key, answer(asked, elicitation.Accept), nil))
		equal(t, res.Text, strings.HasPrefix(res.Text, "got a and") && strings.Contains(res.Text, "needle old"), true)
	})
}

func TestEraseDoesNotWaitForAStuckTool(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		stuck := must(agent.Func("is_stuck", "", func(context.Context, struct{}) (string, error) {
			<-w.gate
			return strings.Repeat("secret", 20_000), nil
		}))
		a := w.replica(thread.Options{Agent: agent.Options{Tools: []agent.Tool{stuck}}})
		a.begin("/is_stuck {}/echo b")
		began := time.Now()
		check(a.Erase(w.ctx, key.User))
		equal(t, "Erase was prompt", time.Since(began) < 3*time.Second, true)
		equal(t, "keys after Erase", len(w.keys("thread/")), 0)

		equal(t, "a new thread under the key", must(a.send(key, "anew")).Text, "re: anew")
		keys := len(w.keys("thread/"))
		close(w.gate)
		time.Sleep(time.Minute)
		equal(t, "keys after the tool has ended", len(w.keys("thread/")), keys)
		equal(t, "the history and the calls", a.history(key)+w.calls(), "anew | re: anew")
	})
}
