package session_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/sessiontest"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// withJob adds a task that runs until it is canceled, or for a second.
func withJob(t *testing.T, r *rig) (canceled chan struct{}) {
	t.Cleanup(func() { r.Close() })
	canceled = make(chan struct{}, 1)
	sessiontest.AddDefined(r.Server, mcp.Tool{Name: "job", Execution: &mcp.ToolExecution{TaskSupport: mcp.TaskRequired}}, func(ctx context.Context, _ none) (string, error) {
		select {
		case <-ctx.Done():
			canceled <- struct{}{}
		case <-time.After(time.Second):
		}
		return "done", nil
	})
	return canceled
}

func TestATaskThatCannotBePickedUpMayHaveRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx := newRig("a"), t.Context()
		withJob(t, r)
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(r)})
		handle := s.Start(ctx, "a:job", nil)
		synctest.Wait()
		saved := must(s.Save("a:job", nil, handle.Detach()))

		late := must(s.Client(ctx, "a")).Call(ctx, "job", nil, client.WithResume(saved.Checkpoint), client.WithTimeout(-1))
		r.Broken.Store(true)
		down := open(t, session.Server{Name: "a", Endpoint: inProcess(r)}).Resume(ctx, saved).Wait(ctx)
		for _, got := range []client.Result{late, down} {
			if got.Outcome != client.ProtocolError || !got.MayHaveRun {
				t.Errorf("got %+v", got)
			}
		}
	})
}

func TestAHandleHasOnlyItsOwnTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig("a")
		withJob(t, r)
		var s *session.Session
		s = openWith(t, session.Options{
			Policy:   session.Policy{Approve: []string{"fail"}},
			Approver: func(ctx context.Context, _ *session.Call) error { return s.Call(ctx, "a:job", nil).Err },
			Interceptors: []session.Interceptor{func(ctx context.Context, call *session.Call, next session.Invoker) client.Result {
				if call.Tool.Name == "echo" {
					s.Call(ctx, "a:job", nil)
				}
				return next(ctx, call)
			}},
		}, session.Server{Name: "a", Endpoint: inProcess(r)})
		for _, name := range []string{"a:echo", "a:fail", "a:job"} {
			handle := s.Start(t.Context(), name, nil)
			handle.Wait(t.Context())
			wantEqual(t, name+" has a checkpoint", handle.Checkpoint() != nil, name == "a:job")
		}
	})
}

func TestCloseCancelsATaskInProcess(t *testing.T) {
	for range 50 { // the cancellation races with the end of the connection
		for _, era := range eras {
			synctest.Test(t, func(t *testing.T) {
				srv := newServer("a")
				canceled := withJob(t, &rig{Server: srv})
				c := must(client.Connect(t.Context(), client.Endpoint{InProcess: srv}, &client.Options{Protocol: era}))
				c.Start(t.Context(), "job", nil)
				synctest.Wait()
				c.Close()
				synctest.Wait()
				wantEqual(t, "tasks canceled", len(canceled), 1)
			})
		}
	}
}
