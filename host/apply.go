package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"reflect"
	"slices"
	"sync"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/backoff"
	"github.com/patchbay/patchbay/session"
)

// A setup is the part of the options that can change while Sessions are open.
// It never changes itself.
type setup struct {
	defaults Options // as given
	policy   session.Policy
	servers  []Server // the enabled ones, with their defaults
	entries  []*entry
	vacated  chan struct{} // closed when the shared servers that it replaced have stopped
}

// An entry is an enabled server. It passes from one setup to the next for as
// long as its definition is the same, so its address says whether it changed.
type entry struct {
	Server
	shared *session.Shared // nil unless the server is shared
	after  <-chan struct{} // it starts only then
}

func (s *setup) find(name string) *entry {
	if i := slices.IndexFunc(s.entries, func(e *entry) bool { return e.Name == name }); i >= 0 {
		return s.entries[i]
	}
	return nil
}

// closeShared stops the shared servers that next does not take over.
func (s *setup) closeShared(next *setup) {
	var group sync.WaitGroup
	for _, e := range s.entries {
		if e.shared != nil && next.find(e.Name) != e {
			group.Go(func() { e.shared.Close() })
		}
	}
	group.Wait()
}

func (h *Host) newSetup(opts *Options, previous *setup) (*setup, error) {
	servers, err := enabled(opts.Servers, opts)
	if err = errors.Join(err, opts.Policy.Validate(), validateUserPolicies(opts.UserPolicies)); err != nil {
		return nil, err
	}
	next := &setup{defaults: *opts, policy: opts.Policy, servers: slices.Clip(servers), vacated: make(chan struct{})}
	if opts.PinFile != "" && opts.Policy.Pins == nil {
		next.policy.Pins, err = session.ReadPins(opts.PinFile)
		if errors.Is(err, fs.ErrNotExist) {
			next.policy.Pins = &session.Pins{}
		} else if err != nil {
			return nil, err
		}
	}
	for _, s := range servers {
		e := previous.find(s.Name)
		if e == nil || !same(e.Server, s) {
			if e, err = h.newEntry(s, next.vacated); err != nil {
				return nil, err
			}
		}
		next.entries = append(next.entries, e)
	}
	return next, h.setRoots(opts.Roots)
}

func (h *Host) setRoots(paths []string) error {
	switch {
	case h.roots != nil:
		return h.roots.Replace(paths...)
	case len(paths) > 0 && h.opts.Handlers.Roots.List == nil:
		return errors.New("this Host began without roots, and its servers were told so: start it with an empty list to add some later")
	}
	return nil
}

func (h *Host) newEntry(s Server, after <-chan struct{}) (e *entry, err error) {
	e = &entry{Server: s, after: after}
	if s.Shared {
		e.shared, err = session.Share(h.define(e, &SessionOptions{}), &session.Options{
			Info: h.opts.Info, Extensions: h.opts.Extensions, Handlers: h.opts.Handlers, Store: h.opts.Store, Logger: h.opts.Logger,
		})
	}
	return e, err
}

// ErrNotAllStarted means that [Host.Apply] did make its change, but a required server
// did not come up, or a name was taken by a Session's own server.
var ErrNotAllStarted = errors.New("the change was made, but not every server is up")

// Apply changes the Host, and every open Session, to the Servers, Limits,
// Supervision, Roots, Policy, UserPolicies, PinFile and Drain of opts. Its other
// fields are ignored. Only servers that were added, removed or changed are started
// or stopped; a change of Handlers alone does not count.
//
// The new policy and list of servers hold at once, whatever an earlier Apply is
// still waiting for. Apply then waits for the servers to stop and start, and ctx
// bounds that wait. An error that does not match [ErrNotAllStarted] means that
// nothing has changed.
func (h *Host) Apply(ctx context.Context, opts Options) error {
	return h.change(ctx, func(previous *setup) (*setup, error) { return h.newSetup(&opts, previous) })
}

// reshare replaces a shared server's connection with a new one.
func (h *Host) reshare(ctx context.Context, server string) error {
	return h.change(ctx, func(previous *setup) (_ *setup, err error) {
		next := *previous
		next.entries, next.vacated = slices.Clone(previous.entries), make(chan struct{})
		next.defaults.Drain = 0 // nothing may go on under the last identity; the next Apply brings its own
		if i := slices.Index(next.entries, previous.find(server)); i >= 0 {
			next.entries[i], err = h.newEntry(next.entries[i].Server, next.vacated)
		}
		return &next, err
	})
}

func (h *Host) change(ctx context.Context, build func(previous *setup) (*setup, error)) error {
	ctx, end, err := h.begin(ctx)
	if err != nil {
		return err
	}
	defer end()
	next, waits, err := h.switchTo(build)
	if err != nil {
		return err
	}
	for _, wait := range waits {
		err = cmp.Or(err, wait(ctx)) // the other Sessions would say the same
	}
	backoff.Sleep(ctx, math.MaxInt64, next.vacated)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotAllStarted, err)
	}
	return nil
}

// A wait waits for the servers that a change starts and stops in one Session.
type wait func(context.Context) error

// switchTo puts the next setup in force everywhere. It waits for no server.
func (h *Host) switchTo(build func(previous *setup) (*setup, error)) (next *setup, waits []wait, err error) {
	h.applying.Lock()
	defer h.applying.Unlock()
	previous := h.config.Load()
	if next, err = build(previous); err != nil {
		return nil, nil, err
	}
	h.config.Store(next)
	var drained []<-chan struct{}
	for _, u := range h.openSessions() {
		wait, stopped := u.sync("")
		waits, drained = append(waits, wait), append(drained, stopped)
	}
	h.work.Go(func() {
		if next.defaults.Drain <= 0 {
			// The old process goes first: it may hold a port or a file that the new needs.
			previous.closeShared(next)
			<-previous.vacated
			close(next.vacated)
			return
		}
		close(next.vacated)
		for _, stopped := range drained {
			backoff.Sleep(h.ctx, math.MaxInt64, stopped)
		}
		previous.closeShared(next)
	})
	return next, waits, nil
}

// sync brings the Session up to the Host's current setup, as [session.Session.Change]
// does. It also replaces the server named renew, if there is one.
func (u *userSession) sync(renew string) (_ wait, stopped <-chan struct{}) {
	u.mu.Lock()
	defer u.mu.Unlock()
	previous, next := u.config, u.host.config.Load()
	u.config = next
	var change session.Change
	if renew == "" {
		change.Drain = next.defaults.Drain
	}
	if !reflect.DeepEqual(previous.policy, next.policy) {
		change.Policy = &next.policy
	}
	had, wants := u.entries(previous), u.entries(next)
	for _, e := range had {
		if (e.Name == renew || !slices.Contains(wants, e)) && !u.shadowed(e) {
			change.Remove = append(change.Remove, e.Name)
		}
	}
	for _, e := range wants {
		if e.Name == renew && !u.shadowed(e) || !slices.Contains(had, e) {
			change.Add = append(change.Add, u.define(e))
		}
	}
	settle, stopped := u.session.Change(change)
	return func(ctx context.Context) error {
		// A Session that has closed, or a server that has been replaced again, needs no change.
		if err := settle(ctx); !errors.Is(err, client.ErrClosed) {
			return err
		}
		return nil
	}, stopped
}

// shadowed reports whether one of the Session's own servers has the name of the
// Host's server e.
func (u *userSession) shadowed(e *entry) bool {
	return slices.ContainsFunc(u.own, func(own *entry) bool { return own != e && own.Name == e.Name })
}
