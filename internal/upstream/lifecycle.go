package upstream

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/auth"
	"github.com/patchbay/patchbay/client"
)

// loginCheckGap is the least time between two tries that readers of the catalogue
// cause at a server that needs a login.
const loginCheckGap = time.Second

// A lifecycle is a server's state. The supervisor moves it on, and requests wait
// here for a connection.
type lifecycle struct {
	cfg       *Config
	audience  *audience
	supervise func(context.Context) // returns when the server is to stay down
	demand    signal                // someone is waiting for the server to be tried
	live      atomic.Pointer[Conn]  // nil unless connected
	done      sync.WaitGroup        // the supervisor

	mu        sync.Mutex
	status    Status
	changed   chan struct{} // closed and replaced with each change of status
	changedAt time.Time
	interrupt func() // ends the supervisor's current run; nil if there is no supervisor
	wanted    bool   // something needs the server, so it cannot be lazy
	wasReady  bool
	failures  int // of attempts to connect, ever
	leases    int // counted only if the server may be stopped for idleness
	lastUsed  time.Time
}

func (l *lifecycle) init(cfg *Config, a *audience, supervise func(context.Context)) {
	l.cfg, l.audience, l.supervise = cfg, a, supervise
	l.demand, l.changed, l.status.State = newSignal(), make(chan struct{}), Connecting
	if cfg.Err != nil {
		l.status = Status{State: Failed, Err: cfg.Err}
	}
}

func (l *lifecycle) current() Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status
}

func (l *lifecycle) setLocked(state State, err error) {
	news := state != l.status.State || err != nil
	l.status.State, l.status.Err = state, err
	if err == nil {
		l.status.Stderr = nil
	}
	close(l.changed)
	l.changed, l.changedAt = make(chan struct{}), time.Now()
	if news {
		l.audience.publish(Event{State: state, Event: client.Event{Kind: StateChanged, Err: err}})
	}
}

// introduce adds a member to the audience, whose first news is the present state.
func (l *lifecycle) introduce(m *Member) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.audience.add(m)
	m.notify(Event{State: l.status.State, Event: client.Event{Kind: StateChanged, Err: l.status.Err}})
}

func (l *lifecycle) start() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.startLocked()
}

// startLocked starts the supervisor, if one is needed and there is none.
func (l *lifecycle) startLocked() {
	if l.status.State != Connecting || l.interrupt != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	l.interrupt = cancel
	l.done.Go(func() {
		defer cancel()
		l.supervise(ctx)
		l.mu.Lock()
		defer l.mu.Unlock()
		// The state is Connecting again after a restart, and after a request that
		// came while an idle server was being stopped.
		l.interrupt = nil
		l.startLocked()
	})
}

func (l *lifecycle) restart() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cfg.Err == nil && l.status.State != Stopped {
		l.abandonLocked(Connecting)
	}
}

func (l *lifecycle) close() {
	l.mu.Lock()
	l.abandonLocked(Stopped)
	l.mu.Unlock()
	l.done.Wait()
}

// abandonLocked ends the connection, or the attempts at one, on request.
func (l *lifecycle) abandonLocked(next State) {
	if l.interrupt != nil {
		l.interrupt()
	}
	l.wanted = true
	l.live.Store(nil)
	l.setLocked(next, nil)
	l.startLocked()
}

// recalled takes in what the Store remembers of a lazy server, and reports whether
// it may stay Idle.
func (l *lifecycle) recalled(info client.Info) (idle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.status.Info = info; !l.wanted {
		l.setLocked(Idle, nil)
	}
	return !l.wanted
}

// connected puts c into service, unless the supervisor has been interrupted.
func (l *lifecycle) connected(ctx context.Context, c *Conn, took time.Duration) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if l.status.State == Restarting || l.status.State == Parked {
		l.status.Restarts++
	}
	l.status.StartTime = took
	was := l.status.Info
	l.status.Info, l.wasReady, l.lastUsed = c.Info(), true, time.Now()
	l.audience.reconnected(&was, &l.status.Info)
	l.live.Store(c)
	ready(l.demand)
	l.setLocked(Ready, nil)
	return nil
}

// An outage is the end of a connection, or of an attempt at one.
type outage struct {
	err    error
	stderr []string
	wasUp  bool
	giveUp bool
	took   time.Duration // by an attempt that failed
}

// failed records an outage and returns the new state, unless the supervisor has
// been interrupted.
func (l *lifecycle) failed(ctx context.Context, o outage) (_ State, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil {
		return "", false
	}
	state := Restarting
	switch {
	case errors.Is(o.err, auth.ErrLoginRequired):
		state = NeedsLogin
	case !l.wasReady:
		state = Failed
	case o.giveUp:
		state = Parked
	}
	if !o.wasUp {
		l.failures++
		l.status.StartTime = o.took
		ready(l.demand) // those callers now have their answer
	}
	if c := l.live.Swap(nil); l.cfg.Shared && c != nil && c.used.Load() {
		o.err = l.cfg.discreet(o.err) // its last lines may be about any user
	} else if len(o.stderr) > 0 {
		l.status.Stderr = o.stderr
	}
	l.setLocked(state, o.err)
	return state, true
}

// stopIfIdle makes the server Idle, or returns how long that is at least away.
func (l *lifecycle) stopIfIdle(ctx context.Context) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	limit := l.cfg.Supervision.IdleStop
	if l.leases > 0 || len(l.audience.subscriptions()) > 0 || ctx.Err() != nil {
		return limit
	}
	left := limit - time.Since(l.lastUsed)
	if left <= 0 {
		l.live.Store(nil)
		l.setLocked(Idle, nil)
	}
	return left
}

// observe keeps the state true to what requests on c find: credentials can lapse,
// and be renewed elsewhere, while the connection lives.
func (l *lifecycle) observe(c *Conn, err error) {
	switch {
	case err == nil && !c.answered.Load():
		c.answered.Store(true)
		l.recovered(c)
	case err != nil && errors.Is(err, auth.ErrLoginRequired):
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.live.Load() == c {
			c.answered.Store(false)
			l.setLocked(NeedsLogin, err)
		}
	}
}

// degrade notes that a remote server is failing although c is still open.
func (l *lifecycle) degrade(c *Conn, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cfg.remote() && l.status.State == Ready && l.live.Load() == c {
		c.answered.Store(false)
		l.setLocked(Restarting, err)
	}
}

// recovered notes that c has answered. That makes the server Ready again, if its
// notifications are heard too.
func (l *lifecycle) recovered(c *Conn) {
	if c.failing.Swap(false) {
		c.Core.ReopenStreams() // they most likely failed for the same reason
	}
	unheard := c.Core.Unheard()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.live.Load() != c:
	case unheard == nil && l.status.State != Ready:
		l.setLocked(Ready, nil)
	case unheard != nil && l.status.State == NeedsLogin:
		l.setLocked(Restarting, unheard)
	}
}

// checkLogin returns the state. If that is NeedsLogin it has the server tried again,
// since the user may have logged in on another replica.
func (l *lifecycle) checkLogin() (Wait, State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Without a cooldown, a try may open a browser that nobody asked for.
	if l.status.State != NeedsLogin || l.cfg.Supervision.Cooldown < 0 || time.Since(l.changedAt) < loginCheckGap {
		return Wait{}, l.status.State
	}
	l.changedAt = time.Now()
	l.demand.raise()
	return Wait{l.changed, l.changedAt.Add(maxWait)}, NeedsLogin
}
