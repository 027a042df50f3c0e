package threadtest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

const (
	jobVariable = "PATCHBAY_THREADTEST_JOB"
	reportMark  = "report " // tells a report from the test's other output
	users       = 4
)

// A job is what one replica is to do.
type job struct {
	Store, URL string
	// DieAt is the point at which the replica is killed. With none it sends no new
	// message, and ends when every turn has.
	DieAt int64
	// Again are the requests of a dead replica that had no reply.
	Again []request
}

// A request is an input of a user's, reported before it is sent and when it has
// its reply.
type request struct {
	User    string
	Message string // none for answers and retries
	Replied bool
	Taken   bool
}

func keyOf(user string) thread.Key { return thread.Key{User: user, ID: "chat"} }

// A fuse kills the process at one of the points before and after each write.
// The other users' turns are then anywhere at all.
type fuse struct {
	store.Store
	left atomic.Int64
}

func (f *fuse) burn() {
	if f.left.Add(-1) == 0 {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill() // SIGKILL
		select {}
	}
}

func (f *fuse) Put(ctx context.Context, key string, value []byte, opts store.PutOptions) (store.Revision, error) {
	f.burn()
	defer f.burn()
	return f.Store.Put(ctx, key, value, opts)
}

// A replica is a child process. It plays every user, as all the others do.
type replica struct {
	*testing.T
	*thread.Threads
	job
	takesOver bool
}

func runReplica(t *testing.T, backend Backend, encoded string) {
	r := &replica{T: t, takesOver: backend.New == nil}
	check(t, json.Unmarshal([]byte(encoded), &r.job))
	go func() { // it ends with its parent
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	shared := &fuse{Store: backend.Open(t, r.Store)}
	shared.left.Store(r.DieAt)
	h := newHost(t, host.Options{
		Servers: []host.Server{{Name: "work", URL: r.URL, Required: true}},
		Policy:  session.Policy{Approve: []string{"work:guarded"}},
	})
	r.Threads = backend.threads(t, r.Store, h, thread.Options{
		Store: shared, Lease: 400 * time.Millisecond, Poll: 20 * time.Millisecond,
		Agent: agent.Options{Provider: Model{{"plain", "guarded"}, {"plain"}}},
	})
	for _, again := range r.Again {
		r.send(again, nil)
	}
	var playing sync.WaitGroup
	for user := range users {
		playing.Go(func() { r.play(fmt.Sprint("user", user)) })
	}
	playing.Wait()
}

func (r *replica) play(user string) {
	for ; !r.Failed(); time.Sleep(10 * time.Millisecond) {
		last := thread.Update{Status: thread.Done}
		info, err := r.Stat(r.Context(), keyOf(user))
		if err == nil {
			for last, err = range r.Follow(r.Context(), keyOf(user), info.Cursor) {
			}
		}
		switch {
		case err != nil && !errors.Is(err, store.ErrNotFound):
			r.Error(err)
		case last.Status == thread.Waiting:
			r.send(request{User: user}, map[string]elicitation.Answer{last.Questions[0].ID: {Action: elicitation.Accept}})
		case last.Status == thread.Interrupted && r.takesOver:
			r.send(request{User: user}, nil)
		case last.Status != thread.Done:
			r.Errorf("a turn is %s: %v", last.Status, last.Failure)
		case r.DieAt == 0:
			return
		default:
			r.send(request{User: user, Message: rand.Text()}, nil)
		}
	}
}

func (r *replica) send(req request, answers map[string]elicitation.Answer) {
	in := thread.Input{Answers: answers}
	if req.Message != "" {
		in.ID, in.Message = req.Message, llm.User(req.Message)
	}
	r.report(req)
	_, err := r.Start(r.Context(), keyOf(req.User), in) // the other replica may have been first
	req.Replied, req.Taken = true, err == nil
	r.report(req)
}

func (r *replica) report(req request) {
	line, _ := json.Marshal(req) // of strings and booleans
	_, _ = os.Stdout.WriteString(reportMark + string(line) + "\n")
}
