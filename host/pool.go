package host

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// idlePerUser bounds the idle Sessions that one user leaves behind as their
// options change, such as with each new token.
const idlePerUser = 4

// PoolOptions bound a [Pool]. The zero value works.
type PoolOptions struct {
	// Max bounds the open Sessions. The default is 1,000.
	Max int
	// MaxIdle bounds those of them that nobody is using. The default is 100.
	MaxIdle int
	// IdleTime is how long an unused Session stays open. The default is 5 minutes.
	IdleTime time.Duration
}

// A Pool keeps users' Sessions open between their requests, so that a program
// with many users holds only those of the recent ones. It makes room by closing
// the Session that has been idle longest, and never closes one that is in use.
// [Host.Apply] and logins reach its Sessions as they reach any other.
//
// It is safe for concurrent use, and must be closed.
type Pool struct {
	host    *Host
	opts    PoolOptions
	slots   chan struct{} // one for each Session from before it connects until it has closed
	done    chan struct{}
	closing sync.WaitGroup

	mu     sync.Mutex
	users  map[string][]*pooled // oldest first
	size   int                  // the Sessions that have or want a slot, and are not closing
	idle   list.List            // of *pooled, longest idle first
	closed bool
}

type pooled struct {
	opts    SessionOptions
	ready   chan struct{}    // closed when connecting has ended
	session *session.Session // nil if it failed
	holders int
	idle    *list.Element
	expiry  *time.Timer
}

// NewPool returns an empty Pool of the Host's Sessions.
func (h *Host) NewPool(opts PoolOptions) (*Pool, error) {
	if opts.Max < 0 || opts.MaxIdle < 0 || opts.IdleTime < 0 {
		return nil, errors.New("host: a limit of the pool is negative")
	}
	opts.Max = cmp.Or(opts.Max, 1000)
	opts.MaxIdle = cmp.Or(opts.MaxIdle, 100)
	opts.IdleTime = cmp.Or(opts.IdleTime, 5*time.Minute)
	return &Pool{
		host: h, opts: opts, users: map[string][]*pooled{},
		slots: make(chan struct{}, opts.Max), done: make(chan struct{}),
	}, nil
}

// Get returns a Session as [Host.Connect] does. Call release when you are done
// with it, and never close it yourself.
//
//	s, release, err := pool.Get(ctx, &host.SessionOptions{User: "ada"})
//	if err != nil {
//		return err
//	}
//	defer release()
//
// Callers share a Session if their User, Credentials, Policy, Only and Servers
// are equal, so a changed policy or token holds from the next Get. Functions
// cannot be compared: a Session keeps those of the Get that opened it.
//
// While [PoolOptions.Max] Sessions are in use, Get waits. If ctx ends first, the
// error is also an [*mcp.LimitError]. A Get that finds another opening the same
// Session waits for that one, and returns only ctx's error if ctx ends first.
func (p *Pool) Get(ctx context.Context, opts *SessionOptions) (s *session.Session, release func(), err error) {
	if opts == nil {
		opts = new(SessionOptions)
	}
	for {
		e, isNew, err := p.hold(opts)
		if err != nil {
			return nil, nil, err
		}
		if isNew {
			err = p.connect(ctx, e)
		} else {
			err = e.await(ctx)
		}
		if err == nil && e.session != nil {
			return e.session, sync.OnceFunc(func() { p.release(e) }), nil
		}
		// Another caller's failure may be only that of its context.
		if p.release(e); err != nil {
			return nil, nil, err
		}
	}
}

// Drop makes the next Get for a user open a new Session. The user's present
// Sessions close as soon as they are not in use.
func (p *Pool) Drop(user string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(user)
}

// Close closes the idle Sessions and waits for them. Each of the others closes
// when it is released, or with the Host. Close may be called more than once.
func (p *Pool) Close() error {
	p.mu.Lock()
	if !p.closed {
		p.closed = true
		close(p.done)
	}
	for user := range p.users {
		p.drop(user)
	}
	p.mu.Unlock()
	p.closing.Wait()
	return nil
}

// hold finds or adds the entry for opts. Whoever adds it must connect it.
func (p *Pool) hold(opts *SessionOptions) (e *pooled, isNew bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.host.ctx.Err() != nil {
		return nil, false, errClosed
	}
	own := p.users[opts.User]
	if i := slices.IndexFunc(own, func(e *pooled) bool { return interchangeable(&e.opts, opts) }); i >= 0 {
		p.wake(own[i])
		own[i].holders++
		return own[i], false, nil
	}
	e = &pooled{opts: snapshot(opts), ready: make(chan struct{}), holders: 1}
	p.users[opts.User] = append(own, e)
	p.size++
	if i := slices.IndexFunc(own, func(e *pooled) bool { return e.idle != nil }); i >= 0 && len(own) >= idlePerUser {
		p.remove(own[i])
	}
	p.trim()
	return e, true, nil
}

// snapshot copies what a caller is likely to change for its next Get. Otherwise the
// change would show in the entry too, and the old Session would seem to fit.
func snapshot(opts *SessionOptions) SessionOptions {
	own := *opts
	own.Only, own.Servers, own.Credentials = slices.Clone(own.Only), slices.Clone(own.Servers), maps.Clone(own.Credentials)
	for name, c := range own.Credentials {
		c.Header, c.Env = c.Header.Clone(), maps.Clone(c.Env)
		own.Credentials[name] = c
	}
	return own
}

func interchangeable(a, b *SessionOptions) bool {
	sameSecrets := func(a, b Credentials) bool {
		return (a.Fetch == nil) == (b.Fetch == nil) && (a.IDToken == nil) == (b.IDToken == nil) &&
			a.Token == b.Token && maps.Equal(a.Env, b.Env) && maps.EqualFunc(a.Header, b.Header, slices.Equal)
	}
	return maps.EqualFunc(a.Credentials, b.Credentials, sameSecrets) && slices.EqualFunc(a.Servers, b.Servers, same) &&
		reflect.DeepEqual(a.Policy, b.Policy) && reflect.DeepEqual(a.Only, b.Only)
}

func (p *Pool) connect(ctx context.Context, e *pooled) (err error) {
	var s *session.Session
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if e.session = s; s == nil {
			p.size--
			p.remove(e)
		}
		close(e.ready)
	}()
	if err := p.takeSlot(ctx); err != nil {
		return err
	}
	if s, err = p.host.Connect(ctx, &e.opts); err != nil {
		<-p.slots
	}
	return err
}

// takeSlot waits for room. Room that is free is taken even after ctx's deadline.
func (p *Pool) takeSlot(ctx context.Context) error {
	if err := ctx.Err(); errors.Is(err, context.Canceled) {
		return err
	}
	select {
	case p.slots <- struct{}{}:
		return nil
	default:
	}
	select {
	case p.slots <- struct{}{}:
		return nil
	case <-p.done:
		return errClosed
	case <-ctx.Done():
		return fmt.Errorf("host: %w: %w", &mcp.LimitError{Limit: "Sessions in a pool", Max: int64(p.opts.Max)}, ctx.Err())
	}
}

// await waits until whoever added e has connected it, or failed to.
func (e *pooled) await(ctx context.Context) error {
	select {
	case <-e.ready:
		return nil
	default:
	}
	select {
	case <-e.ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Pool) release(e *pooled) {
	p.mu.Lock()
	e.holders--
	unused := e.holders == 0 && e.session != nil
	kept := slices.Contains(p.users[e.opts.User], e)
	if unused && kept {
		p.rest(e)
	} else if unused {
		p.size--
	}
	p.mu.Unlock()
	if unused && !kept {
		p.close(e)
	}
}

func (p *Pool) close(e *pooled) {
	_ = e.session.Close() // nobody is there to tell
	<-p.slots
}

// The methods below need p.mu.

func (p *Pool) rest(e *pooled) {
	since := p.idle.PushBack(e)
	e.idle = since
	e.expiry = time.AfterFunc(p.opts.IdleTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if e.idle == since {
			p.remove(e)
		}
	})
	p.trim()
}

// wake takes e off the idle list, and reports whether it was there.
func (p *Pool) wake(e *pooled) bool {
	if e.idle == nil {
		return false
	}
	e.expiry.Stop()
	p.idle.Remove(e.idle)
	e.idle = nil
	return true
}

// trim closes idle Sessions until the limits hold, and so frees a slot for each
// Get that waits.
func (p *Pool) trim() {
	for p.idle.Len() > p.opts.MaxIdle || p.idle.Len() > 0 && p.size > p.opts.Max {
		p.remove(p.idle.Front().Value.(*pooled))
	}
}

func (p *Pool) drop(user string) {
	for _, e := range slices.Clone(p.users[user]) {
		p.remove(e)
	}
}

// remove forgets e, and closes it if it is idle. Otherwise its last holder does.
func (p *Pool) remove(e *pooled) {
	user := e.opts.User
	if i := slices.Index(p.users[user], e); i >= 0 {
		if p.users[user] = slices.Delete(p.users[user], i, i+1); len(p.users[user]) == 0 {
			delete(p.users, user)
		}
	}
	if p.wake(e) {
		p.size--
		p.closing.Go(func() { p.close(e) })
	}
}
