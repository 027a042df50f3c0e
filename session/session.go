package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/call"
	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/upstream"
)

// ErrUnknownServer means that the Session has no server of the name given.
var ErrUnknownServer = errors.New("unknown server")

var errClosed = fmt.Errorf("session: %w", client.ErrClosed)

// A Session is one user's view of many servers. It is safe for concurrent use,
// and must be closed.
type Session struct {
	opts    Options
	table   atomic.Pointer[table]
	calls   call.Owner
	events  feed
	commons *upstream.Commons
	ranked  atomic.Pointer[ranked]

	life       context.Context // ends on Close
	end        context.CancelFunc
	background sync.WaitGroup // what starts and stops members
	closeOnce  sync.Once

	mu       sync.Mutex        // serializes changes of the table
	vacating []<-chan struct{} // each is closed when the servers that one Change removed have stopped
}

// Connect starts the servers in parallel and returns when each is ready or has
// failed. A failure shows in [Session.Status], and is an error here only for a
// required server. opts may be nil.
//
// ctx bounds the wait, not the life of a server. If its deadline passes, Connect
// returns the Session with the slow servers still connecting, unless one of
// them is required. If it is canceled, Connect fails.
func Connect(ctx context.Context, servers []Server, opts *Options) (*Session, error) {
	s := &Session{opts: opts.orDefault(), commons: upstream.CommonsOf(ctx)}
	if err := errors.Join(canceled(ctx), s.opts.validate()); err != nil {
		return nil, err
	}
	s.life, s.end = context.WithCancel(context.Background())
	s.table.Store(&table{operator: s.opts.Policy.compile(), user: s.opts.UserPolicy.compile()})
	s.ownCalls()
	members, err := s.join(servers)
	if err != nil {
		return nil, err
	}
	group, waiting := errgroup.WithContext(ctx)
	for _, def := range servers {
		group.Go(func() error {
			if err := members[def.Name].Settle(waiting); def.Required {
				return err
			}
			return nil
		})
	}
	if err = cmp.Or(group.Wait(), canceled(ctx)); err != nil {
		s.opts.OnClose = nil // nobody ever had this Session
		s.Close()
		return nil, err
	}
	s.warnOfIdlePatterns(ctx)
	return s, nil
}

// canceled returns ctx's error, unless only its deadline has passed.
func canceled(ctx context.Context) error {
	if err := ctx.Err(); errors.Is(err, context.Canceled) {
		return err
	}
	return nil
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

// Restart connects a server afresh, whatever its state, and waits for it. Calls
// in flight on it are lost, those of other Sessions too if it is shared.
func (s *Session) Restart(ctx context.Context, server string) error {
	m, err := s.table.Load().member(server)
	if err != nil {
		return err
	}
	m.Restart()
	return m.Settle(ctx)
}

// Client returns a server's own client, starting the server if it is idle. It
// is valid until the server restarts or stops, and must not be closed. What is
// done through it is outside policy and audit, and on a shared server belongs
// to no user.
func (s *Session) Client(ctx context.Context, server string) (c *client.Client, err error) {
	m, err := s.table.Load().member(server)
	if err != nil {
		return nil, err
	}
	err = m.With(ctx, func(_ context.Context, conn *upstream.Conn) error {
		c = conn.Client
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
		s.calls.Generation.Add(1)
		s.end()
		for _, m := range t.members {
			s.background.Go(func() { m.Leave(0) })
		}
		s.background.Wait()
		s.events.close()
		onClose = s.opts.OnClose
	})
	if onClose != nil {
		return contain.Call(onClose)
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
		s.calls.Generation.Add(1)
	}
	s.events.publish(e)
}

func (s *Session) listsChanged(server string) {
	for _, kind := range []EventKind{ToolsChanged, ResourcesChanged, PromptsChanged} {
		s.notify(Event{Kind: kind, Server: server})
	}
}
