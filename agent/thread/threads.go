package thread

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/internal/journal"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

// Errors to test for with [errors.Is]. A thread that does not exist is
// [store.ErrNotFound], and use after [Threads.Close] is [client.ErrClosed]. Input
// that is refused for any other fault than its size is an [*mcp.ValidationError].
var (
	// ErrBusy means that a turn is running in the thread. It is [agent.ErrBusy].
	ErrBusy = agent.ErrBusy
	// ErrAnswered means that the turn is over, or that an answer is for no open
	// question. It is [agent.ErrAnswered].
	ErrAnswered = agent.ErrAnswered
	// ErrStopped ends a turn that was stopped, or whose thread was deleted.
	ErrStopped = errors.New("thread: the turn was stopped")
	// ErrExists means that [Threads.Import] found a thread under the key.
	ErrExists = errors.New("thread: the thread exists already")
	// ErrStore means that the store is down, or too slow. A turn that it ended
	// can be retried once the store is back.
	ErrStore = journal.ErrStore

	errClosed = fmt.Errorf("thread: %w", client.ErrClosed)
	errBusy   = explained{"thread: a turn is running in the thread", ErrBusy}

	errOver    = explained{"thread: the turn is over, so there is nothing to answer or retry", ErrAnswered}
	errNotOpen = explained{"thread: an answer has the ID of no open question", ErrAnswered}
)

// explained is an error in words of this package's own.
type explained struct {
	text string
	err  error
}

func (e explained) Error() string { return e.text }
func (e explained) Unwrap() error { return e.err }

// A Key names a thread. Both parts may hold any bytes, and ID up to 16 KiB of
// them. Take User from your own authentication, never from a request. The empty User
// is one user like any other, so refuse a request that has none.
type Key struct {
	User, ID string
}

// Options configure [Threads]. Only Agent.Provider is required.
type Options struct {
	// Store keeps the threads. The default is Agent.Store, or else the Host's.
	// Replicas that share logins need the same store in their Hosts too.
	Store store.Store

	// Agent configures each turn. Without Approve, a call that needs approval
	// makes the turn wait. An Approve of your own takes over: its nil approves a call,
	// so it must return [client.ErrSuspend] for one whose Tool.NeedsApproval is set.
	Agent agent.Options
	// ForUser, if set, may change the options for one user: their system prompt,
	// limits, credentials or policy. It is called whenever a turn starts or goes
	// on, and its error fails the turn.
	ForUser func(ctx context.Context, user string, opts *UserOptions) error
	// Pool bounds the users' Sessions, and so how many users' turns run at once.
	// Further turns wait. The default is 1,000 Sessions.
	Pool host.PoolOptions

	// Retention is how long a thread is kept after its last change. It is kept
	// whole or not at all. The default is for good.
	Retention time.Duration
	// Lease is how long after a replica dies its turns can be taken over. The
	// default is Agent.Limits.Lease, or else 10 seconds.
	Lease time.Duration
	// Poll is how often a running turn exchanges news with other replicas through
	// the store: its text so far, a stop, an answer. The default is 250 ms, and the
	// most is a third of Lease.
	Poll time.Duration
	// Drain is how long [Threads.Close] waits for steps to end. The default is
	// 10 seconds.
	Drain time.Duration

	// Dispatch, if set, hands each turn to a system of your choice in place of
	// running it here, and that system calls [Threads.Step]. It is called once a
	// message or answers are stored, or a turn has been stopped, and may be called
	// again with the same Job. By default turns run in this process.
	Dispatch func(context.Context, Job) error
}

// UserOptions are one user's options. Replace their slices and maps rather than
// write into them.
type UserOptions struct {
	// Agent starts as [Options.Agent]. Its Store is ignored.
	Agent agent.Options
	// Session starts empty, and its User is ignored. A Session is used again for
	// as long as these options stay the same: see [host.Pool.Get]. Unless they or
	// the Host have a handler for servers' forms and links, those make the turn wait.
	Session host.SessionOptions
}

// Threads runs turns in stored conversations. It is safe for concurrent use, and
// must be closed before its Host.
type Threads struct {
	host   *host.Host
	pool   *host.Pool
	store  store.Store
	recent *recent
	opts   Options

	closing, drained context.Context // end when Close begins, and when its patience does
	close, drain     context.CancelFunc
	running          sync.WaitGroup

	mu   sync.Mutex
	runs map[Key]*run
}

// New returns Threads whose tools are those of h. It refuses what [agent.New] would
// refuse whatever the Session, such as two tools of one name.
func New(h *host.Host, opts Options) (*Threads, error) {
	switch {
	case h == nil || opts.Agent.Provider == nil && opts.ForUser == nil:
		return nil, errors.New("thread: a Host and a Provider are required")
	case min(opts.Retention, opts.Lease, opts.Agent.Limits.Lease, opts.Poll, opts.Drain) < 0:
		return nil, errors.New("thread: a duration is negative")
	}
	if err := checkAgent(opts.Agent); err != nil {
		return nil, err
	}
	opts.Lease = cmp.Or(opts.Lease, opts.Agent.Limits.Lease, 10*time.Second)
	opts.Poll = max(min(cmp.Or(opts.Poll, 250*time.Millisecond), opts.Lease/3), time.Millisecond)
	opts.Drain = cmp.Or(opts.Drain, 10*time.Second)
	for _, fallback := range []store.Store{opts.Agent.Store, h.Store()} {
		if opts.Store == nil {
			opts.Store = fallback
		}
	}
	pool, err := h.NewPool(opts.Pool)
	if err != nil {
		return nil, err
	}
	t := &Threads{host: h, pool: pool, store: journal.Guard(opts.Store), recent: newRecent(), opts: opts, runs: map[Key]*run{}}
	t.closing, t.close = context.WithCancel(context.Background())
	t.drained, t.drain = context.WithCancel(context.Background())
	return t, nil
}

// checkAgent finds the faults that would otherwise fail each turn, after its message
// is stored. Options that only ForUser completes cannot be checked.
func checkAgent(opts agent.Options) error {
	if opts.Provider == nil {
		return nil
	}
	s, err := session.Connect(context.Background(), nil, nil)
	if err != nil {
		return err
	}
	_, err = agent.New(s, opts)
	return errors.Join(err, s.Close())
}

// Close lets each running turn reach its next stored step, and leaves it
// [Interrupted] there for another replica to take over at once. A step that
// outlasts [Options.Drain] is canceled. Close may be called more than once.
func (t *Threads) Close() error {
	t.mu.Lock()
	t.close()
	t.mu.Unlock()
	patience := time.AfterFunc(t.opts.Drain, t.drain)
	defer patience.Stop()
	t.running.Wait()
	return t.pool.Close()
}

// Session lends the Session that a user's turns use, for calls of your own. Call
// release when you are done with it.
func (t *Threads) Session(ctx context.Context, user string) (s *session.Session, release func(), err error) {
	opts, err := t.optionsFor(ctx, user)
	if err != nil {
		return nil, nil, err
	}
	return t.pool.Get(ctx, &opts.Session)
}

func (t *Threads) optionsFor(ctx context.Context, user string) (*UserOptions, error) {
	opts := &UserOptions{Agent: t.opts.Agent}
	if t.opts.ForUser != nil {
		if err := guard("ForUser", func() error { return t.opts.ForUser(ctx, user, opts) }); err != nil {
			return nil, err
		}
	}
	opts.Session.User = user
	if opts.Agent.Approve == nil {
		opts.Agent.Approve = waitForApproval
	}
	own, hosts := &opts.Session.Handlers.Elicitation, t.host.Options().Handlers.Elicitation
	if own.Form == nil && own.Link == nil && hosts.Form == nil && hosts.Link == nil {
		*own = waitForAnswers()
	}
	return opts, nil
}

func waitForApproval(_ context.Context, call agent.Call) error {
	if call.Tool.NeedsApproval {
		return client.ErrSuspend
	}
	return nil
}

// admit counts a run that Close must wait for.
func (t *Threads) admit() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closing.Err() != nil {
		return errClosed
	}
	t.running.Add(1)
	return nil
}

// local returns this replica's run in a thread, or nil.
func (t *Threads) local(key Key) *run {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.runs[key]
}

func (t *Threads) register(r *run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.runs[r.key] = r
}

// registerIfFree is for a run that may not have the lease, and so must not take the
// place of one that has.
func (t *Threads) registerIfFree(r *run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.runs[r.key] == nil {
		t.runs[r.key] = r
	}
}

func (t *Threads) unregister(r *run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.runs[r.key] == r {
		delete(t.runs, r.key)
	}
}

// guard turns a panic in the user's code into an error.
func guard(what string, f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("thread: panic in %s: %v", what, p)
		}
	}()
	return f()
}
