package faults

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
)

var (
	first = flag.Uint64("first", 0, "the first seed")
	seeds = flag.Uint64("seeds", 0, "how many seeds to try for each transport and era, in place of a few")
)

// With a fake clock a deadline is exact and costs nothing, so no failure can be
// put down to a slow machine.
func TestFaultsOnAFakeClock(t *testing.T) {
	eachScenario(t, []transport{inProcess, streamable, sse}, 24, func(t *testing.T, s *scenario) {
		s.FakeClock = true
		synctest.Test(t, s.play)
	})
}

func TestFaultsOnRealPipesAndSockets(t *testing.T) {
	eachScenario(t, []transport{stdio, streamable, sse}, 3, func(t *testing.T, s *scenario) {
		before := descriptors()
		s.play(t)
		eventually(t, func() error { return goleak.Find() })
		eventually(t, func() error {
			if after := descriptors(); after > before {
				return fmt.Errorf("%d descriptors are open, and %d were before", after, before)
			}
			return nil
		})
	})
}

func eachScenario(t *testing.T, transports []transport, few uint64, run func(*testing.T, *scenario)) {
	if *seeds > 0 {
		few = *seeds
	}
	for _, over := range transports {
		for _, protocol := range []string{"2025-11-25", "2026-07-28"} {
			if over == sse && protocol != "2025-11-25" {
				protocol = "2024-11-05" // the stateless era has no HTTP+SSE
			}
			for seed := *first; seed < *first+few; seed++ {
				t.Run(fmt.Sprintf("%s/%s/%d", over, protocol, seed), func(t *testing.T) {
					run(t, &scenario{Transport: over, Protocol: protocol, Seed: seed, Journal: journal(t.TempDir())})
				})
			}
		}
	}
}

// descriptors counts the open files, where the system lists them.
func descriptors() int {
	open, _ := os.ReadDir("/dev/fd")
	return len(open)
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	err := try()
	for end := time.Now().Add(time.Minute); err != nil && time.Now().Before(end); err = try() {
		time.Sleep(20 * time.Millisecond)
	}
	if err != nil {
		t.Error(err)
	}
}

// A scenario is one Session with one faulty server. All else follows from Seed.
type scenario struct {
	Transport transport
	Protocol  string
	Seed      uint64
	FakeClock bool
	Journal   journal
}

// harmless reports whether the scenario has only faults that lose nothing.
func (s *scenario) harmless() bool { return uint32(s.Seed)%3 == 0 }

func (s *scenario) faults() mcptest.Faults {
	dice := rand.New(rand.NewPCG(uint64(uint32(s.Seed)), 1))
	f := mcptest.Faults{Seed: s.Seed, ToServer: mcptest.Rates{}, ToClient: mcptest.Rates{}, Allow: s.Journal.allow, Delay: 5 * time.Millisecond, Stall: 40 * time.Millisecond}
	kinds := []mcptest.Fault{mcptest.FaultDelay, mcptest.FaultDuplicate, mcptest.FaultReorder, mcptest.FaultGarbage, mcptest.FaultStall}
	if !s.harmless() {
		kinds = append(kinds, mcptest.FaultDrop, mcptest.FaultTruncate, mcptest.FaultCrash)
	}
	for _, rates := range []mcptest.Rates{f.ToServer, f.ToClient} {
		for _, kind := range kinds {
			if dice.IntN(2) == 0 {
				rates[kind] = 0.02 + dice.Float64()/10
			}
		}
	}
	if s.FakeClock {
		f.Stall = 700 * time.Millisecond
	} else if s.harmless() {
		// It brings an error without an id, after which calls have only a second.
		delete(f.ToServer, mcptest.FaultGarbage)
	}
	// A broken opening takes long to time out on a real clock.
	if !s.FakeClock || dice.IntN(3) > 0 {
		f.Methods = []string{mcp.MethodCallTool, mcp.MethodElicit, mcp.NotifyProgress, mcp.NotifyCancelled}
	}
	return f
}

// A call is planned, made and then judged.
type call struct {
	token, tool string
	deadline    time.Duration
	hasty       bool          // the deadline may pass on a slow machine alone
	byOption    bool          // the deadline is WithTimeout's, and not the context's
	cancel      time.Duration // when the host gives up, if ever

	began, ended time.Time
	result       client.Result
	endings      atomic.Int32 // as an interceptor counts them
}

func (s *scenario) plan(dice *rand.Rand) []*call {
	tools := []string{echoes, echoes, echoes, repeatable, repeatable, fails, rejects, reports, reports, asks, asks, hangs, unknown, misused}
	calls := make([]*call, 30)
	for i := range calls {
		c := &call{token: fmt.Sprintf("call#%02d", i), tool: tools[dice.IntN(len(tools))], deadline: 50 * time.Second, byOption: dice.IntN(2) == 0}
		if c.tool == asks && s.Protocol == "2024-11-05" {
			c.tool = echoes // that revision has no elicitation
		}
		if !s.FakeClock && (!s.harmless() || c.tool == hangs) {
			c.deadline, c.hasty = 120*time.Millisecond, true
		}
		if dice.IntN(8) == 0 {
			c.cancel = 1 + time.Duration(dice.Int64N(int64(8*time.Millisecond)))
		}
		calls[i] = c
	}
	return calls
}

type callKey struct{}

func countEndings(ctx context.Context, c *session.Call, next session.Invoker) client.Result {
	if planned, ok := ctx.Value(callKey{}).(*call); ok {
		defer planned.endings.Add(1)
	}
	return next(ctx, c)
}

func repeatQuestion(_ context.Context, form *elicitation.Form) (elicitation.Answer, error) {
	return elicitation.Answer{Action: elicitation.Accept, Values: map[string]any{"token": form.Message}}, nil
}

func (s *scenario) play(t *testing.T) {
	dice := rand.New(rand.NewPCG(s.Seed, 2))
	def, stop := s.serve()
	def.Name, def.Trusted = "s", true
	def.Limits.InFlight = 2 + dice.IntN(8) // few, so that a turn that is never given back shows
	def.Supervision = session.Supervision{Backoff: time.Millisecond, MaxBackoff: 10 * time.Millisecond, MaxRestarts: 1000}
	h, err := host.New(host.Options{
		Servers: []host.Server{def}, Interceptors: []session.Interceptor{countEndings},
		Handlers: client.Handlers{Elicitation: elicitation.Handler{Form: repeatQuestion}},
	})
	check(err)
	sess, err := h.Connect(t.Context(), nil)
	check(err)

	calls := s.plan(dice)
	var next atomic.Int64
	var callers sync.WaitGroup
	for range min(def.Limits.InFlight, 2+dice.IntN(6)) {
		callers.Go(func() {
			for i := next.Add(1); i <= int64(len(calls)); i = next.Add(1) {
				calls[i-1].make(t, sess)
			}
		})
	}
	callers.Wait()

	s.Journal.heal()
	eventually(t, func() error {
		if r := sess.Call(t.Context(), "s:"+echoes, arguments{"healed"}); r.Text() != "healed" {
			return fmt.Errorf("the Session did not recover: %s: %s", r.Outcome, r.Text())
		}
		return nil
	})
	if got := sess.Status()[0].Info.Protocol; got != s.Protocol {
		t.Errorf("the Session speaks %q", got)
	}
	sess.Close()
	h.Close()
	stop()
	if s.FakeClock {
		time.Sleep(time.Minute) // for whatever the server may still do
	}
	s.judge(t, calls, s.Journal.read())
}

func (c *call) make(t *testing.T, sess *session.Session) {
	ctx, progress := context.WithValue(t.Context(), callKey{}, c), 0.0
	var over atomic.Bool
	opts := []client.CallOption{client.WithProgress(func(p mcp.Progress) {
		if p.Progress <= progress && c.tool != repeatable || over.Load() {
			t.Errorf("%s: progress %v came after %v, or after the end", c.token, p.Progress, progress)
		}
		progress = p.Progress
	})}
	c.began = time.Now()
	if c.byOption {
		opts = append(opts, client.WithTimeout(c.deadline))
	} else {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.deadline)
		defer cancel()
	}
	tool, args := c.tool, fmt.Sprintf(`{"token":%q}`, c.token)
	if tool == misused {
		tool, args = echoes, fmt.Sprintf(`{"token":[%q]}`, c.token)
	}
	handle := sess.Start(ctx, "s:"+tool, args, opts...)
	if c.cancel > 0 {
		defer time.AfterFunc(c.cancel, func() { handle.Cancel("changed my mind") }).Stop()
	}
	other := make(chan client.Result)
	go func() { other <- handle.Wait(t.Context()) }()
	c.result, c.ended = handle.Wait(t.Context()), time.Now()
	over.Store(true)
	handle.Cancel("too late")
	if again, late := <-other, handle.Wait(t.Context()); again != c.result || late != c.result {
		t.Errorf("%s has several results: %+v, %+v and %+v", c.token, c.result, again, late)
	}
}
