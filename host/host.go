package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/httpclient"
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
	auditFile *os.File

	ctx       context.Context // ends on Close
	cancel    context.CancelFunc
	work      sync.WaitGroup // calls of Connect and Apply
	closeOnce sync.Once
	applying  sync.Mutex // serializes changes of config

	mu       sync.Mutex
	sessions map[*userSession]struct{}
}

// New checks the options and returns a Host. It starts no server.
func New(opts Options) (*Host, error) {
	h := &Host{opts: opts, sessions: map[*userSession]struct{}{}, ownsHTTP: opts.HTTPClient == nil}
	switch {
	case opts.HTTPClient != nil && opts.Guard != nil:
		return nil, errors.New("an egress guard cannot watch your own HTTP client: build that on client.GuardedHTTPClient")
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
	h.config.Store(first)
	if opts.Audit.Logger == nil && opts.AuditFile != "" {
		if h.auditFile, err = os.OpenFile(opts.AuditFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return nil, fmt.Errorf("audit file: %w", err)
		}
		h.opts.Audit.Logger = slog.New(slog.NewJSONHandler(auditWriter{h.auditFile}, nil))
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	return h, nil
}

// An auditWriter also takes the records of the calls that Close canceled, which
// end on their callers' goroutines, perhaps after the file was closed.
type auditWriter struct{ file *os.File }

func (w auditWriter) Write(record []byte) (int, error) {
	if n, err := w.file.Write(record); !errors.Is(err, os.ErrClosed) {
		return n, err
	}
	file, err := os.OpenFile(w.file.Name(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(record)
	return n, errors.Join(err, file.Close())
}

// Store returns the Host's store, for what else should live beside its logins,
// such as suspended turns.
func (h *Host) Store() store.Store { return h.opts.Store }

// Close closes every Session and stops the shared servers. It returns when all
// their processes are gone, and may be called more than once.
func (h *Host) Close() (err error) {
	h.closeOnce.Do(func() {
		h.mu.Lock()
		h.cancel()
		h.mu.Unlock()
		h.work.Wait()
		h.eachSession(func(u *userSession) { u.session.Close() })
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

// eachSession runs do for the open Sessions, in parallel.
func (h *Host) eachSession(do func(*userSession)) {
	var group sync.WaitGroup
	for _, u := range h.openSessions() {
		group.Go(func() { do(u) })
	}
	group.Wait()
}
