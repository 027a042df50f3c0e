package host_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/session"
)

// freezer is a server whose output can be held up, as if it did one thing at a
// time. A connection made later is not affected.
type freezer struct {
	*rig
	thaw atomic.Pointer[chan struct{}]
}

func (f *freezer) freeze() (thaw func()) {
	ch := make(chan struct{})
	f.thaw.Store(&ch)
	return sync.OnceFunc(func() { close(ch) })
}

func (f *freezer) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	f.thaw.Store(nil)
	return f.rig.Serve(ctx, in, writerFunc(func(p []byte) (int, error) {
		if thaw := f.thaw.Load(); thaw != nil {
			select {
			case <-*thaw:
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		}
		return out.Write(p)
	}))
}

func TestHungServerIsRestarted(t *testing.T) {
	for _, era := range eras {
		synctest.Test(t, func(t *testing.T) {
			a := &freezer{rig: newRig("a")}
			s := open(t, host.Server{Name: "a", InProcess: a, Protocol: era})
			a.freeze()
			wantFailure(t, s.Call(t.Context(), "a:echo", text{"x"}), client.ProtocolError, context.DeadlineExceeded)
			time.Sleep(30 * time.Second)

			// A call that the restart cuts short has met the server's failure.
			r := s.Call(t.Context(), "a:echo", text{"x"})
			wantFailure(t, r, client.ProtocolError, client.ErrDisconnected)
			wantEqual(t, "MayHaveRun", r.MayHaveRun, true)
			wantEqual(t, "the limit is named", strings.Contains(r.Err.Error(), "silence after a ping"), true)
			wantText(t, s.Call(t.Context(), "a:echo", text{"x"}), "a says x")
			wantEqual(t, "restarts", status(s, "a").Restarts, 1)
		})
	}
}

func TestBusyServerIsNotRestarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, never := &freezer{rig: newRig("a")}, &freezer{rig: newRig("never")}
		s := open(t, host.Server{Name: "a", InProcess: a}, host.Server{Name: "never", InProcess: never, Supervision: session.Supervision{Hang: -1}})
		timeOut := func(tool string, args any) {
			wantFailure(t, s.Call(t.Context(), tool, args, client.WithTimeout(time.Second)), client.ProtocolError, context.DeadlineExceeded)
		}
		never.freeze()
		timeOut("never:echo", text{"x"})
		timeOut("a:nap", nap{5000}) // it answers the ping
		time.Sleep(5 * time.Minute)

		// It answers nothing, but one caller has allowed for that.
		time.AfterFunc(5*time.Minute, a.freeze())
		patient := s.Start(t.Context(), "a:echo", text{"x"}, client.WithTimeout(time.Hour))
		timeOut("a:echo", text{"y"})
		wantText(t, patient.Wait(t.Context()), "a says x")
		time.Sleep(5 * time.Minute)
		wantEqual(t, "starts", a.starts.Load()+never.starts.Load(), 2)
	})
}

func TestSharedServerKeepsItsStderrFromUsers(t *testing.T) {
	crashing, broken := child("a", "crashing"), child("broken", "broken")
	crashing.Shared, broken.Shared = true, true
	log := must(os.Create(t.TempDir() + "/log"))
	defer log.Close()
	h := newHost(t, host.Options{
		Servers: []host.Server{crashing, broken}, Supervision: session.Supervision{MaxRestarts: -1},
		Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	one, two := connect(t, h, &host.SessionOptions{User: "one"}), connect(t, h, &host.SessionOptions{User: "two"})
	events := two.Events(t.Context())
	r := one.Call(t.Context(), "a:crash", nil)
	wantFailure(t, r, client.ProtocolError, client.ErrDisconnected)
	next := two.Call(t.Context(), "a:pid", nil)
	wantState(t, two, "a", session.Parked)
	seen := fmt.Sprint(r.Text(), next.Text(), status(two, "a"), pending(events, session.StateChanged))
	if strings.Contains(seen, "out of cheese") {
		t.Errorf("users see %s", seen)
	}
	// A server that never came up has been told nothing of any user.
	wantEqual(t, "stderr of a failed start", strings.Join(status(two, "broken").Stderr, "\n"), "cannot open the database")
	h.Close()
	wantEqual(t, "the operator's log has it", strings.Contains(string(must(os.ReadFile(log.Name()))), "out of cheese"), true)
}
