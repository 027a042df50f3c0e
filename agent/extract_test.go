package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/store"
)

func answering(args string) mcptest.Reply { return mcptest.CallTool("final_answer", args) }

func TestExtractCorrectsTheModel(t *testing.T) {
	model := script(calls("echo a"), mcptest.Say("It is order seven."), answering(`{"id":1,"unit":"st"}`), answering(`{"id":99999999999999999999}`),
		answering(`{"id":"9007199254740993"}`), mcptest.Say("Anything else?"))
	bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{Provider: model}))
	var conv agent.Conversation
	got, res, err := agent.Extract[query](t.Context(), bot, agent.Turn{Conversation: &conv, Input: hello})
	if err != nil || got != (query{9007199254740993, "kg"}) || res.Text != `{"id":9007199254740993,"unit":"kg"}` {
		t.Fatalf("got %+v, %q, %v", got, res.Text, err)
	}
	expectReplies(t, &conv, "echo a", "/unit", "/id", "Accepted")
	must(bot.Run(t.Context(), &conv, hello, nil))
	for i, req := range model.Requests() {
		if forced := req.ToolChoice.Name != ""; forced != (i == 2) || strings.Contains(offered(req), "final_answer") != (i < 5) {
			t.Errorf("request %d has the choice %+v among %s", i, req.ToolChoice, offered(req))
		}
	}
}

func TestExtractGivesUp(t *testing.T) {
	for _, wrong := range []mcptest.Reply{answering(`{}`), mcptest.Say(`{"id":true}`)} {
		model := script(slices.Repeat([]mcptest.Reply{wrong}, 20)...)
		_, res, err := agent.Extract[query](t.Context(), must(agent.New(newLab(t).connect(t, nil), agent.Options{Provider: model})), agent.Turn{Input: hello})
		_, limited := errors.AsType[*mcp.LimitError](err)
		if _, invalid := errors.AsType[*mcp.ValidationError](err); !limited || !invalid || len(model.Requests()) != 4 || res.Conversation.Validate() != nil {
			t.Errorf("got %v after %d requests", err, len(model.Requests()))
		}
	}
}

func extracted[T any](t *testing.T, reply mcptest.Reply, want T) {
	t.Helper()
	bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{Provider: script(reply)}))
	if got, _, err := agent.Extract[T](t.Context(), bot, agent.Turn{Input: hello}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}

func TestExtractAnyType(t *testing.T) {
	type tree struct {
		Kids []tree `json:"kids,omitempty"`
	}
	extracted(t, answering(`{"value":18446744073709551615}`), uint64(math.MaxUint64))
	extracted(t, answering(`{"value":[9007199254740993.0,"1e18"]}`), []int64{9007199254740993, 1e18})
	extracted(t, answering(`{"value":{"a":[-9007199254740993,9007199254740991,1e18,"x"]}}`),
		map[string]any{"a": []any{json.Number("-9007199254740993"), float64(9007199254740991), 1e18, "x"}})
	type mixed struct {
		sync.Mutex // which only encoding/json takes
		Any        any
		Whole      int64
		Wait       time.Duration
	}
	extracted(t, answering(`{"Any":9007199254740993,"Whole":2.0,"Wait":5}`), &mixed{Any: json.Number("9007199254740993"), Whole: 2, Wait: 5})
	extracted(t, answering(`{"value":"007"}`), "007")
	extracted(t, answering(`{"value":[{"id":1}]}`), []query{{1, "kg"}})
	extracted(t, answering(`{"value":{"a":1}}`), map[string]int{"a": 1})
	extracted(t, answering(`{"value":"2030-01-02T00:00:00Z"}`), time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC))
	extracted(t, answering(`{"id":1}`), &query{1, "kg"})
	extracted(t, answering(`{"kids":[{}]}`), tree{[]tree{{}}})
	extracted(t, mcptest.Say("```json\n{\"id\": 2}\n```"), query{2, "kg"})
	extracted(t, answering(`{"value":[{"kids":[{}]}]}`), []tree{{[]tree{{}}}})
	extracted(t, mcptest.Say("[1, 2]"), []int{1, 2})
}

func TestExtractAcrossASuspension(t *testing.T) {
	l, shared := newLab(t), store.NewMemory()
	_, res, err := agent.Extract[[]int](t.Context(), l.replica(t, "u", shared, calls("echo ?a")), agent.Turn{Input: hello})
	if !errors.Is(err, client.ErrSuspend) {
		t.Fatalf("got %v", err)
	}
	other := l.replica(t, "u", shared, answering(`{"value":["x"]}`), answering(`{"value":[1]}`))
	if res = must(other.Resume(t.Context(), res.Suspension.ID, answers{res.Suspension.Questions[0].ID: yes}, nil)); res.Text != "[1]" {
		t.Errorf("got %q", res.Text)
	}
}

func TestResumeExtractGivesTheValue(t *testing.T) {
	l, shared := newLab(t), store.NewMemory()
	_, res, _ := agent.Extract[query](t.Context(), l.replica(t, "u", shared, calls("echo ?a")), agent.Turn{Input: hello})
	id, approval := res.Suspension.ID, answers{res.Suspension.Questions[0].ID: yes}
	other := l.replica(t, "u", shared, calls("echo ?b"), answering(`{"id":99999999999999999999}`), answering(`{"id":7.0}`))
	if _, _, err := agent.ResumeExtract[[]int](t.Context(), other, id, approval, nil); err == nil {
		t.Fatal("another type was taken")
	}
	l.expectRan(t)
	_, res, err := agent.ResumeExtract[query](t.Context(), other, id, approval, nil)
	if !errors.Is(err, client.ErrSuspend) {
		t.Fatalf("got %v", err)
	}
	got, _, err := agent.ResumeExtract[query](t.Context(), other, id, answers{res.Suspension.Questions[0].ID: yes}, nil)
	if err != nil || got != (query{7, "kg"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

type split struct{ Parts []int }

func (s split) Validate() error {
	if len(s.Parts) != 2 {
		return errors.New("there must be two parts")
	}
	return nil
}

func corrected[T any](t *testing.T, wrong, right, violation string) {
	t.Helper()
	bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{Provider: script(answering(wrong), answering(right))}))
	_, res, err := agent.Extract[T](t.Context(), bot, agent.Turn{Input: hello})
	if expectReplies(t, res.Conversation, violation, "Accepted"); err != nil {
		t.Error(err)
	}
}

func TestExtractHoldsTheModelToTheTypesOwnRules(t *testing.T) {
	corrected[split](t, `{"Parts":[1]}`, `{"Parts":[1,2]}`, "two parts")
	corrected[*split](t, `{"Parts":[1]}`, `{"Parts":[1,2]}`, "two parts")
	corrected[[]query](t, `{"value":null}`, `{"value":[]}`, "/value")
	corrected[map[string]int](t, `{"value":null}`, `{"value":{}}`, "/value")
}

func TestExtractFallsBackFromAnAnswerThatNobodyRead(t *testing.T) {
	broken := mcptest.Reply{Text: "I will extract that.", Err: &llm.Error{Kind: llm.KindOverloaded}}
	for _, onEvent := range []func(agent.Event){nil, func(agent.Event) {}} {
		bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{Provider: llm.Fallback(script(broken, broken), script(answering(`{"id":1}`)))}))
		got, res, err := agent.Extract[query](t.Context(), bot, agent.Turn{Input: hello, OnEvent: onEvent})
		if read := onEvent != nil; (err != nil) != read || !read && (got.ID != 1 || len(res.Conversation.Messages) != 4) {
			t.Errorf("got %v, %v and %d messages", got, err, len(res.Conversation.Messages))
		}
	}
}

// pausing is a model whose vendor's own tools take two requests.
type pausing struct{}

func (pausing) Generate(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
	if len(req.Messages) == 1 {
		return &llm.Response{Message: llm.Assistant("Searching."), StopReason: llm.StopPaused}, nil
	}
	return &llm.Response{Message: llm.Assistant("Found."), StopReason: llm.StopEnd, Model: "m-1"}, nil
}

func TestAModelThatPausesIsAskedAgain(t *testing.T) {
	res := must(must(agent.New(newLab(t).connect(t, nil), agent.Options{Provider: pausing{}})).Run(t.Context(), nil, hello, nil))
	if res.Text != "Found." || res.Steps != 2 || res.Model != "m-1" {
		t.Errorf("got %+v", res)
	}
}

// fixed is a model that always gives one message.
type fixed []llm.Part

func (parts fixed) Generate(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
	return &llm.Response{Message: llm.Message{Role: llm.RoleAssistant, Parts: parts}, StopReason: llm.StopEnd}, nil
}

func TestAnswersThatAreNone(t *testing.T) {
	l := newLab(t)
	s := l.connect(t, nil)
	const call = `{"name":"lab__echo","arguments":{"text":"a"}}`
	for _, c := range []struct {
		model    fixed
		want     error
		messages int
	}{
		{nil, agent.ErrNoAnswer, 1},
		{fixed{llm.Text(" \n"), {Type: llm.PartReasoning, Reasoning: &llm.Reasoning{Data: []byte(`"hm"`)}}}, agent.ErrNoAnswer, 1},
		{fixed{llm.Image(png, "image/png")}, nil, 2},
		{fixed{llm.Text(call)}, agent.ErrCallAsText, 2},
		{fixed{llm.Text("You could send " + call)}, nil, 2},
	} {
		res, err := must(agent.New(s, agent.Options{Provider: c.model})).Run(t.Context(), nil, hello, nil)
		if !errors.Is(err, c.want) || len(res.Conversation.Messages) != c.messages {
			t.Errorf("%v gave %v, and %d messages", c.model, err, len(res.Conversation.Messages))
		}
	}
	l.expectRan(t)
}
