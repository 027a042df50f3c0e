package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/patchbay/patchbay/internal/upstream"
	"github.com/patchbay/patchbay/session"
)

// A userSession is an open Session and what the Host put into it.
type userSession struct {
	host    *Host
	opts    SessionOptions
	own     []*entry
	session *session.Session

	mu     sync.Mutex // serializes sync
	config *setup     // the one that the Session reflects
}

// Connect opens a Session, and returns when each server is ready or has failed.
// Only a required server's failure is an error; the others' are in
// [session.Session.Status]. opts may be nil.
//
// ctx bounds connecting, never the life of a server: see [session.Connect].
func (h *Host) Connect(ctx context.Context, opts *SessionOptions) (*session.Session, error) {
	ctx, end, err := h.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	u := &userSession{host: h, config: h.config.Load()}
	if opts != nil {
		u.opts = *opts
	}
	if err := u.check(); err != nil {
		return nil, err
	}
	var servers []session.Server
	for _, e := range u.entries(u.config) {
		servers = append(servers, u.define(e))
	}
	if u.session, err = session.Connect(upstream.WithCommons(ctx, h.commons), servers, u.sessionOptions()); err != nil {
		if h.ctx.Err() != nil {
			err = errClosed
		}
		return nil, err
	}
	h.mu.Lock()
	h.sessions[u] = struct{}{}
	h.mu.Unlock()
	wait, _ := u.sync("") // with a config applied meanwhile
	_ = wait(ctx)         // failures are in the status
	return u.session, nil
}

// check validates the options and reads the Session's own servers. A name that
// is no server's is refused: it is a typo that would leave a user with another
// identity than was meant.
func (u *userSession) check() error {
	own, err := enabled(u.opts.Servers, &u.config.defaults)
	errs := []error{err}
	for _, s := range own {
		if s.Shared {
			errs = append(errs, fmt.Errorf("server %q: a Session's own server cannot be shared", s.Name))
		}
		u.own = append(u.own, &entry{Server: s})
	}
	known := func(name string) {
		named := func(s Server) bool { return s.Name == name }
		if !slices.ContainsFunc(u.config.defaults.Servers, named) && !slices.ContainsFunc(u.opts.Servers, named) {
			errs = append(errs, fmt.Errorf("%w %q", session.ErrUnknownServer, name))
		}
	}
	for _, name := range u.opts.Only {
		known(name)
	}
	for name := range u.opts.Credentials {
		known(name)
		if e := u.config.find(name); e != nil && e.Shared {
			errs = append(errs, sharedCredentials(name))
		}
	}
	return errors.Join(errs...)
}

func sharedCredentials(server string) error {
	return fmt.Errorf("server %q is shared, so it cannot take one user's credentials", server)
}

// entries returns the servers that the Session has under a config.
func (u *userSession) entries(config *setup) []*entry {
	var all []*entry
	for _, e := range config.entries {
		if u.opts.Only == nil || slices.Contains(u.opts.Only, e.Name) {
			all = append(all, e)
		}
	}
	return append(all, u.own...)
}

func (u *userSession) define(e *entry) session.Server {
	if e.shared == nil {
		return u.host.define(e, &u.opts)
	}
	if _, ok := u.opts.Credentials[e.Name]; ok { // it became shared while the Session was open
		return session.Server{Name: e.Name, Err: sharedCredentials(e.Name)}
	}
	return session.Server{
		Name: e.Name, Required: e.Required, Trusted: e.Trusted, Policy: e.Policy, Handlers: e.Handlers,
		Shared: e.shared, Err: e.Err,
	}
}

func (u *userSession) sessionOptions() *session.Options {
	h := u.host
	opts := &session.Options{
		User: u.opts.User, Info: h.opts.Info, Extensions: h.opts.Extensions, Handlers: fill(u.opts.Handlers, h.opts.Handlers),
		Policy: u.config.policy, UserPolicy: u.opts.Policy, Approver: u.opts.Approver,
		Interceptors: slices.Concat(h.opts.Interceptors, u.opts.Interceptors), Audit: h.opts.Audit,
		Ranker: h.opts.Ranker, ToolBudget: h.opts.ToolBudget, EventBuffer: u.opts.EventBuffer,
		Store: h.opts.Store, Logger: h.opts.Logger,
		OnClose: func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			delete(h.sessions, u)
		},
	}
	if opts.Approver == nil {
		opts.Approver = h.opts.Approver
	}
	return opts
}
