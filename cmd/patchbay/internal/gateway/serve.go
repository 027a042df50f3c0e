package gateway

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

const (
	headerTimeout = 10 * time.Second
	headerBytes   = 64 << 10
	idleTimeout   = 2 * time.Minute
)

// ServeStdio serves one client until its input ends, or ctx does. It then drains.
func (g *Gateway) ServeStdio(ctx context.Context) error {
	served := make(chan error, 1)
	g.workers.Go(func() { served <- g.server.ServeStdio(g.life) })
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
		err := g.drain()
		select {
		case <-served: // the last responses are written
		case <-time.After(upkeepTimeout): // or the client does not read them
		}
		return err
	}
}

// Serve serves /mcp and /healthz on listener until ctx ends. It then drains.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle("/mcp", g.server.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { g.health(w, ctx.Err() != nil) })
	web := &http.Server{
		Handler: mux, ReadHeaderTimeout: headerTimeout, MaxHeaderBytes: headerBytes, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(g.log.Handler(), slog.LevelWarn),
	}
	defer web.Close()
	served := make(chan error, 1)
	g.workers.Go(func() { served <- web.Serve(listener) })
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	// The listener stays open meanwhile: a call may need its client's answer to end.
	err := g.drain()
	flushing, cancel := context.WithTimeout(g.life, time.Second)
	defer cancel()
	_ = web.Shutdown(flushing) // what remains is a client that does not read, or has sent nothing
	return err
}

// drain refuses new requests, and waits for those under way.
func (g *Gateway) drain() error {
	ctx, cancel := context.WithTimeout(g.life, g.opts.Limits.Drain)
	defer cancel()
	if g.server.Shutdown(ctx) != nil {
		return fmt.Errorf("canceled the calls that were still under way after the limit on draining (%v)", g.opts.Limits.Drain)
	}
	return nil
}

// health tells a load balancer whether to send work. It needs no token, so it
// names nothing.
func (g *Gateway) health(w http.ResponseWriter, draining bool) {
	var report struct {
		Status string `json:"status"`
		Up     int    `json:"up"`
		Down   int    `json:"down"`
	}
	crippled := false
	for _, s := range g.session.Status() {
		if s.State == session.Ready || s.State == session.Idle {
			report.Up++
		} else {
			report.Down++
			crippled = crippled || g.upstreams[s.Name].required
		}
	}
	code := http.StatusOK
	switch {
	case draining:
		report.Status, code = "draining", http.StatusServiceUnavailable
	case report.Down == 0:
		report.Status = "ok"
	case crippled || report.Up == 0:
		report.Status, code = "down", http.StatusServiceUnavailable
	default:
		report.Status = "degraded"
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(report) // whoever asked has gone
}

// bearer admits the holders of tokens. It is nil if there are none.
func bearer(tokens []string) *server.Auth {
	if len(tokens) == 0 {
		return nil
	}
	// Digests are compared, so that the time taken does not tell a token's length.
	var digests [][sha256.Size]byte
	for _, token := range tokens {
		digests = append(digests, sha256.Sum256([]byte(token)))
	}
	return &server.Auth{Verify: func(_ context.Context, token string) (*server.Principal, error) {
		given, matches := sha256.Sum256([]byte(token)), 0
		for _, digest := range digests {
			matches |= subtle.ConstantTimeCompare(given[:], digest[:])
		}
		if matches == 0 {
			return nil, errors.New("not one of the gateway's tokens")
		}
		return new(server.Principal), nil
	}}
}
