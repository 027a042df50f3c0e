package gateway

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/session"
)

// health watches the servers that belong to no one user: the shared ones if there
// are users, and otherwise all.
type health struct {
	desks *desks

	mu     sync.Mutex
	shared *session.Session // nil until it is needed
	stale  bool             // the config has changed since it was opened
}

func (h *health) session(ctx context.Context) (*session.Session, error) {
	if !h.desks.opts.hasUsers() {
		d, release, err := h.desks.get(ctx, User{})
		if err != nil {
			return nil, err
		}
		defer release() // the operator's desk stays open
		return d.session, nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.shared != nil && !h.stale {
		return h.shared, nil
	}
	only := []string{}
	for _, s := range h.desks.host.Options().Servers {
		if s.Shared {
			only = append(only, s.Name)
		}
	}
	ctx, cancel := h.desks.starting(ctx, func(s host.Server) bool { return s.Shared })
	defer cancel()
	s, err := h.desks.host.Connect(ctx, &host.SessionOptions{Only: only})
	if err != nil {
		return nil, err
	}
	if h.shared != nil {
		h.shared.Close()
	}
	h.shared, h.stale = s, false
	return s, nil
}

func (h *health) renew() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stale = true
}

func (h *health) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.shared != nil {
		h.shared.Close()
	}
}

// ServeHTTP tells a load balancer whether to send work. It needs no token, so it
// names nothing.
func (h *health) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "send GET", http.StatusMethodNotAllowed)
		return
	}
	var report struct {
		Status string `json:"status"`
		Up     int    `json:"up"`
		Down   int    `json:"down"`
	}
	var statuses []session.Status
	s, err := h.session(r.Context())
	if err == nil {
		statuses = s.Status()
	}
	crippled, servers := err != nil, h.desks.host.Options().Servers
	for _, s := range statuses {
		if s.State == session.Ready || s.State == session.Idle {
			report.Up++
		} else {
			report.Down++
			crippled = crippled || named(servers, s.Name).Required
		}
	}
	code := http.StatusOK
	switch {
	case h.desks.isDraining():
		report.Status, code = "draining", http.StatusServiceUnavailable
	case crippled || report.Down > 0 && report.Down == len(servers):
		report.Status, code = "down", http.StatusServiceUnavailable
	case report.Down == 0:
		report.Status = "ok"
	default:
		report.Status = "degraded"
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(report) // whoever asked has gone
}

// named returns the zero Server if none has the name.
func named(servers []host.Server, name string) host.Server {
	for _, s := range servers {
		if s.Name == name {
			return s
		}
	}
	return host.Server{}
}
