package session

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/mcp"
)

// maxProblems is how many of a server's latest problems its status keeps.
const maxProblems = 16

// An upstream is one server through all of its connections: its state, its
// catalogue, and what must be restored after a restart. It serves one member,
// or many if it is shared. Only its supervisor (supervise.go) connects and
// disconnects; everyone else waits for that here.
type upstream struct {
	def        Server
	shared     bool
	prefixes   []string // of its aliases
	host       mcp.Implementation
	extensions mcp.Fields
	log        *slog.Logger
	limiter    *rate.Limiter // nil without a rate limit
	memory     memory
	index      indexCache // for the Sessions that share it
	watchdog   watchdog

	live     atomic.Pointer[client.Client] // nil unless connected
	catalog  atomic.Pointer[catalog]
	answered atomic.Bool // this connection has answered a call
	noticed  atomic.Bool // the catalogue is known to be out of date

	expired  chan struct{}  // their listing has outlived its time, and someone wants them
	stale    chan struct{}  // the tools need listing
	demand   chan struct{}  // a caller is waiting for the server to be tried
	listing  turn           // held while the tools are listed
	missedAt time.Time      // of the last listing for an unknown tool; guarded by listing
	settings turn           // held while subscriptions or the log level change
	current  *client.Client // the latest to be given the settings; guarded by settings
	logLevel mcp.LogLevel   // guarded by settings

	ctx        context.Context // ends on close
	cancel     context.CancelFunc
	supervisor sync.WaitGroup

	mu        sync.Mutex
	state     State
	err       error
	stderr    []string
	problems  []error
	info      client.Info
	restarts  int
	wasReady  bool
	failures  int           // of attempts to connect, ever
	changed   chan struct{} // closed and replaced with each change of the above
	running   bool          // there is a supervisor
	wanted    bool          // something needs the server, so it cannot be lazy
	interrupt func()        // ends the supervisor's current run of attempts
	busy      int           // leases
	lastUsed  time.Time
	used      bool      // this connection has been lent to a request
	expires   time.Time // of the catalogue; zero for never
	catchUp   *catchUp  // nil unless a listing is about to bring news
	members   map[*member]struct{}
	watchers  map[string]map[*member]struct{} // by subscribed URI
	lists     lists
}

// A turn is a lock that can be waited for under a context.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return clientcore.ContextError(ctx)
	}
}

func (t turn) give() { <-t }

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// drain reports whether ch had been signalled or closed, without waiting.
func drain(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

func newUpstream(def Server, opts *Options, shared bool) *upstream {
	def.Supervision = def.Supervision.withDefaults()
	u := &upstream{
		def: def, shared: shared, prefixes: aliasPrefixes(def.Name), host: opts.Info, extensions: opts.Extensions, log: opts.Logger,
		memory: newMemory(def, opts),
		stale:  make(chan struct{}, 1), demand: make(chan struct{}, 1),
		expired: make(chan struct{}, 1), listing: make(turn, 1), settings: make(turn, 1),
		state: Connecting, changed: make(chan struct{}), members: map[*member]struct{}{},
	}
	u.ctx, u.cancel = context.WithCancel(context.Background())
	u.catalog.Store(&catalog{})
	u.watchdog.suspect = make(chan struct{}, 1)
	u.watchdog.cohort.Store(new(atomic.Int64))
	if def.Rate.PerSecond > 0 {
		u.limiter = rate.NewLimiter(rate.Limit(def.Rate.PerSecond), max(def.Rate.Burst, 1))
	}
	if def.Err != nil {
		u.state, u.err = Failed, def.Err
	}
	return u
}

func (u *upstream) remote() bool { return u.def.Endpoint.URL != "" }

func (u *upstream) attach(m *member) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.members[m] = struct{}{}
	m.session.notify(Event{Kind: StateChanged, Server: u.def.Name, State: u.state, Err: u.err})
	if u.state == Connecting {
		u.startLocked()
	}
}

func (u *upstream) detach(m *member) {
	u.mu.Lock()
	delete(u.members, m)
	u.mu.Unlock()
	if u.shared {
		u.unsubscribeAll(m)
	}
}

func (u *upstream) startLocked() {
	if !u.running {
		u.running = true
		u.supervisor.Go(u.supervise)
	}
}

// restart drops the connection, if there is one, and connects again at once.
func (u *upstream) restart() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.def.Err != nil || u.state == Stopped {
		return
	}
	if u.interrupt != nil {
		u.interrupt()
	}
	u.wakeLocked()
}

func (u *upstream) wakeLocked() {
	u.wanted = true
	u.live.Store(nil)
	u.setLocked(Connecting, nil)
	u.startLocked()
}

func (u *upstream) close() {
	u.mu.Lock()
	u.cancel()
	u.live.Store(nil)
	u.setLocked(Stopped, nil)
	u.mu.Unlock()
	u.supervisor.Wait()
}

func (u *upstream) setLocked(state State, err error) {
	news := state != u.state || err != nil
	u.state, u.err = state, err
	if err == nil {
		u.stderr = nil
	}
	close(u.changed)
	u.changed = make(chan struct{})
	if news {
		u.publishLocked(Event{Kind: StateChanged, State: state, Err: err})
	}
}

func (u *upstream) publishLocked(e Event) {
	e.Server = u.def.Name
	for m := range u.members {
		if e.Kind != ResourceUpdated || !u.shared || u.watchesLocked(m, e.URI) {
			m.session.notify(e)
		}
	}
}

// problem reports a fault that does not end the connection.
func (u *upstream) problem(err error) {
	u.log.Warn("server problem", "server", u.def.Name, "error", err)
	err = u.discreet(err)
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, known := range u.problems {
		if known.Error() == err.Error() {
			return
		}
	}
	u.problems = append(u.problems[max(0, len(u.problems)-maxProblems+1):], err)
	u.publishLocked(Event{Kind: Problem, Err: err})
}
