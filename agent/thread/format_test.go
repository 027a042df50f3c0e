package thread_test

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/store"
)

var writeSample = flag.String("write-sample", "", "write a store's keys to this file, as the sample of a new format version")

func TestBytesWrittenGrowWithTheConversation(t *testing.T) {
	message := "/buy " + strings.Repeat("x", 330) // said, called, returned and repeated: 1.3 KB a turn
	for name, turnOn := range map[string]func(*world, *replica) func(){
		"thread": func(w *world, r *replica) func() {
			return func() { must(r.Answer(w.ctx, key, answer(must(r.send(key, message)), elicitation.Accept), nil)) }
		},
		"plain Agent": func(w *world, r *replica) func() {
			bot, conv := w.plainAgent(r, "ada"), new(agent.Conversation)
			return func() {
				asked := must(bot.Run(w.ctx, conv, llm.User(message), nil))
				conv = must(bot.Resume(w.ctx, asked.Suspension.ID, answer(asked, elicitation.Accept), nil)).Conversation
			}
		},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			r := w.replica(thread.Options{})
			turn, written := turnOn(w, r), []int64{0}
			for range *turns {
				turn()
				written = append(written, r.line.written.Load())
			}
			tenth, all := written[*turns/10], written[*turns]
			t.Logf("%s: %d approved turns write %d bytes, and %d write %d", name, *turns/10, tenth, *turns, all)
			if all > 25_000*int64(*turns) || all > 15*tenth {
				t.Errorf("%s: too many", name)
			}
		})
	}
}

func TestLongThreadIsReadOnlyOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := w.pair()
		long := strings.Repeat("x", 2000)
		for range 30 {
			must(a.send(key, long)).Conversation.Messages[0].Parts[0].Text = "a program's own copy"
		}
		must(b.send(key, "elsewhere"))
		before := a.line.reads.Load()
		equal(t, "the history", a.history(key), strings.Repeat(long+" | re: "+long+" | ", 30)+"elsewhere | re: elsewhere")
		if reads := a.line.reads.Load() - before; reads > 8 {
			t.Errorf("%d reads", reads)
		}
		equal(t, "messages in a replay", strings.Count(a.story(0), "("), 31)

		check(b.Delete(w.ctx, key))
		must(b.send(key, "anew"))
		equal(t, "a new thread under the key", a.history(key), "anew | re: anew")
	})
}

var turns = flag.Int("turns", 50, "approved turns in the test of bytes written")

// sample returns a world whose store has what an earlier release wrote: a thread,
// and a turn outside any, both waiting for approval.
func sample(t testing.TB, edit func(key, value string) string) *world {
	w := newWorld(t)
	var items map[string]string
	check(json.Unmarshal(must(os.ReadFile("testdata/thread-v1-turn-v2.json")), &items))
	for k, value := range items {
		if value = edit(k, value); value != "" {
			must(w.store.Put(w.ctx, k, []byte(value), store.PutOptions{}))
		}
	}
	return w
}

func TestStoredSample(t *testing.T) {
	messages := []string{"/echo " + strings.Repeat("long ", 150), "/buy a"}
	if *writeSample != "" {
		inWorld(t, func(_ *testing.T, w *world) {
			r, conv, items := w.replica(thread.Options{}), new(agent.Conversation), map[string]string{}
			for _, text := range messages {
				must(r.send(key, text))
				must(w.plainAgent(r, "ada").Run(w.ctx, conv, llm.User(text), nil))
			}
			for _, k := range append(w.keys("thread/"), w.keys("agent/")...) {
				items[k] = string(must(w.store.Get(w.ctx, k)).Value)
			}
			check(os.WriteFile(*writeSample, must(json.MarshalIndent(items, "", " ")), 0o600))
		})
	}
	w := sample(t, func(_, value string) string { return value })
	r, yes := w.replica(thread.Options{}), map[string]elicitation.Answer{"1": {Action: elicitation.Accept}}
	equal(t, "the replay", strings.HasSuffix(r.story(0), "long [done](/buy a)[running][waiting?]"), true)
	plain := strings.TrimPrefix(w.keys("agent/turn/")[0], "agent/turn/ada/")
	for _, res := range []*agent.Result{must(r.Answer(w.ctx, key, yes, nil)), must(w.plainAgent(r, "ada").Resume(w.ctx, plain, yes, nil))} {
		equal(t, "the first message and the answer", res.Conversation.Messages[0].Text()+res.Text, messages[0]+"got a")
	}
}

func TestUnreadableThreadIsReportedAndKept(t *testing.T) {
	for _, c := range []struct {
		in, from, to string
		want         error
	}{
		{"/head/", `{"version":1`, `{"version":2`, store.ErrNewerFormat},
		{"/part/", `{"version":1`, `{"version":2`, store.ErrNewerFormat},
		{"/head/", `"sealed":`, `"sealed":9`, store.ErrDamaged},
		{"/head/", `}`, ``, store.ErrDamaged},
		{"/part/", `long`, `lung`, store.ErrDamaged},
	} {
		w := sample(t, func(k, value string) string {
			if strings.Contains(k, c.in) {
				return strings.Replace(value, c.from, c.to, 1)
			}
			return value
		})
		r := w.replica(thread.Options{})
		fails(t, "loading with "+c.to, errOf(r.Load(w.ctx, key)), c.want)
		fails(t, "sending with "+c.to, errOf(r.send(key, "hi")), c.want)
		equal(t, "bytes written", r.line.written.Load(), 0)
		must(r.send(thread.Key{User: key.User}, "hi"))
		page, _ := r.List(w.ctx, key.User, thread.ListOptions{})
		equal(t, "the user's other thread", page.Threads[0].Title, "hi")
		check(r.Erase(w.ctx, key.User))
		equal(t, "keys after Erase", len(w.keys("thread/")), 0)
	}
}

func FuzzHead(f *testing.F) {
	sample(f, func(k, value string) string {
		if strings.Contains(k, "/head/") {
			f.Add(value)
		}
		return ""
	})
	f.Fuzz(func(t *testing.T, head string) {
		w := sample(t, func(k, value string) string {
			if strings.Contains(k, "/head/") {
				return head
			}
			return value
		})
		r := w.replica(thread.Options{})
		res, err := r.Load(w.ctx, key)
		if err == nil {
			err = res.Conversation.Validate()
		}
		if err == nil && r.status() != thread.Running { // or Follow would wait
			for _, err = range r.Follow(w.ctx, key, 0) {
				continue
			}
		}
		if err != nil && !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrNewerFormat) && !errors.Is(err, store.ErrNotFound) {
			t.Fatal(err)
		}
	})
}
