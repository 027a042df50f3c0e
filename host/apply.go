package host

import (
	"context"
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"sync"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/session"
)

// A setup is the part of the options that can change while Sessions are open.
// It never changes itself.
type setup struct {
	defaults Options // as given
	policy   session.Policy
	entries  []*entry
}

// An entry is an enabled server. It passes from one setup to the next for as
// long as its definition is the same, so its address says whether it changed.
type entry struct {
	Server
	shared *session.Shared // nil unless the server is shared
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
	if err = errors.Join(err, opts.Policy.Validate()); err != nil {
		return nil, err
	}
	next := &setup{defaults: *opts, policy: opts.Policy}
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
			if e, err = h.newEntry(s); err != nil {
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

func (h *Host) newEntry(s Server) (e *entry, err error) {
	e = &entry{Server: s}
	if s.Shared {
		e.shared, err = session.Share(h.define(s, &SessionOptions{}), &session.Options{
			Info: h.opts.Info, Extensions: h.opts.Extensions, Handlers: h.opts.Handlers, Store: h.opts.Store, Logger: h.opts.Logger,
		})
	}
	return e, err
}

// Apply changes the Host, and every open Session, to the Servers, Limits,
// Supervision, Roots, Policy and PinFile of opts. Its other fields are ignored.
// Only servers that were added, removed or changed are started or stopped; a
// change of Handlers alone does not count.
//
// Invalid options change nothing. Otherwise the change is made even if Apply
// returns an error, which then says that a required server did not come up, or
// that a name was taken by a Session's own server. ctx bounds the wait.
func (h *Host) Apply(ctx context.Context, opts Options) error {
	return h.change(ctx, func(previous *setup) (*setup, error) { return h.newSetup(&opts, previous) })
}

// reshare replaces a shared server's connection with a new one.
func (h *Host) reshare(ctx context.Context, server string) error {
	return h.change(ctx, func(previous *setup) (_ *setup, err error) {
		next := *previous
		next.entries = slices.Clone(previous.entries)
		if i := slices.Index(next.entries, previous.find(server)); i >= 0 {
			next.entries[i], err = h.newEntry(next.entries[i].Server)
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
	h.applying.Lock()
	defer h.applying.Unlock()
	previous := h.config.Load()
	next, err := build(previous)
	if err != nil {
		return err
	}
	h.config.Store(next)
	// The old process goes first: it may hold a port or a file that the new needs.
	previous.closeShared(next)
	var first error
	var once sync.Once
	h.eachSession(func(u *userSession) {
		if err := u.sync(ctx, ""); err != nil {
			once.Do(func() { first = err }) // the other Sessions would say the same
		}
	})
	return first
}

// sync brings the Session up to the Host's current setup. It also replaces the
// server named renew, if there is one.
func (u *userSession) sync(ctx context.Context, renew string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	previous, next := u.config, u.host.config.Load()
	if previous == next && renew == "" {
		return nil
	}
	u.config = next
	had, wants := u.entries(previous), u.entries(next)
	var group sync.WaitGroup
	for _, e := range had {
		if (e.Name == renew || !slices.Contains(wants, e)) && !u.shadowed(e) {
			group.Go(func() { _ = u.session.Remove(e.Name) }) // its user may have removed it already
		}
	}
	// Between removing and adding, so that no server runs under the wrong policy.
	group.Wait()
	errs := make([]error, len(wants)+1)
	if !reflect.DeepEqual(previous.policy, next.policy) {
		errs[len(wants)] = u.session.SetPolicy(next.policy)
	}
	for i, e := range wants {
		if e.Name != renew && slices.Contains(had, e) {
			continue
		}
		group.Go(func() {
			def := u.define(e)
			def.Required = false // or a failure would take it out of the Session for good
			if err := u.session.Add(ctx, def); e.Required || u.shadowed(e) {
				errs[i] = err
			}
		})
	}
	group.Wait()
	// A Session that closed meanwhile needs no change.
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, client.ErrClosed) })...)
}

// shadowed reports whether one of the Session's own servers has the name of the
// Host's server e.
func (u *userSession) shadowed(e *entry) bool {
	return slices.ContainsFunc(u.own, func(own *entry) bool { return own != e && own.Name == e.Name })
}
