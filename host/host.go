package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/httpclient"
	"github.com/patchbay/patchbay/internal/upstream"
	"github.com/patchbay/patchbay/roots"
	"github.com/patchbay/patchbay/store"
)

var errClosed = fmt.Errorf("host: %w", client.ErrClosed)

// A Host opens Sessions on a set of servers. It is safe for concurrent use, and
// must be closed.
type Host struct {
	opts      Options // with its defaults; what Apply can change is in config
	config    atomic.Pointer[setup]
	roots     *roots.Set // behind opts.Handlers.Roots, if that came from opts.Roots
	ownsHTTP  bool
	auditFile *auditFile
	commons   *upstream.Commons

	ctx       context.Context // ends on Close
	cancel    context.CancelFunc
	work      sync.WaitGroup // calls of Connect and Apply, and the shared servers that they stop
	closeOnce sync.Once
	applying  sync.Mutex // serializes changes of config

	mu       sync.Mutex
	sessions map[*userSession]struct{}
}

// New checks the options and returns a Host. It starts no server.
func New(opts Options) (*Host, error) {
	h := &Host{opts: opts, sessions: map[*userSession]struct{}{}, ownsHTTP: opts.HTTPClient == nil, commons: upstream.NewCommons()}
	h.opts.Logger = contain.Logger(opts.Logger)
	switch {
	case opts.HTTPClient != nil && opts.Guard != nil:
		return nil, errors.New("an egress guard cannot watch your own HTTP client: build that on client.GuardedHTTPClient")
	case opts.Audit.Strict && opts.Audit.Logger == nil && opts.AuditFile == "":
		return nil, errors.New("a strict audit needs a Logger or an AuditFile")
	case opts.Guard != nil:
		h.opts.HTTPClient = client.GuardedHTTPClient(opts.Guard)
	case opts.HTTPClient == nil:
		h.opts.HTTPClient = &http.Client{Transport: httpclient.NewTransport()}
	}
	switch {
	case opts.Store != nil:
	case opts.StoreDir == "":
		h.opts.Store = store.NewMemory()
	default:
		dir, err := store.OpenDir(opts.StoreDir)
		if err != nil {
			return nil, err
		}
		h.opts.Store = dir
	}
	if opts.Roots != nil && opts.Handlers.Roots.List == nil {
		h.roots = new(roots.Set)
		h.opts.Handlers.Roots = h.roots.Handler()
	}
	first, err := h.newSetup(&opts, &setup{})
	if err != nil {
		return nil, err
	}
	close(first.vacated)
	h.config.Store(first)
	if opts.Audit.Logger == nil && opts.AuditFile != "" {
		if h.auditFile, err = openAuditFile(opts.AuditFile, opts.Audit.Strict); err != nil {
			return nil, fmt.Errorf("audit file: %w", err)
		}
		h.opts.Audit.Logger = slog.New(slog.NewJSONHandler(h.auditFile, nil))
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	return h, nil
}

// Store returns the Host's store, for what else should live beside its logins,
// such as suspended turns.
func (h *Host) Store() store.Store { return h.opts.Store }

// Options returns the options that are now in force, with their defaults filled in
// and without the disabled servers. Their maps and slices must not be changed.
func (h *Host) Options() Options {
	opts, now := h.opts, h.config.Load()
	given := &now.defaults
	opts.Servers, opts.Policy, opts.UserPolicies, opts.PinFile = now.servers, now.policy, given.UserPolicies, given.PinFile
	opts.Limits, opts.Supervision, opts.Roots, opts.Drain = given.Limits, given.Supervision, given.Roots, given.Drain
	return opts
}

// Close closes every Session and stops the shared servers. It returns when all
// their processes are gone, and may be called more than once.
func (h *Host) Close() (err error) {
	h.closeOnce.Do(func() {
		h.mu.Lock()
		h.cancel()
		h.mu.Unlock()
		h.work.Wait()
		var closing sync.WaitGroup
		for _, u := range h.openSessions() {
			closing.Go(func() { u.session.Close() })
		}
		closing.Wait()
		h.config.Load().closeShared(&setup{})
		if h.ownsHTTP {
			h.opts.HTTPClient.CloseIdleConnections()
		}
		if h.auditFile != nil {
			err = h.auditFile.Close()
		}
	})
	return err
}

// begin admits work that Close must interrupt and wait for.
func (h *Host) begin(ctx context.Context) (_ context.Context, end func(), err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() != nil {
		return nil, nil, errClosed
	}
	h.work.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(h.ctx, cancel)
	return ctx, func() { stop(); cancel(); h.work.Done() }, nil
}

func (h *Host) openSessions() []*userSession {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.sessions))
}
