package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// desks gives each user a desk, on a Session from a pool. A desk lasts as long as
// its Session does.
//
// A user whose tokens fit different rules has a desk for each, so that a narrow
// token never reaches what a wider one has begun.
type desks struct {
	*commons
	pool     *host.Pool
	operator atomic.Pointer[desk] // once open, it stays so
	life     context.Context
	end      context.CancelFunc
	running  sync.WaitGroup
	taking   singleflight.Group // by seat and user

	mu       sync.Mutex
	rules    []host.UserPolicy
	reloads  int
	seats    map[*session.Session]*seat
	byUser   map[string][]*seat // oldest first, and without the solo ones
	draining bool
}

// A seat is what desks knows of a desk.
type seat struct {
	desk  *desk
	place int    // of its user among the rules now in force
	name  string // by which the pool knows its Session
}

func newDesks(c *commons) (*desks, error) {
	l := c.opts.Limits
	pool, err := c.host.NewPool(host.PoolOptions{Max: l.Users, MaxIdle: l.Users, IdleTime: l.Idle})
	if err != nil {
		return nil, err
	}
	t := &desks{
		commons: c, pool: pool, rules: c.host.Options().UserPolicies,
		seats: map[*session.Session]*seat{}, byUser: map[string][]*seat{},
	}
	t.life, t.end = context.WithCancel(context.Background())
	return t, nil
}

func (t *desks) admit(user User) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return admit(t.rules, user)
}

// setRules gives each open Session the policy that its user now has.
func (t *desks) setRules(rules []host.UserPolicy) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rules, t.reloads = rules, t.reloads+1
	for _, s := range t.seats {
		t.assign(s)
	}
}

// assign applies the rules to a seat. The caller holds the lock.
func (t *desks) assign(s *seat) {
	s.place = place(t.rules, s.desk.user)
	s.desk.session.Change(session.Change{UserPolicy: new(policyAt(t.rules, s.place))}) // which is valid
}

// route is get for the HTTP endpoint. Its error is for the client to read.
func (t *desks) route(ctx context.Context, p servercore.Principal) (*servercore.Server, func(), error) {
	user, _ := p.Value.(User)
	d, release, err := t.get(ctx, user)
	if full, ok := errors.AsType[*mcp.LimitError](err); ok {
		return nil, nil, full
	}
	switch {
	case err == nil:
		return d.server, release, nil
	case t.isDraining():
		return nil, nil, servercore.ErrClosed
	case ctx.Err() == nil:
		t.opts.Logger.Warn("a Session did not open", "user", user.ID, "error", err)
	}
	return nil, nil, errors.New("a required server is not available; the gateway's log says why")
}

// get returns the desk of a user, or of the operator, and holds it until release.
func (t *desks) get(ctx context.Context, user User) (d *desk, release func(), err error) {
	if d := t.operator.Load(); d != nil && user.ID == "" {
		return d, func() {}, nil
	}
	for {
		s, name := t.find(user)
		if s == nil && t.isDraining() {
			return nil, nil, servercore.ErrClosed
		}
		if s == nil || !s.desk.lease.share() {
			if s, err = t.takeOrWait(ctx, user, name); err != nil {
				return nil, nil, err
			} else if s == nil {
				continue
			}
		}
		if d = s.desk; !t.fits(s, user) { // the rules have changed meanwhile
			d.lease.release()
			continue
		}
		select {
		case <-d.ready:
		case <-ctx.Done():
			d.lease.release()
			return nil, nil, ctx.Err()
		}
		if user.ID == "" && t.operator.CompareAndSwap(nil, d) {
			return d, func() {}, nil
		}
		return d, d.lease.release, nil
	}
}

// find returns the user's seat if there is one, and its name in any case.
func (t *desks) find(user User) (*seat, string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := place(t.rules, user)
	for _, s := range t.byUser[user.ID] {
		if s.place == at {
			return s, s.name
		}
	}
	return nil, fmt.Sprintf("seat:%d,%d", t.reloads, at)
}

func (t *desks) fits(s *seat, user User) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return s.place == place(t.rules, user)
}

// takeOrWait is take for the first of the requests that come together. The others
// share its failure, or get no seat and look again: a wait of their own would end
// a moment before the Session opens without its slow servers.
func (t *desks) takeOrWait(ctx context.Context, user User, name string) (s *seat, err error) {
	_, shared, _ := t.taking.Do(name+" "+user.ID, func() (any, error) {
		if s, err = t.take(ctx, user, name); ctx.Err() != nil {
			return nil, nil // its client has left, which is no reason for the others to fail
		}
		return nil, err
	})
	return s, cmp.Or(err, shared)
}

// take gets a Session from the pool, and returns its seat with the lease held.
func (t *desks) take(ctx context.Context, user User, name string) (*seat, error) {
	ctx, cancel := t.starting(ctx, func(host.Server) bool { return user.ID == "" })
	defer cancel()
	opts := t.sessionOptions(user, nil)
	// The pool tells Sessions apart by their policies, and a seat must outlive a
	// change of its own. So a Session opens with one that permits only its seat's name.
	opts.Policy.Allow = []string{name}
	s, release, err := t.pool.Get(ctx, opts)
	if err != nil {
		return nil, err
	}
	taken, err := t.seat(s, user, name, nil)
	if err != nil {
		release()
		return nil, err
	}
	taken.desk.lease.keep(release)
	return taken, nil
}

// openSolo returns a desk for the one client of a stream. Closing its Session ends it.
func (t *desks) openSolo(ctx context.Context) (*desk, error) {
	ctx, cancel := t.starting(ctx, func(host.Server) bool { return true })
	defer cancel()
	only := new(solo)
	s, err := t.host.Connect(ctx, t.sessionOptions(User{}, only))
	if err != nil {
		return nil, err
	}
	taken, err := t.seat(s, User{}, "", only)
	if err != nil {
		s.Close()
		return nil, err
	}
	<-taken.desk.ready
	return taken.desk, nil
}

// starting bounds the wait for a Session's servers, unless a required one is awaited.
func (t *desks) starting(ctx context.Context, awaited func(host.Server) bool) (context.Context, context.CancelFunc) {
	var cancel context.CancelFunc
	if slices.ContainsFunc(t.host.Options().Servers, func(s host.Server) bool { return s.Required && awaited(s) }) {
		ctx, cancel = context.WithCancel(ctx)
	} else {
		ctx, cancel = context.WithTimeout(ctx, t.opts.Limits.Start)
	}
	stop := context.AfterFunc(t.life, cancel)
	return ctx, func() { stop(); cancel() }
}

// seat returns the seat of a Session, and opens a desk for one that has none.
func (t *desks) seat(s *session.Session, user User, name string, only *solo) (*seat, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.seats[s]; known != nil {
		return known, nil
	}
	if t.draining {
		return nil, servercore.ErrClosed
	}
	added := &seat{desk: newDesk(t.life, t.commons, s, user, only), name: name}
	t.assign(added)
	if t.seats[s] = added; only == nil {
		t.byUser[user.ID] = append(t.byUser[user.ID], added)
	}
	t.running.Go(func() {
		added.desk.run(func() { t.remove(added) })
	})
	return added, nil
}

func (t *desks) remove(s *seat) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.seats, s.desk.session)
	user := s.desk.user.ID
	if t.byUser[user] = slices.DeleteFunc(t.byUser[user], func(other *seat) bool { return other == s }); len(t.byUser[user]) == 0 {
		delete(t.byUser, user)
	}
}

func (t *desks) isDraining() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.draining
}

// stop opens no more desks, and returns the seats of those that are open.
func (t *desks) stop() []*seat {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.draining = true
	return slices.Collect(maps.Values(t.seats))
}

// drain waits for the calls and tasks of every desk.
func (t *desks) drain(ctx context.Context) error {
	var group errgroup.Group
	for _, s := range t.stop() {
		group.Go(func() error { return s.desk.server.Shutdown(ctx) })
	}
	return group.Wait()
}

func (t *desks) close() {
	t.stop()
	t.end()
	t.pool.Close()
	t.running.Wait()
}
