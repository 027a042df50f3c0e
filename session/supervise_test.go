package session_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/sessiontest"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

func TestConnectContextBoundsOnlyTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		servers := []session.Server{
			{Name: "quick", Endpoint: inProcess(newServer("quick"))}, {Name: "late", Endpoint: inProcess(late{StreamServer: newServer("late"), Delay: 5 * time.Second})},
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		s := must(session.Connect(ctx, servers, nil))
		defer s.Close()
		wantState(t, s, "late", session.Connecting)
		wantText(t, s.Call(t.Context(), "quick:echo", text{Text: "x"}), "quick says x")
		wantFailure(t, s.Call(t.Context(), "late:echo", text{Text: "x"}, client.WithTimeout(time.Second)), client.ProtocolError, context.DeadlineExceeded)
		wantText(t, s.Call(t.Context(), "late:echo", text{Text: "x"}), "late says x")

		impatient := must(session.Connect(ctx, servers, nil)) // its deadline has passed already
		defer impatient.Close()
		wantText(t, impatient.Call(t.Context(), "late:echo", text{Text: "x"}), "late says x")
		if _, err := session.Connect(ctx, []session.Server{{Name: "late", Endpoint: servers[1].Endpoint, Required: true}}, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}

		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if _, err := session.Connect(ctx, servers, nil); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	})
}

func TestCrashShowsStderr(t *testing.T) {
	def := child("a", "crashing")
	def.Supervision.MaxRestarts = -1
	s := open(t, def)
	r := s.Call(t.Context(), "a:crash", nil)
	wantFailure(t, r, client.ProtocolError, client.ErrDisconnected)
	wantEqual(t, "MayHaveRun", r.MayHaveRun, true)
	wantEqual(t, "the next call's MayHaveRun", s.Call(t.Context(), "a:pid", nil).MayHaveRun, false)
	if st := status(s, "a"); st.State != session.Parked || !slices.Contains(st.Stderr, "out of cheese") {
		t.Fatalf("status = %+v", st)
	}
	check(s.Restart(t.Context(), "a"))
	wantText(t, s.Call(t.Context(), "a:echo", text{Text: "x"}), "child says x")
}

// slowWrites is a store that takes a second over each write.
type slowWrites struct{ store.Store }

func (s slowWrites) Put(ctx context.Context, key string, value []byte, opts store.PutOptions) (store.Revision, error) {
	time.Sleep(time.Second)
	return s.Store.Put(ctx, key, value, opts)
}

func TestTheStateIsNotReadyOnceARequestHasLostItsConnection(t *testing.T) {
	for name, request := range map[string]func(context.Context, *session.Session) error{
		"call": func(ctx context.Context, s *session.Session) error { return s.Call(ctx, "a:crash", nil).Err },
		"read": func(ctx context.Context, s *session.Session) error {
			_, err := s.ReadResource(ctx, "a", "test://crash")
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := newRig("a")
				addTool(a.Server, "crash", func(context.Context, none) (string, error) { a.Kill(); return "", nil })
				check(a.AddResource(mcp.Resource{Name: "crash", URI: "test://crash"}, func(context.Context, *server.Request, string) (*mcp.ReadResourceResult, error) {
					a.Kill()
					return new(mcp.ReadResourceResult), nil
				}))
				s := openWith(t, session.Options{Store: slowWrites{store.NewMemory()}},
					session.Server{Name: "a", Endpoint: inProcess(a), Supervision: session.Supervision{Lazy: true, MaxRestarts: -1}})
				addTool(a.Server, "new", done)
				time.Sleep(time.Second / 2) // the supervisor is now storing the new catalogue
				wantEqual(t, "disconnected", errors.Is(request(t.Context(), s), client.ErrDisconnected), true)
				wantState(t, s, "a", session.Parked)
			})
		})
	}
}

func TestCrashLoopParks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newRig("a")
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(a), Protocol: eras[0], Supervision: session.Supervision{Backoff: time.Second, MaxRestarts: 3, Cooldown: time.Hour}})
		events := s.Events(t.Context())
		a.Broken.Store(true)
		a.Kill()
		last := time.Now()
		<-events
		for pause := time.Second; pause <= 4*time.Second; pause *= 2 {
			<-events
			if got := time.Since(last); got < pause/2 || got > pause {
				t.Fatalf("a pause of %v in fake time, want %v less jitter", got, pause)
			}
			last = time.Now()
		}
		wantState(t, s, "a", session.Parked)
		a.Broken.Store(false)
		starts := a.Starts.Load()
		time.Sleep(59 * time.Minute)
		wantFailure(t, s.Call(t.Context(), "a:echo", text{Text: "x"}), client.ProtocolError, client.ErrDisconnected)
		wantEqual(t, "starts while parked", a.Starts.Load(), starts)
		time.Sleep(2 * time.Minute)
		wantText(t, s.Call(t.Context(), "a:echo", text{Text: "x"}), "a says x")
		wantEqual(t, "restarts", status(s, "a").Restarts, 1)
	})
}

func TestResending(t *testing.T) {
	yes := true
	for _, c := range []struct {
		name    string
		trusted bool
		hints   *mcp.ToolAnnotations
		crashes int32
		runs    int32
		outcome client.Outcome
	}{
		{"no hint", true, nil, 1, 1, client.ProtocolError},
		{"untrusted hint", false, &mcp.ToolAnnotations{ReadOnlyHint: &yes, IdempotentHint: &yes}, 1, 1, client.ProtocolError},
		{"read-only", true, &mcp.ToolAnnotations{ReadOnlyHint: &yes}, 1, 2, client.OK},
		{"idempotent", true, &mcp.ToolAnnotations{IdempotentHint: &yes}, 1, 2, client.OK},
		{"the cause of the crash", true, &mcp.ToolAnnotations{IdempotentHint: &yes}, 9, 2, client.ProtocolError},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := newRig("a")
				var runs atomic.Int32
				sessiontest.AddDefined(a.Server, mcp.Tool{Name: "work", Annotations: c.hints}, func(context.Context, none) (string, error) {
					if runs.Add(1) <= c.crashes {
						a.Kill()
					}
					return "done", nil
				})
				r := open(t, session.Server{Name: "a", Endpoint: inProcess(a), Trusted: c.trusted}).Call(t.Context(), "a:work", nil)
				if r.Outcome != c.outcome || runs.Load() != c.runs || !r.MayHaveRun && r.Outcome != client.OK {
					t.Fatalf("%+v after %d runs", r, runs.Load())
				}
			})
		})
	}
}

func TestRandomKills(t *testing.T) {
	const calls, killEvery = 10_000, 250
	journal := filepath.Join(t.TempDir(), "journal")
	var servers []session.Server
	for i, era := range eras {
		def := child(fmt.Sprint("s", i), "counting")
		def.Endpoint.Env["JOURNAL"], def.Protocol, def.Supervision.Backoff = journal, era, time.Millisecond
		servers = append(servers, def)
	}
	s := open(t, servers...)
	results := make([]client.Result, calls)
	var next atomic.Int64
	var callers sync.WaitGroup
	for range 32 {
		callers.Go(func() {
			for i := next.Add(1) - 1; i < calls; i = next.Add(1) - 1 {
				name := servers[rand.N(len(servers))].Name
				if rand.N(killEvery) == 0 {
					if pid, err := strconv.Atoi(s.Call(t.Context(), name+":pid", nil).Text()); err == nil {
						if p, err := os.FindProcess(pid); err == nil {
							_ = p.Kill() // another caller may have been first
							_ = p.Release()
						}
					}
				}
				results[i] = s.Call(t.Context(), name+":count", text{Text: fmt.Sprint(i)})
			}
		})
	}
	callers.Wait()
	restarts := status(s, "s0").Restarts + status(s, "s1").Restarts
	s.Close()
	runs := map[string]int{}
	for line := range strings.FieldsSeq(string(must(os.ReadFile(journal)))) {
		runs[line]++
	}
	ok, unsure := 0, 0
	for i, r := range results {
		switch n := runs[fmt.Sprint(i)]; {
		case r.Outcome == client.OK && n == 1 && r.Text() == fmt.Sprint(i):
			ok++
		case r.Outcome == client.ProtocolError && errors.Is(r.Err, client.ErrDisconnected) && r.MayHaveRun && n <= 1:
			unsure++
		case r.Outcome == client.ProtocolError && errors.Is(r.Err, client.ErrDisconnected) && n == 0:
		default:
			t.Fatalf("call %d ran %d times, and ended as %+v", i, n, r)
		}
	}
	t.Logf("%d restarts; %d calls ok, %d may have run, %d did not run", restarts, ok, unsure, calls-ok-unsure)
	if restarts < 5 || unsure == 0 || ok < calls/2 {
		t.Fatal("the kills missed the calls, or the servers stayed down")
	}
}

func TestLazyStartAndIdleStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newRig("a")
		def := session.Server{Name: "a", Endpoint: inProcess(a), Supervision: session.Supervision{Lazy: true, IdleStop: 10 * time.Second}}
		opts := session.Options{Store: store.NewMemory()}
		openWith(t, opts, def).Close()
		addTool(a.Server, "new", done)

		s := openWith(t, opts, def)
		wantState(t, s, "a", session.Idle)
		wantNames(t, s, "a:echo", "a:fail", "a:nap")
		wantEqual(t, "starts", a.Starts.Load(), 1)
		wantText(t, s.Call(t.Context(), "a:nap", nap{Millis: 30_000}), "a30000") // longer than IdleStop
		wantNames(t, s, "a:echo", "a:fail", "a:nap", "a:new")
		time.Sleep(9 * time.Second)
		wantState(t, s, "a", session.Ready)
		time.Sleep(2 * time.Second)
		wantState(t, s, "a", session.Idle)
		wantEqual(t, "connections", a.Running.Load(), 0)
		wantText(t, s.Call(t.Context(), "a:new", nil), "done")

		// Another user's catalogue may differ, so it is not taken from this one's.
		wantState(t, openWith(t, session.Options{Store: opts.Store, User: "other"}, def), "a", session.Ready)
	})
}

func TestStoredCatalogue(t *testing.T) {
	for value, want := range map[string]error{
		string(must(os.ReadFile("testdata/catalog-v1.json"))): nil,
		`{"version":2,"tools":7}`:                             store.ErrNewerFormat,
		`{"version":1,"too`:                                   store.ErrDamaged,
	} {
		memory := store.NewMemory()
		def := session.Server{Name: "a", Endpoint: inProcess(newServer("a")), Supervision: session.Supervision{Lazy: true}}
		openWith(t, session.Options{Store: memory}, def).Close()
		key := must(memory.Keys(t.Context(), "session/catalog/"))[0]
		must(memory.Put(t.Context(), key, []byte(value), store.PutOptions{}))
		s := openWith(t, session.Options{Store: memory}, def)
		if want == nil {
			wantNames(t, s, "a:remembered")
			wantEqual(t, "instructions", status(s, "a").Info.Instructions, "Be brief.")
			continue
		}
		wantState(t, s, "a", session.Ready)
		wantEqual(t, "reported", errors.Is(errors.Join(status(s, "a").Problems...), want), true)
		wantEqual(t, "stored", string(must(memory.Get(t.Context(), key)).Value), value)
	}
}

func TestRateAndConcurrencyLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t,
			session.Server{Name: "rate", Endpoint: inProcess(newServer("a")), Rate: session.Rate{PerSecond: 2, Burst: 2}},
			session.Server{Name: "few", Endpoint: inProcess(newServer("b")), Limits: client.Limits{InFlight: 2}})
		for name, want := range map[string]time.Duration{"rate:nap": 3 * time.Second, "few:nap": 3 * time.Second} {
			start := time.Now()
			for _, r := range s.Batch(t.Context(), slices.Repeat([]session.Request{{Name: name, Args: nap{Millis: 1000}}}, 6), nil) {
				wantEqual(t, name, r.Outcome, client.OK)
			}
			wantEqual(t, "fake time for "+name, time.Since(start), want)
		}
		s.Batch(t.Context(), slices.Repeat([]session.Request{{Name: "rate:fail"}}, 3), nil)
		r := s.Call(t.Context(), "rate:fail", nil, client.WithTimeout(time.Millisecond))
		wantFailure(t, r, client.ProtocolError, context.DeadlineExceeded)
		wantEqual(t, "names the limit", strings.Contains(r.Text(), "rate limit") && !r.MayHaveRun, true)
	})
}

func TestAResendGetsOnlyTheTimeThatIsLeft(t *testing.T) {
	for limit, opts := range map[time.Duration][]client.CallOption{50 * time.Second: nil, 40 * time.Second: {client.WithTimeout(40 * time.Second)}} {
		synctest.Test(t, func(t *testing.T) {
			a := newRig("a")
			var runs atomic.Int32
			sessiontest.AddDefined(a.Server, mcp.Tool{Name: "work", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: new(true)}}, func(ctx context.Context, _ none) (string, error) {
				if runs.Add(1) == 1 {
					time.Sleep(30 * time.Second)
					a.Kill()
				}
				<-ctx.Done()
				return "", ctx.Err()
			})
			s := open(t, session.Server{Name: "a", Endpoint: inProcess(a), Trusted: true, Limits: client.Limits{Call: 50 * time.Second}})
			began := time.Now()
			r := s.Call(t.Context(), "a:work", nil, opts...)
			if took := time.Since(began).Round(time.Second); took != limit || runs.Load() != 2 || !errors.Is(r.Err, context.DeadlineExceeded) {
				t.Errorf("%+v after %s and %d runs", r, took, runs.Load())
			}
		})
	}
}
