package resumetest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
)

const jobVariable = "PATCHBAY_RESUMETEST_JOB"

// A job is what one replica is to do: begin a turn, or resume one.
type job struct {
	Store, URL string
	Tool       string // the one that needs a person
	Lease      time.Duration

	Turn    string
	Answers map[string]elicitation.Answer
	Patient bool // wait for a dead replica's lease to end
}

// A report is one line from a replica.
type report struct {
	Ready    bool
	Finished string // the ID of a call that has ended and is recorded

	Over       bool
	Lost       bool // to another resume
	Err, Text  string
	Suspension *agent.Suspension
}

// script makes two steps of two calls, and then repeats their results. It goes
// by the history, so any replica can play any step.
type script struct{ tool string }

func (s script) Generate(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	var results []string
	for _, m := range req.Messages {
		for _, p := range m.Parts {
			if p.ToolResult != nil {
				results = append(results, p.ToolResult.Text())
			}
		}
	}
	call := func(tool, id string) llm.ToolCall {
		return llm.ToolCall{ID: id, Name: "work__" + tool, Arguments: fmt.Sprintf(`{"id":%q}`, id)}
	}
	reply := mcptest.Say(strings.Join(results, "|"))
	switch len(results) {
	case 0:
		reply = mcptest.Reply{ToolCalls: []llm.ToolCall{call("plain", "a"), call(s.tool, "b")}}
	case 2:
		reply = mcptest.Reply{ToolCalls: []llm.ToolCall{call("plain", "c"), call("plain", "d")}}
	}
	return mcptest.NewModel(reply).Generate(ctx, req, onDelta)
}

// replica is the child process. It starts work at a line on its input, and then
// lives until it is killed or its parent is gone.
func replica(t *testing.T, encoded string, open Opener) {
	var j job
	check(t, json.Unmarshal([]byte(encoded), &j))
	h, err := host.New(host.Options{
		Servers:  []host.Server{{Name: "work", URL: j.URL, Required: true}},
		Policy:   session.Policy{Approve: []string{"work:guarded"}},
		Approver: func(context.Context, *session.Call) error { return client.ErrSuspend },
		Handlers: client.Handlers{Elicitation: agent.SuspendElicitation(elicitation.Handler{})},
	})
	check(t, err)
	defer h.Close()
	s, err := h.Connect(t.Context(), &host.SessionOptions{User: "user-1"})
	check(t, err)
	shared := open(t, j.Store)
	bot, err := agent.New(s, agent.Options{Provider: script{j.Tool}, Store: shared, Limits: agent.Limits{Lease: j.Lease}})
	check(t, err)

	say := func(r report) { check(t, json.NewEncoder(os.Stdout).Encode(r)) }
	onEvent := func(e agent.Event) {
		if e.Kind == agent.ToolFinished {
			say(report{Finished: e.Call.ID})
		}
	}
	say(report{Ready: true})
	in := bufio.NewReader(os.Stdin)
	_, err = in.ReadString('\n')
	check(t, err)

	var res *agent.Result
	if j.Turn == "" {
		res, err = bot.Run(t.Context(), nil, llm.User("go"), onEvent)
	} else {
		res, err = bot.Resume(t.Context(), j.Turn, j.Answers, onEvent)
		for ; j.Patient && errors.Is(err, agent.ErrBusy); time.Sleep(20 * time.Millisecond) {
			res, err = bot.Resume(t.Context(), j.Turn, j.Answers, onEvent)
		}
	}
	r := report{Over: true, Text: res.Text, Suspension: res.Suspension}
	r.Lost = errors.Is(err, agent.ErrBusy) || errors.Is(err, agent.ErrAnswered)
	if err == nil {
		err = res.Conversation.Validate()
	}
	if err != nil {
		r.Err = err.Error()
	}
	say(r)
	_, _ = io.Copy(io.Discard, in)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
