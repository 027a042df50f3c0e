package session_test

import (
	"context"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/client"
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
			s := open(t, session.Server{Name: "a", Endpoint: inProcess(a), Protocol: era})
			a.freeze()
			wantFailure(t, s.Call(t.Context(), "a:echo", text{Text: "x"}), client.ProtocolError, context.DeadlineExceeded)
			time.Sleep(30 * time.Second)

			// A call that the restart cuts short has met the server's failure.
			r := s.Call(t.Context(), "a:echo", text{Text: "x"})
			wantFailure(t, r, client.ProtocolError, client.ErrDisconnected)
			wantEqual(t, "MayHaveRun", r.MayHaveRun, true)
			wantEqual(t, "the limit is named", strings.Contains(r.Err.Error(), "silence after a ping"), true)
			wantText(t, s.Call(t.Context(), "a:echo", text{Text: "x"}), "a says x")
			wantEqual(t, "restarts", status(s, "a").Restarts, 1)
		})
	}
}

func TestBusyServerIsNotRestarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, never := &freezer{rig: newRig("a")}, &freezer{rig: newRig("never")}
		s := open(t, session.Server{Name: "a", Endpoint: inProcess(a)}, session.Server{Name: "never", Endpoint: inProcess(never), Supervision: session.Supervision{Hang: -1}})
		timeOut := func(tool string, args any) {
			wantFailure(t, s.Call(t.Context(), tool, args, client.WithTimeout(time.Second)), client.ProtocolError, context.DeadlineExceeded)
		}
		never.freeze()
		timeOut("never:echo", text{Text: "x"})
		timeOut("a:nap", nap{Millis: 5000}) // it answers the ping
		time.Sleep(5 * time.Minute)

		// It answers nothing, but one caller has allowed for that.
		time.AfterFunc(5*time.Minute, a.freeze())
		patient := s.Start(t.Context(), "a:echo", text{Text: "x"}, client.WithTimeout(time.Hour))
		timeOut("a:echo", text{Text: "y"})
		wantText(t, patient.Wait(t.Context()), "a says x")
		time.Sleep(5 * time.Minute)
		wantEqual(t, "starts", a.Starts.Load()+never.Starts.Load(), 2)
	})
}
