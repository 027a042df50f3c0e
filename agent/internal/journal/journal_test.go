package journal

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/store"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// mutate changes a turn in any way, also in those that no loop does.
func mutate(r *rand.Rand, t *state.Turn) {
	word := fmt.Sprint(r.IntN(1000))
	switch n := r.IntN(12); {
	case n == 0:
		t.Messages = append(t.Messages, llm.User(word))
	case n == 1:
		t.Messages = slices.Clip(t.Messages[:r.IntN(len(t.Messages)+1)])
	case n == 2:
		t.Steps, t.Memory.Kept = r.IntN(2), map[string]string{word: word}
	case n == 3 && replied(t):
		t.Messages, t.Calls = append(t.Messages, t.Replies()), nil
	case n == 4 || len(t.Calls) == 0:
		t.Calls = append(t.Calls, &state.Call{ID: word, Arguments: json.RawMessage(`{"z":9007199254740993,"a":` + word + `}`)})
	case n < 8:
		t.Calls[r.IntN(len(t.Calls))].Finish(&llm.ToolResult{CallID: word}, nil)
	default:
		c := t.Calls[r.IntN(len(t.Calls))]
		if c.Notes = append(c.Notes, json.RawMessage(word)); c.Inner == nil {
			c.Inner = new(state.Turn)
		} else {
			mutate(r, c.Inner)
		}
	}
}

func TestChangesAddUpToTheTurn(t *testing.T) {
	encode := func(t *state.Turn) string {
		return strings.ReplaceAll(string(must(json.Marshal(t))), `"messages":[]`, `"messages":null`)
	}
	for seed := range uint64(40) {
		r, live, read := rand.New(rand.NewPCG(seed, 0)), new(state.Turn), new(state.Turn)
		for range 40 {
			saved := live.Clone()
			for range r.IntN(4) {
				mutate(r, live)
			}
			var changes []Change
			if err := json.Unmarshal(must(json.Marshal(must(Diff(saved, live)))), &changes); err != nil {
				t.Fatal(err)
			}
			for _, c := range changes {
				if err := c.Apply(read); err != nil {
					t.Fatal(err)
				}
			}
			if encode(read) != encode(live) {
				t.Fatalf("seed %d:\n got %s\nwant %s", seed, encode(read), encode(live))
			}
		}
	}
}

func TestEntriesFromAnyIndex(t *testing.T) {
	log := Log[int]{Store: store.NewMemory(), Key: "head", Prefix: "part/", Version: 1}
	const entries = 3 * groupSize * 2
	for i := range entries {
		if err := log.Append(t.Context(), i, 0, Entry{Data: fmt.Appendf(nil, `"%0*d"`, segmentBytes/2, i)}); err != nil {
			t.Fatal(err)
		}
	}
	for from := range entries {
		got := must(log.Entries(t.Context(), from))
		if len(got) != entries-from || !strings.HasSuffix(string(got[0]), fmt.Sprintf(`0%d"`, from)) {
			t.Errorf("from %d there are %d entries", from, len(got))
		}
	}
}

func TestSharedHistoryLastsAsLongAsItsLatestTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared, turn := store.NewMemory(), new(state.Turn)
		for i := range 10 {
			turn.Messages = append(turn.Messages, llm.User(strings.Repeat("x", segmentBytes)))
			if err := NewTurn(shared, "ada", fmt.Sprint(i)).Save(t.Context(), state.Suspended, turn, 0, time.Hour); err != nil {
				t.Fatal(err)
			}
			time.Sleep(59 * time.Minute)
			if read := must(NewTurn(shared, "ada", fmt.Sprint(i)).Load(t.Context())); len(read.Messages) != i+1 {
				t.Errorf("turn %d has %d messages", i, len(read.Messages))
			}
			if keys := must(shared.Keys(t.Context(), "agent/history/")); len(keys) != i+1 {
				t.Errorf("%d messages are in %d segments", i+1, len(keys))
			}
		}
		time.Sleep(2 * time.Hour)
		if keys := must(shared.Keys(t.Context(), "")); len(keys) > 0 {
			t.Errorf("%q never expire", keys)
		}
	})
}

func FuzzChange(f *testing.F) {
	f.Add(`[{"message":{"role":"user"}},{"calls":[{"index":0,"call":{"phase":"done","reply":{}},"inner":[{"keep":0}]}]},{"replies":true}]`)
	f.Add(`[{"turn":{"calls":[null]}},{"calls":[{"index":0,"keepNotes":1}]}]`)
	f.Fuzz(func(t *testing.T, data string) {
		var changes []Change
		_ = json.Unmarshal([]byte(data), &changes)
		turn := new(state.Turn)
		for _, c := range changes {
			if c.Apply(turn) != nil {
				return
			}
		}
		if turn.Validate() == nil && len(must(Diff(turn.Clone(), turn))) > 1 {
			t.Error("a turn differs from its clone in more than empty lists")
		}
	})
}
