package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/store"
)

// FuzzStoredTurn reads a turn of either version, and goes on with one that is taken.
func FuzzStoredTurn(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/turn-v1.json")))
	f.Add([]byte(`{"version":2,"id":"a","meta":{"status":"suspended"},"entries":[{"message":{"role":"user","parts":[{"type":"text","text":"hi"}]}},` +
		`{"message":{"role":"assistant","parts":[{"type":"tool_call","toolCall":{"id":"c","name":"clerk"}}]}},` +
		`{"calls":[{"index":0,"call":{"id":"c","name":"clerk","phase":"needs_inner","question":1,"arguments":{"task":"a"}},` +
		`"inner":[{"calls":[{"index":0,"call":{"id":"1","name":"lab:echo","phase":"needs_approval","question":1}}]}]}]}]}`))
	s, model := newLab(f).connect(f, nil), fixed{llm.Text("ok")}
	clerk := must(agent.SubAgent("clerk", "", agent.Options{Provider: model}))
	f.Fuzz(func(t *testing.T, data []byte) {
		shared := store.NewMemory()
		must(shared.Put(t.Context(), "agent/turn//T", data, store.PutOptions{}))
		bot := must(agent.New(s, agent.Options{Provider: model, Store: shared, Tools: []agent.Tool{clerk}, Approve: func(_ context.Context, c agent.Call) error {
			return map[string]error{"lab:hang": errors.New("no")}[c.Name]
		}}))
		res, err := bot.Lookup(t.Context(), "T")
		if err != nil && !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrNewerFormat) {
			t.Fatal(err)
		}
		if err != nil || res.Suspension == nil {
			return
		}
		all := answers{}
		for _, q := range res.Suspension.Questions {
			all[q.ID] = no
		}
		if res, _ = bot.Resume(t.Context(), "T", all, nil); res.Conversation != nil {
			must(0, res.Conversation.Validate())
		}
	})
}

func FuzzEvent(f *testing.F) {
	f.Add(`{"kind":"tool_finished","call":{"id":"1","name":"a:b","arguments":{}},"tool":{"name":"b"},"result":{"outcome":"tool_error","error":"no","refused":true}}`)
	f.Add(`{"kind":"usage","agent":"a","usage":{"inputTokens":3},"progress":{"progress":1}}`)
	f.Fuzz(func(t *testing.T, data string) {
		var first, second agent.Event
		if json.Unmarshal([]byte(data), &first) != nil {
			return
		}
		if written, err := json.Marshal(first); err == nil {
			if err := json.Unmarshal(written, &second); err != nil || second.Kind != first.Kind || second.Text != first.Text {
				t.Errorf("%s was read as %+v: %v", written, second, err)
			}
		}
	})
}

// FuzzExtract has a model answer with any text, and then with the same as arguments.
func FuzzExtract(f *testing.F) {
	for _, seed := range []string{"```json\n{\"id\":1e2}\n```", `{"id":"9007199254740993.0","unit":null}`, `{"id":1,"id":2}`, "```"} {
		f.Add(seed)
	}
	s := newLab(f).connect(f, nil)
	f.Fuzz(func(t *testing.T, text string) {
		bot := must(agent.New(s, agent.Options{Provider: script(mcptest.Say(text), answering(text))}))
		got, res, err := agent.Extract[query](t.Context(), bot, agent.Turn{Input: hello})
		if must(0, res.Conversation.Validate()); err == nil && got.Unit != "kg" && got.Unit != "lb" {
			t.Errorf("%+v does not fit its schema", got)
		}
	})
}
