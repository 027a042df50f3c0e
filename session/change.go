package session

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/backoff"
	"github.com/patchbay/patchbay/internal/upstream"
)

// A Change is a change of a Session's servers and policy, for [Session.Change].
type Change struct {
	// Remove names servers to take out. A name that is no server's is passed over.
	Remove []string
	// Add has servers to put in, which may have the names of those in Remove.
	Add []Server
	// Policy, unless it is nil, replaces [Options.Policy].
	Policy *Policy
	// UserPolicy, unless it is nil, replaces [Options.UserPolicy].
	UserPolicy *Policy
	// Drain is how long the calls under way on a removed server may go on. Those not
	// yet sent go to the server that takes its name, which starts at once. By default
	// the calls are canceled, and added servers start when the removed ones have
	// stopped, since those may hold a port or a file that they need.
	Drain time.Duration
}

// Change makes a change in one step, so that no call sees half of it, and returns
// at once. If a policy is invalid, nothing changes.
//
// wait waits under its context until each added server is ready or has failed and,
// without Drain, the removed ones have stopped. Its error says that a server could
// not be added, or that a required one has not come up; that one stays in the
// Session. stopped is closed when the removed servers have stopped.
func (s *Session) Change(c Change) (wait func(context.Context) error, stopped <-chan struct{}) {
	done := make(chan struct{})
	added, err := s.change(c, done)
	return func(ctx context.Context) error {
		errs := []error{err}
		for _, def := range c.Add {
			if m := added[def.Name]; m != nil {
				if err := m.settle(ctx); def.Required {
					errs = append(errs, err)
				}
			}
		}
		if c.Drain <= 0 {
			backoff.Sleep(ctx, math.MaxInt64, done)
		}
		return errors.Join(errs...)
	}, done
}

// change closes stopped when the removed servers have stopped.
func (s *Session) change(c Change, stopped chan struct{}) (added map[string]*member, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.table.Load()
	if t.closed {
		err = errClosed
	}
	for _, p := range []*Policy{c.Policy, c.UserPolicy} {
		if err == nil && p != nil {
			err = p.Validate()
		}
	}
	if err != nil {
		close(stopped)
		return nil, err
	}
	var kept, removed []*member
	for _, m := range t.members {
		if slices.Contains(c.Remove, m.Name()) {
			removed = append(removed, m)
		} else {
			kept = append(kept, m)
		}
	}
	added, err = s.newMembers(c.Add, kept)
	next := t.withMembers(slices.AppendSeq(kept, maps.Values(added)))
	if c.Policy != nil {
		next.operator = c.Policy.compile()
	}
	if c.UserPolicy != nil {
		next.user = c.UserPolicy.compile()
	}
	s.install(next, removed, added, c.Drain, stopped)
	if c.Policy != nil || c.UserPolicy != nil {
		s.notify(Event{Kind: ToolsChanged})
	}
	if c.Drain <= 0 && len(removed) > 0 {
		s.vacating = append(s.vacating, stopped)
	}
	s.startAfterVacating(added)
	return added, err
}

// install puts a table in force, and sees the removed members off. It needs s.mu.
func (s *Session) install(next *table, removed []*member, added map[string]*member, drain time.Duration, stopped chan struct{}) {
	for _, m := range removed {
		if drain <= 0 {
			m.Cancel()
		}
	}
	s.table.Store(next)
	for _, m := range removed {
		s.listsChanged(m.Name())
	}
	for _, m := range next.members {
		if added[m.Name()] == m {
			m.Join()
			s.listsChanged(m.Name())
		}
	}
	if len(removed) == 0 {
		close(stopped)
		return
	}
	s.background.Go(func() {
		defer close(stopped)
		var leaving sync.WaitGroup
		for _, m := range removed {
			leaving.Go(func() { s.seeOff(m, drain) })
		}
		leaving.Wait()
	})
}

func (s *Session) seeOff(m *member, drain time.Duration) {
	defer context.AfterFunc(s.life, m.Cancel)() // closing does not wait for draining
	m.Leave(drain)
	if t := s.table.Load(); !t.closed && t.byName[m.Name()] == nil {
		s.notify(Event{Kind: StateChanged, Server: m.Name(), State: Stopped})
	}
}

// startAfterVacating starts members once the servers that were removed have stopped.
// It needs s.mu.
func (s *Session) startAfterVacating(members map[string]*member) {
	s.vacating = slices.DeleteFunc(s.vacating, isClosed)
	earlier := slices.Clone(s.vacating)
	if len(members) == 0 {
		return
	}
	s.background.Go(func() {
		for _, stopped := range earlier {
			<-stopped
		}
		for _, m := range members {
			if !m.Canceled() {
				m.Start()
			}
		}
	})
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// join puts all of the servers into the table and starts them, or none.
func (s *Session) join(servers []Server) (map[string]*member, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.table.Load()
	if t.closed {
		return nil, errClosed
	}
	added, err := s.newMembers(servers, t.members)
	if err != nil {
		return nil, err
	}
	s.install(t.withMembers(slices.AppendSeq(slices.Clone(t.members), maps.Values(added))), nil, added, 0, make(chan struct{}))
	for _, m := range added {
		m.Start()
	}
	return added, nil
}

// newMembers returns a member for each server that can stand beside others, and says
// what is wrong with the rest.
func (s *Session) newMembers(servers []Server, others []*member) (map[string]*member, error) {
	var errs []error
	added := make(map[string]*member, len(servers))
	for _, def := range servers {
		err := def.Validate()
		if err == nil && (added[def.Name] != nil || slices.ContainsFunc(others, func(m *member) bool { return m.Name() == def.Name })) {
			err = fmt.Errorf("server %q: the name is taken", def.Name)
		}
		if errs = append(errs, err); err == nil {
			added[def.Name] = s.newMember(def)
		}
	}
	return added, errors.Join(errs...)
}

func (s *Session) newMember(def Server) *member {
	def.Handlers = mergeHandlers(def.Handlers, s.opts.Handlers)
	name := def.Name
	notify := func(e upstream.Event) {
		s.notify(Event{
			Kind: EventKind(e.Kind), Server: name, State: State(e.State),
			Err: e.Err, URI: e.URI, Log: e.Log, Method: e.Method, Params: e.Params,
		})
	}
	m := &member{policy: def.Policy.compile(), handlers: new(def.Handlers)}
	if def.Shared != nil {
		m.Member = upstream.NewMember(def.Shared.server, notify)
		m.Identity = client.WithHandlers(m.handlers)
	} else {
		m.Member = upstream.NewMember(upstream.New(def.config(&s.opts, s.commons)), notify)
	}
	m.Trusted = def.Trusted
	return m
}

// settle waits for the outcome of connecting, or until the member is removed.
func (m *member) settle(ctx context.Context) error {
	ctx, unbind := m.Bind(ctx)
	defer unbind()
	return m.Settle(ctx)
}

// Add starts one more server and waits for it under ctx. If it fails, the
// error says why; the server stays in the Session, supervised, unless it is
// required.
func (s *Session) Add(ctx context.Context, server Server) error {
	added, err := s.join([]Server{server})
	if err != nil {
		return err
	}
	m := added[server.Name]
	if err = m.settle(ctx); err != nil && server.Required {
		s.remove(m)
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
	stopped := make(chan struct{})
	s.install(t.withMembers(slices.Concat(t.members[:i], t.members[i+1:])), []*member{m}, nil, 0, stopped)
	s.mu.Unlock()
	<-stopped
}
