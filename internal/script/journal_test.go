package script

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/store"
)

// A keeper stands for the agent, which keeps a script's journal and results.
// Calls of "ask" wait until it is told yes.
type keeper struct {
	journal []json.RawMessage
	yes     bool

	mu      sync.Mutex
	results map[int]client.Result
	sent    []string
	asked   []string
}

func (k *keeper) run(t *testing.T, limits Limits, code string) client.Result {
	k.asked = nil
	first, secondIsIn := len(k.journal) == 0, make(chan struct{})
	s := with(code, func(_ context.Context, c Call) client.Result {
		if c.Name == "slow" && first {
			<-secondIsIn
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		if r, ok := k.results[c.N]; ok {
			return r
		}
		if c.Name == "ask" && !k.yes {
			k.asked = append(k.asked, string(c.Arguments))
			return client.Failed(&client.Suspended{})
		}
		if k.results == nil {
			k.results = map[int]client.Result{}
		}
		k.sent, k.results[c.N] = append(k.sent, c.Name+string(c.Arguments)), text(c.Name)
		return k.results[c.N]
	})
	s.Journal = slices.Clone(k.journal)
	s.Note = func(entry json.RawMessage) {
		if k.journal = append(k.journal, entry); len(k.journal) == 2 {
			close(secondIsIn)
		}
	}
	return execute(t, limits, s)
}

func wantSuspended(t *testing.T, r client.Result) {
	t.Helper()
	if _, ok := errors.AsType[*client.Suspended](r.Err); !ok {
		t.Fatalf("not suspended: %s", r.Text())
	}
}

func TestAReplayHasTheSameOrderTimeAndRandomNumbers(t *testing.T) {
	const code = `const order = []
		await Promise.all(["slow", "quick"].map(async name => order.push(await tools[name](), Date.now())))
		console.log("once")
		const args = {order, random: Math.random(), now: new Date()}
		await tools.ask(args)
		return args`
	k := new(keeper)
	wantSuspended(t, k.run(t, Limits{}, code))
	asked := k.asked[0]
	wantSuspended(t, k.run(t, Limits{}, code))
	k.yes = true
	r := k.run(t, Limits{}, code)
	if told(r) != "once\n"+asked || !strings.HasPrefix(asked, `{"order":["quick"`) {
		t.Errorf("asked about %s, and told %s", asked, told(r))
	}
	if want := []string{"quick{}", "slow{}", "ask" + asked}; !slices.Equal(k.sent, want) || len(k.journal) != 4 {
		t.Errorf("sent %q, with %d steps", k.sent, len(k.journal))
	}
}

func TestCallsThatWaitTogetherAreAskedTogether(t *testing.T) {
	k := new(keeper)
	wantSuspended(t, k.run(t, Limits{CallsAtOnce: 2}, `await Promise.all([...[1, 2, 3, 4].map(n => tools.ask({n})), tools.read().then(() => tools.ask({n: 5}))])`))
	if len(k.asked) != 5 {
		t.Errorf("asked %q", k.asked)
	}
}

func TestAReplayThatDivergesSendsNothing(t *testing.T) {
	for _, changed := range []string{
		`await tools.write({n: 9}); await tools.ask()`,
		`await tools.write({n: 1}); await tools.ask({more: 1})`,
		`tools.write({n: 1}); return 1`,
		`return 1`,
	} {
		k := new(keeper)
		wantSuspended(t, k.run(t, Limits{}, `await tools.write({n: 1}); await tools.ask()`))
		k.yes = true
		r := k.run(t, Limits{}, changed)
		if wantTold(t, r, client.ToolError, "diverged", `write {"n":1}: succeeded`); len(k.sent) != 1 {
			t.Errorf("%s: sent %q", changed, k.sent)
		}
	}
}

func TestWithoutAJournalACallCannotWait(t *testing.T) {
	r := execute(t, Limits{}, with(`await tools.ask()`, func(context.Context, Call) client.Result { return client.Failed(&client.Suspended{}) }))
	wantTold(t, r, client.ToolError, "stopped at a question")
}

func TestAJournalOfVersion1Replays(t *testing.T) {
	k := &keeper{yes: true, results: map[int]client.Result{1: text("stored")}}
	const code = `const r = await tools.write({random: Math.random(), now: Date.now()}); await tools.ask({r, now: Date.now()}); return "resumed"`
	if err := json.Unmarshal(must(os.ReadFile("testdata/journal-v1.json")), &k.journal); err != nil {
		t.Fatal(err)
	}
	if wantTold(t, k.run(t, Limits{}, code), client.OK, "resumed"); len(k.sent) != 1 {
		t.Errorf("sent %q", k.sent)
	}
}

func TestAJournalThatCannotBeReadIsRefused(t *testing.T) {
	for entry, want := range map[string]error{`{"version":2,"time":"soon"}`: store.ErrNewerFormat, `{"time":1}`: store.ErrDamaged, `[`: store.ErrDamaged} {
		k := &keeper{journal: []json.RawMessage{[]byte(entry)}}
		if r := k.run(t, Limits{}, `await tools.write()`); !errors.Is(r.Err, want) || k.sent != nil {
			t.Errorf("%s: %v, and sent %q", entry, r.Err, k.sent)
		}
	}
}

func FuzzJournal(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/journal-v1.json")))
	f.Add([]byte(`[{"version":1,"seed":"1","made":"x"},{"call":-1,"made":"x"}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var entries []json.RawMessage
		_ = json.Unmarshal(data, &entries)
		var j journal
		switch err := j.read(entries); {
		case err == nil && len(j.earlier) != len(entries):
			t.Errorf("%d entries gave %d steps", len(entries), len(j.earlier))
		case err != nil && !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrNewerFormat):
			t.Error(err)
		}
	})
}
