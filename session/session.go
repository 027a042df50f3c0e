package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/patchbay/patchbay/client"
)

// ErrUnknownServer means that the Session has no server of the name given.
var ErrUnknownServer = errors.New("unknown server")

var errClosed = fmt.Errorf("session: %w", client.ErrClosed)

// A Session is one user's view of many servers. It is safe for concurrent use,
// and must be closed.
type Session struct {
	opts       Options
	table      atomic.Pointer[table]
	generation atomic.Uint64
	events     feed
	index      indexCache
	searched   atomic.Pointer[searched]

	mu        sync.Mutex     // serializes changes of the table
	removing  sync.WaitGroup // members that have left the table but not yet stopped
	closeOnce sync.Once
}

// Connect starts the servers in parallel and returns when each is ready or has
// failed. A failure shows in [Session.Status], and is an error here only for a
// required server. opts may be nil.
//
// ctx bounds the wait, not the life of a server. If its deadline passes, Connect
// returns the Session with the slow servers still connecting, unless one of
// them is required. If it is canceled, Connect fails.
func Connect(ctx context.Context, servers []Server, opts *Options) (*Session, error) {
	s := &Session{opts: opts.orDefault()}
	if err := errors.Join(ctx.Err(), s.opts.Policy.Validate(), s.opts.UserPolicy.Validate()); err != nil {
		return nil, err
	}
	s.opts.Interceptors = slices.Clone(s.opts.Interceptors)
	s.table.Store(&table{operator: s.opts.Policy.compile(), user: s.opts.UserPolicy.compile()})
	s.generation.Store(1)
	members, err := s.join(servers)
	if err != nil {
		return nil, err
	}
	group, waiting := errgroup.WithContext(ctx)
	for i, m := range members {
		group.Go(func() error {
			if err := m.up.settle(waiting); servers[i].Required {
				return err
			}
			return nil
		})
	}
	err = group.Wait()
	if err == nil && errors.Is(ctx.Err(), context.Canceled) {
		err = ctx.Err()
	}
	if err != nil {
		s.opts.OnClose = nil // nobody ever had this Session
		s.Close()
		return nil, err
	}
	return s, nil
}

// join puts all of the servers into the table, or none.
func (s *Session) join(servers []Server) ([]*member, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.table.Load()
	if t.closed {
		return nil, errClosed
	}
	seen := make(map[string]bool, len(servers))
	for _, def := range servers {
		if err := def.Validate(); err != nil {
			return nil, err
		}
		if seen[def.Name] || t.byName[def.Name] != nil {
			return nil, fmt.Errorf("server %q: the name is taken", def.Name)
		}
		seen[def.Name] = true
	}
	added := make([]*member, len(servers))
	for i, def := range servers {
		added[i] = s.newMember(def)
	}
	s.table.Store(t.withMembers(slices.Concat(t.members, added)))
	for _, m := range added {
		m.up.attach(m)
		s.listsChanged(m.up.def.Name)
	}
	return added, nil
}

func (s *Session) newMember(def Server) *member {
	handlers := mergeHandlers(def.Handlers, s.opts.Handlers)
	m := &member{session: s, trusted: def.Trusted, policy: def.Policy.compile(), handlers: &handlers}
	m.ctx, m.cancel = context.WithCancelCause(context.Background())
	if def.Shared != nil {
		m.up = def.Shared.up
		m.identity = []client.CallOption{client.WithHandlers(m.handlers)}
		return m
	}
	def.Handlers = handlers
	m.up = newUpstream(def, &s.opts, false)
	m.direct = m.up.limiter == nil && def.Supervision.IdleStop == 0 &&
		len(s.opts.Interceptors) == 0 && s.opts.Audit.Logger == nil
	return m
}

func mergeHandlers(own, fallback client.Handlers) client.Handlers {
	if own.Sampling.Sample == nil {
		own.Sampling = fallback.Sampling
	}
	if own.Elicitation.Form == nil && own.Elicitation.Link == nil {
		own.Elicitation = fallback.Elicitation
	}
	if own.Roots.List == nil {
		own.Roots = fallback.Roots
	}
	return own
}

// Add starts one more server and waits for it under ctx. If it fails, the
// error says why; the server stays in the Session, supervised, unless it is
// required.
func (s *Session) Add(ctx context.Context, server Server) error {
	members, err := s.join([]Server{server})
	if err != nil {
		return err
	}
	err = members[0].up.settle(ctx)
	if err != nil && server.Required {
		s.remove(members[0])
	}
	return err
}

// Remove takes a server out of the Session and cancels the Session's calls to
// it. Unless the server is shared, it has stopped when Remove returns.
func (s *Session) Remove(server string) error {
	m, err := s.table.Load().member(server)
	if err == nil {
		s.remove(m)
	}
	return err
}

func (s *Session) remove(m *member) {
	s.mu.Lock()
	t := s.table.Load()
	i := slices.Index(t.members, m)
	if i < 0 {
		s.mu.Unlock()
		return
	}
	s.table.Store(t.withMembers(slices.Concat(t.members[:i], t.members[i+1:])))
	s.removing.Add(1)
	defer s.removing.Done()
	s.mu.Unlock()

	s.listsChanged(m.up.def.Name)
	m.leave()
	s.notify(Event{Kind: StateChanged, Server: m.up.def.Name, State: Stopped})
}

func (m *member) leave() {
	m.cancel(client.ErrClosed)
	m.up.detach(m)
	if !m.up.shared {
		m.up.close()
	}
}

// Restart connects a server afresh, whatever its state, and waits for it. Calls
// in flight on it are lost, those of other Sessions too if it is shared.
func (s *Session) Restart(ctx context.Context, server string) error {
	m, err := s.table.Load().member(server)
	if err != nil {
		return err
	}
	m.up.restart()
	return m.up.settle(ctx)
}

// Client returns a server's own client, starting the server if it is idle. It
// is valid until the server restarts or stops, and must not be closed. What is
// done through it is outside policy and audit, and on a shared server belongs
// to no user.
func (s *Session) Client(ctx context.Context, server string) (c *client.Client, err error) {
	err = s.with(ctx, server, func(_ context.Context, l lease) error {
		c = l.client
		return nil
	})
	return c, err
}

// Handlers returns the handlers that answer a server's requests in this
// Session, for a caller that wraps them for one call with [client.WithHandlers].
func (s *Session) Handlers(server string) client.Handlers {
	if m := s.table.Load().byName[server]; m != nil {
		return *m.handlers
	}
	return s.opts.Handlers
}

// User returns the user that the Session was opened for.
func (s *Session) User() string { return s.opts.User }

// ToolBudget returns the budget that the Session was configured with.
func (s *Session) ToolBudget() ToolBudget { return s.opts.ToolBudget }

// Close cancels the calls in flight and stops the servers that are not shared.
// It returns when their processes are gone, and may be called more than once.
func (s *Session) Close() error {
	var onClose func()
	s.closeOnce.Do(func() {
		s.mu.Lock()
		t := s.table.Swap(&table{closed: true})
		s.mu.Unlock()
		s.generation.Add(1)
		for _, m := range t.members {
			s.removing.Go(m.leave)
		}
		s.removing.Wait()
		s.events.close()
		onClose = s.opts.OnClose
	})
	if onClose != nil {
		onClose()
	}
	return nil
}

func (s *Session) usable(ctx context.Context) error {
	if s.table.Load().closed {
		return errClosed
	}
	return ctx.Err()
}

func (s *Session) notify(e Event) {
	if e.Kind == ToolsChanged {
		s.generation.Add(1)
	}
	s.events.publish(e)
}

func (s *Session) listsChanged(server string) {
	for _, kind := range []EventKind{ToolsChanged, ResourcesChanged, PromptsChanged} {
		s.notify(Event{Kind: kind, Server: server})
	}
}

// A lease is a member's live connection, kept from stopping while in use.
type lease struct {
	*member
	client *client.Client
}

// with runs do on the connection to a server, once that is up.
func (s *Session) with(ctx context.Context, server string, do func(context.Context, lease) error) error {
	m, err := s.table.Load().member(server)
	if err != nil {
		return err
	}
	return m.with(ctx, do)
}

func (m *member) with(ctx context.Context, do func(context.Context, lease) error) error {
	ctx, unbind := m.bind(ctx)
	defer unbind()
	c, err := m.up.acquire(ctx)
	if err != nil {
		return err
	}
	defer m.up.release()
	defer m.up.watchdog.enter().Add(-1)
	err = do(ctx, lease{m, c})
	m.up.observe(c, err)
	return m.up.discreet(cmp.Or(m.up.watchdog.hungErr(c, err), err))
}
