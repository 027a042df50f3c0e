package session_test

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

// asking has a tool that puts a form or, for the text "roots", asks for the roots.
// It then works for a second, and keeps the most that were working at once.
func asking(most *atomic.Int32) *server.Server {
	srv := newServer("a")
	var working atomic.Int32
	check(server.AddTool(srv, mcp.Tool{Name: "ask"}, func(_ context.Context, req *server.Request, in text) (_ string, err error) {
		if in.Text == "roots" {
			_, err = req.Roots("roots")
		} else {
			_, _, err = server.Form[text](req, "q", "Well?")
		}
		if err != nil {
			return "", err
		}
		most.Store(max(most.Load(), working.Add(1)))
		defer working.Add(-1)
		time.Sleep(time.Second)
		return "done", nil
	}))
	return srv
}

// busyWith returns handlers that run do before they answer.
func busyWith(do func(context.Context)) client.Handlers {
	return client.Handlers{
		Elicitation: elicitation.Handler{Form: func(ctx context.Context, _ *elicitation.Form) (elicitation.Answer, error) {
			do(ctx)
			return elicitation.Answer{Action: elicitation.Decline}, nil
		}},
		Roots: roots.Handler{List: func(ctx context.Context, _ mcp.Origin) ([]mcp.Root, error) {
			do(ctx)
			return nil, nil
		}},
	}
}

func TestACallbackHoldsNoSlot(t *testing.T) {
	inEachEra(t, func(t *testing.T, era string) {
		var s *session.Session
		nested := 0
		callAgain := func(ctx context.Context) {
			if s.Call(ctx, "a:echo", text{Text: "x"}, client.WithTimeout(time.Second)).Outcome == client.OK {
				nested++
			}
		}
		s = openWith(t, session.Options{
			Handlers: busyWith(callAgain), Policy: session.Policy{Approve: []string{"ask"}},
			Approver: func(ctx context.Context, _ *session.Call) error { callAgain(ctx); return nil },
		}, session.Server{Name: "a", Endpoint: inProcess(asking(new(atomic.Int32))), Protocol: era, Limits: client.Limits{InFlight: 1}})
		wantText(t, s.Call(t.Context(), "a:ask", text{Text: "form"}), "done")
		wantText(t, s.Call(t.Context(), "a:ask", text{Text: "roots"}), "done")
		wantEqual(t, "calls made by the Approver and the handlers", nested, 4)
	})
}

func TestLaterRoundsWaitForASlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var most atomic.Int32
		s := openWith(t, session.Options{Handlers: busyWith(func(context.Context) { time.Sleep(time.Minute) })},
			session.Server{Name: "a", Endpoint: inProcess(asking(&most)), Limits: client.Limits{InFlight: 1, Idle: 2 * time.Second}})
		began := time.Now()
		for _, r := range s.Batch(t.Context(), slices.Repeat([]session.Request{{Name: "a:ask", Args: text{Text: "form"}}}, 10), nil) {
			wantText(t, r, "done")
		}
		wantEqual(t, "fake time, with all the forms open at once", time.Since(began), time.Minute+10*time.Second)
		wantEqual(t, "most at work", most.Load(), 1)
	})
}

func TestATaskHoldsNoSlotBetweenPolls(t *testing.T) {
	inEachEra(t, func(t *testing.T, era string) {
		a := newRig("a")
		withJob(t, a)
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(a), Protocol: era, Limits: client.Limits{InFlight: 1}})
		job := s.Start(t.Context(), "a:job", nil)
		synctest.Wait()
		wantText(t, s.Call(t.Context(), "a:echo", text{Text: "x"}, client.WithTimeout(time.Millisecond)), "a says x")
		wantText(t, job.Wait(t.Context()), "done")
	})
}

func TestAFullServerIsNotTakenForHung(t *testing.T) {
	for _, deaf := range []bool{false, true} { // it answers the ping, or only makes progress
		synctest.Test(t, func(t *testing.T) {
			srv := newServer("a")
			check(server.AddTool(srv, mcp.Tool{Name: "work"}, func(_ context.Context, req *server.Request, _ none) (string, error) {
				for i := range 20 {
					if time.Sleep(time.Second); deaf {
						req.Progress(mcp.Progress{Progress: float64(i + 1)})
					}
				}
				return "done", nil
			}))
			a := streamFunc(func(ctx context.Context, in io.Reader, out io.Writer) error {
				return srv.Serve(ctx, in, writerFunc(func(p []byte) (int, error) {
					if deaf && bytes.Contains(p, []byte(`"result":{}`)) {
						return len(p), nil
					}
					return out.Write(p)
				}))
			})
			s := open(t, session.Server{
				Name: "a", Endpoint: inProcess(a), Protocol: eras[1],
				Limits: client.Limits{InFlight: 1}, Supervision: session.Supervision{Hang: 5 * time.Second},
			})
			s.Start(t.Context(), "a:nap", nap{Millis: 60_000}, client.WithTimeout(2*time.Second))
			synctest.Wait()
			wantFailure(t, s.Call(t.Context(), "a:fail", nil, client.WithTimeout(time.Second)), client.ProtocolError, context.DeadlineExceeded)
			synctest.Wait()
			wantText(t, s.Call(t.Context(), "a:work", nil), "done")
			wantEqual(t, "restarts", status(s, "a").Restarts, 0)
		})
	}
}

type streamFunc func(context.Context, io.Reader, io.Writer) error

func (f streamFunc) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	return f(ctx, in, out)
}
