package codemode_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

const replicaVariable = "CODEMODE_TEST_REPLICA"

// A job has a replica begin a turn, or accept the questions of one.
type job struct {
	Store, URL, Code string
	Turn             *agent.Suspension
}

type report struct {
	Text       string
	Suspension *agent.Suspension
}

// replica does a job, reports, and lives until it is killed.
func replica(encoded string) {
	var j job
	check(json.Unmarshal([]byte(encoded), &j))
	ctx := context.Background()
	s := must(session.Connect(ctx, []session.Server{{Name: "bank", Required: true, Endpoint: client.Endpoint{URL: j.URL}}}, rules()))
	bot := newAgent(s, agent.Options{Provider: writer(j.Code), Store: must(store.OpenDir(j.Store)), Limits: agent.Limits{Lease: 300 * time.Millisecond}})
	work := func() (*agent.Result, error) {
		if j.Turn == nil {
			return bot.Run(ctx, nil, llm.User("go"), nil)
		}
		return bot.Resume(ctx, j.Turn.ID, acceptAll(j.Turn), nil)
	}
	res, err := work()
	for ; errors.Is(err, agent.ErrBusy); res, err = work() { // until a dead replica's lease ends
		time.Sleep(20 * time.Millisecond)
	}
	check(err)
	check(json.NewEncoder(os.Stdout).Encode(report{res.Text, res.Suspension}))
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

// elsewhere does a job in a new process, and kills it when it reports, or
// earlier at a value from until.
func elsewhere(t *testing.T, j job, until <-chan struct{}) (r report) {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), replicaVariable+"="+string(must(json.Marshal(j)))), os.Stderr
	defer must(cmd.StdinPipe()).Close()
	out := must(cmd.StdoutPipe())
	check(cmd.Start())
	if until != nil {
		<-until
	} else if err := json.NewDecoder(out).Decode(&r); err != nil {
		t.Error(err)
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	return r
}

func serve(t *testing.T, b *bank, code string) job {
	web := httptest.NewServer(b.Handler())
	t.Cleanup(web.Close)
	return job{Store: t.TempDir(), URL: web.URL, Code: code}
}

func TestAScriptSuspendedAtItsSecondWriteAndKilledFinishesElsewhere(t *testing.T) {
	b := newBank()
	j := serve(t, b, `const receipt = Math.random() + " at " + Date.now()
		const first = await tools.bank__note({memo: "1"})
		console.log(first, await tools.bank__pay({memo: "2 " + receipt}), await tools.bank__note({memo: "3"}))`)
	j.Turn = elsewhere(t, j, nil).Suspension
	b.wantWrites(t, "1")
	var shown entry
	check(json.Unmarshal(j.Turn.Questions[0].Call.Arguments, &shown))

	if r := elsewhere(t, j, nil); r.Text != "wrote 1 wrote "+shown.Memo+" wrote 3" {
		t.Errorf("the model read %q", r.Text)
	}
	b.wantWrites(t, "1", shown.Memo, "3")
}

func TestAWriteUnderWayWhenItsProcessDiesIsNotSentAgain(t *testing.T) {
	b := newBank()
	j := serve(t, b, `await tools.bank__pay({memo: "1"}); console.log(await tools.bank__hang({memo: "2"}).catch(String)); await tools.bank__note({memo: "3"})`)
	j.Turn = elsewhere(t, j, nil).Suspension
	elsewhere(t, j, b.hanging)
	wantParts(t, elsewhere(t, j, nil).Text, "result is lost", "may have run")
	b.wantWrites(t, "1", "2", "3")
}

func TestCallsThatWaitTogetherAreAskedTogether(t *testing.T) {
	b := newBank()
	bot := newAgent(b.connect(t, rules()), agent.Options{Store: store.NewMemory(), Provider: writer(
		`return Promise.all([tools.bank__pay({memo: "a"}), tools.bank__pay({memo: "b"}).catch(String), tools.bank__pay({memo: "c"}), tools.bank__ask(), tools.bank__note({memo: "n"})])`)})
	turn := must(bot.Run(t.Context(), nil, llm.User("go"), nil)).Suspension
	if len(turn.Questions) != 4 || turn.Questions[3].Form == nil {
		t.Fatalf("the questions are %+v", turn.Questions)
	}
	q := turn.Questions
	res := must(bot.Resume(t.Context(), turn.ID, map[string]elicitation.Answer{
		q[0].ID: {Action: elicitation.Accept},
		q[1].ID: {Action: elicitation.Decline, Reason: "paid already"},
	}, nil))
	b.wantWrites(t, "a", "n")
	if len(res.Suspension.Questions) != 2 {
		t.Fatalf("the questions left are %+v", res.Suspension.Questions)
	}
	res = must(bot.Resume(t.Context(), turn.ID, map[string]elicitation.Answer{
		q[2].ID: {Action: elicitation.Accept, Arguments: []byte(`{"memo":"edited"}`)},
		q[3].ID: {Action: elicitation.Accept, Values: map[string]any{"memo": "filled"}},
	}, nil))
	wantParts(t, res.Text, `["wrote a",`, "paid already", `"wrote edited","wrote filled","wrote n"]`)
	b.wantWrites(t, "a", "edited", "filled", "n")
}

func TestAQuestionEndsWithItsScript(t *testing.T) {
	b := newBank()
	bot := newAgent(b.connect(t, rules()), agent.Options{Store: store.NewMemory(), Provider: writer(`tools.bank__pay({memo: "a"}); return "sent"`)})
	res := must(bot.Run(t.Context(), nil, llm.User("go"), nil))
	if wantParts(t, res.Text, "without awaiting", "bank__pay"); res.Suspension != nil {
		t.Error("the turn is suspended")
	}
	b.wantWrites(t)
}

func TestAReplayThatDivergesStops(t *testing.T) {
	b := newBank()
	s := b.connect(t, rules())
	bot := newAgent(s, agent.Options{Store: store.NewMemory(), Provider: writer(`await tools.bank__note({memo: "1"}); await tools.bank__pay({memo: "" + Object.keys(tools).length})`)})
	turn := must(bot.Run(t.Context(), nil, llm.User("go"), nil)).Suspension
	check(s.SetPolicy(session.Policy{Deny: []string{"wipe", "hang"}}))
	wantParts(t, must(bot.Resume(t.Context(), turn.ID, acceptAll(turn), nil)).Text, "diverged", `bank__note {"memo":"1"}: succeeded`)
	b.wantWrites(t, "1")
}

type countingStore struct {
	store.Store
	written atomic.Int64
}

func (c *countingStore) Put(ctx context.Context, key string, value []byte, opts store.PutOptions) (store.Revision, error) {
	c.written.Add(int64(len(value)))
	return c.Store.Put(ctx, key, value, opts)
}

func TestBytesWrittenGrowNoFasterThanAScriptsCalls(t *testing.T) {
	written := func(calls int) int64 {
		st := &countingStore{Store: store.NewMemory()}
		bot := newAgent(newBank().connect(t, rules()), agent.Options{Store: st, Provider: writer(fmt.Sprintf(
			`await tools.bank__pay({memo: "a"}); for (let i = 0; i < %d; i++) await tools.bank__note({memo: "x".repeat(2000) + i}); return "done"`, calls))})
		turn := must(bot.Run(t.Context(), nil, llm.User("go"), nil)).Suspension
		wantParts(t, must(bot.Resume(t.Context(), turn.ID, acceptAll(turn), nil)).Text, "done")
		return st.written.Load()
	}
	few, many := written(25), written(100)
	if t.Logf("25 calls write %d bytes, and 100 write %d", few, many); many > 6*few {
		t.Error("that is more than in proportion")
	}
}

func TestASubAgentsApprovalSuspendsTheScriptThatCalledIt(t *testing.T) {
	b := newBank()
	s := b.connect(t, rules())
	clerk := newAgent(s, agent.Options{Provider: writer(`return tools.bank__pay({memo: "2"})`)}).AsTool("clerk", "Pay a bill")
	bot := newAgent(s, agent.Options{Store: store.NewMemory(), Tools: []agent.Tool{clerk}, Provider: writer(`await tools.bank__note({memo: "1"}); return tools.clerk({task: "pay"})`)})
	turn := must(bot.Run(t.Context(), nil, llm.User("go"), nil)).Suspension
	wantParts(t, must(bot.Resume(t.Context(), turn.ID, acceptAll(turn), nil)).Text, "wrote 2")
	b.wantWrites(t, "1", "2")
}
