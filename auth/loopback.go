package auth

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const loopbackGrace = 2 * time.Second

// Loopback returns the [Browser] for programs on the user's own machine. For
// each login it listens on loopback, calls show, and waits for the redirect.
//
// show prints the URL or calls [OpenBrowser]. The URL is http or https and
// printable ASCII, but not safe to hand to a shell. show may return at once or
// block; its context ends when the login is over.
//
// The port is a free one, unless [Options.RedirectURL] names an http URL on
// loopback, as pre-registered clients usually must.
func Loopback(show func(ctx context.Context, url string) error) Browser {
	return func(ctx context.Context, login *Login) (url.Values, error) {
		listener, redirect, err := listenLoopback(ctx, login.RedirectURL)
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		page, err := login.URL(ctx, redirect.String())
		if err != nil {
			return nil, err
		}

		waiting, stop := context.WithCancel(ctx)
		defer stop()
		responses := make(chan url.Values, 1)
		server := &http.Server{
			ReadHeaderTimeout: loopbackGrace,
			ErrorLog:          slog.NewLogLogger(login.c.opts.Logger.Handler(), slog.LevelDebug),
			Handler: callback(cmp.Or(redirect.Path, "/"), login.state, func(query url.Values) {
				select {
				case responses <- query:
				default: // a reload
				}
				stop()
			}),
		}
		var serving sync.WaitGroup
		serving.Go(func() { _ = server.Serve(listener) })
		defer serving.Wait()
		defer server.Close()

		if err = show(waiting, page); err == nil {
			<-waiting.Done()
		}
		select {
		case query := <-responses:
			return query, nil
		default:
			return nil, cmp.Or(err, context.Cause(ctx))
		}
	}
}

// listenLoopback binds the address of redirectURL, and returns that URL with
// the port that it got.
func listenLoopback(ctx context.Context, redirectURL string) (net.Listener, *url.URL, error) {
	u, err := parseURL(cmp.Or(redirectURL, "http://127.0.0.1:0/callback"))
	if err != nil || u.Scheme != "http" || !isLoopback(u) {
		return nil, nil, fmt.Errorf("cannot listen at the redirect URL %q: it is not an http URL on loopback", redirectURL)
	}
	host := u.Hostname()
	if host == "localhost" {
		host = "127.0.0.1" // whatever the resolver says
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, cmp.Or(u.Port(), "80")))
	if err != nil {
		return nil, nil, fmt.Errorf("listening for the redirect: %w", err)
	}
	if u.Port() == "0" {
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		u.Host = net.JoinHostPort(u.Hostname(), port)
	}
	return listener, u, nil
}

// callback hands on the response that carries state. Any web page can send a
// request to a loopback port, so all others are turned away and end nothing.
// The page repeats nothing from the request.
func callback(path, state string, deliver func(url.Values)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if r.URL.Path != path || subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(state)) != 1 {
			http.Error(w, "This is not the login that the program is waiting for.", http.StatusBadRequest)
			return
		}
		const text = "You can close this window and go back to the program, which shows how the login went.\n"
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("Content-Length", fmt.Sprint(len(text)))
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Connection", "close")
		// The whole page is on its way before deliver lets the server close.
		_, _ = io.WriteString(w, text)
		_ = http.NewResponseController(w).Flush()
		deliver(query)
	}
}
