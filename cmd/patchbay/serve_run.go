package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/patchbay/patchbay/gateway"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/loopback"
)

const (
	headerTimeout = 10 * time.Second
	headerBytes   = 64 << 10
	idleTimeout   = 2 * time.Minute
	// flushTimeout is for the last responses, to a client that may not be reading.
	flushTimeout = 2 * time.Second
)

func (s *serving) run(ctx context.Context) error {
	hangups := make(chan os.Signal, 1)
	signal.Ignore(syscall.SIGHUP) // so that it no longer ends ctx
	signal.Notify(hangups, syscall.SIGHUP)

	first, err := s.loadFirst()
	if err != nil {
		return err
	}
	s.opts.Tokens, s.opts.Info = first.tokens, first.config.Info
	s.opts.Logger = cmp.Or(first.config.Logger, slog.New(slog.NewTextHandler(s.app.stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	h, err := host.New(first.config)
	if err != nil {
		return usageError("%w", err)
	}
	defer h.Close()
	web, err := s.listen(first)
	if err != nil {
		return err
	}
	defer web.close(0)
	g, err := gateway.New(h, s.opts)
	if err != nil {
		return usageError("%w", err)
	}
	defer g.Close()

	served := make(chan error, 1)
	if web == nil {
		go func() { served <- g.ServeStdio(context.WithoutCancel(ctx)) }()
	} else if err := g.Start(ctx); err != nil {
		return err
	} else {
		s.app.note("patchbay: serving %s", web.announced)
		go func() { served <- web.serve(g) }()
	}
	for {
		select {
		case err := <-served:
			return err
		case <-hangups:
			s.app.note("patchbay: %s", s.reload(g, web, first))
		case <-ctx.Done():
			return s.stop(g, web, served)
		}
	}
}

// stop drains the gateway. The listener stays open meanwhile, since a call may need
// its client's answer to end.
func (s *serving) stop(g *gateway.Gateway, web *webServer, served <-chan error) (err error) {
	draining, cancel := context.WithTimeout(context.Background(), s.drain)
	defer cancel()
	late := g.Shutdown(draining)
	web.close(flushTimeout)
	select {
	case err = <-served:
	case <-time.After(flushTimeout):
	}
	if late != nil {
		s.app.note("patchbay: canceled the calls that were still under way after the limit on draining (%v)", s.drain)
		return &exitError{code: exitCanceled}
	}
	return err
}

// A webServer is the gateway's listener. On stdio it is nil.
type webServer struct {
	listener  net.Listener
	server    http.Server
	announced string                          // the URL that the operator is told
	cert      atomic.Pointer[tls.Certificate] // nil without TLS
}

// listen binds the very address that it has checked, and settles the public URL.
func (s *serving) listen(first *loaded) (*webServer, error) {
	if s.address == "" {
		return nil, nil
	}
	address, err := net.ResolveTCPAddr("tcp", s.address)
	if err != nil {
		return nil, usageError("--http takes host:port: %w", err)
	}
	if !address.IP.IsLoopback() && len(first.tokens) == 0 && s.opts.OIDC == nil {
		return nil, usageError("%s is not a loopback address, so clients need a bearer token: set $%s, or give --token-file or --oidc-issuer", s.address, tokenVariable)
	}
	if s.opts.OIDC != nil && s.opts.URL == "" && s.audienceLeadsTo(address) {
		s.opts.URL = s.oidc.Audience
	} else if s.opts.OIDC != nil && s.opts.URL == "" && !address.IP.IsLoopback() {
		return nil, usageError("give --public-url, since the audience is no URL at which clients reach the gateway")
	}
	web := &webServer{server: http.Server{
		ReadHeaderTimeout: headerTimeout, MaxHeaderBytes: headerBytes, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(s.opts.Logger.Handler(), slog.LevelWarn),
	}}
	web.cert.Store(first.cert)
	if web.listener, err = net.ListenTCP("tcp", address); err != nil {
		return nil, usageError("%w", err)
	}
	web.announced = web.urlAt("")
	if s.opts.OIDC != nil {
		// A client refuses metadata that says 127.0.0.1 where it has asked localhost.
		typed, _, _ := net.SplitHostPort(s.address) // it has been resolved
		web.announced = web.urlAt(typed)
		s.opts.URL = cmp.Or(s.opts.URL, web.announced)
	}
	return web, nil
}

// audienceLeadsTo reports whether the audience can be the URL of a gateway at address.
func (s *serving) audienceLeadsTo(address *net.TCPAddr) bool {
	u, err := url.Parse(s.oidc.Audience)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return false
	}
	proxied := slices.Contains(s.opts.AllowedHosts, u.Host) || slices.Contains(s.opts.AllowedHosts, u.Hostname())
	return !address.IP.IsLoopback() || proxied || loopback.IsHost(u.Hostname()) && u.Port() == strconv.Itoa(address.Port)
}

// urlAt returns the endpoint's URL under a host's name. For "" it has the address.
func (w *webServer) urlAt(name string) string {
	ip, port, _ := net.SplitHostPort(w.listener.Addr().String()) // it is a TCP address
	u := url.URL{Scheme: "http", Host: net.JoinHostPort(cmp.Or(name, ip), port), Path: "/mcp"}
	if w.cert.Load() != nil {
		u.Scheme = "https"
	}
	return u.String()
}

func (w *webServer) serve(handler http.Handler) (err error) {
	if w.server.Handler = handler; w.cert.Load() == nil {
		err = w.server.Serve(w.listener)
	} else {
		w.server.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return w.cert.Load(), nil }}
		err = w.server.ServeTLS(w.listener, "", "")
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (w *webServer) close(patience time.Duration) {
	if w == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_ = w.server.Shutdown(ctx) // what remains is a client that does not read, or has sent nothing
	w.server.Close()
	w.listener.Close()
}
