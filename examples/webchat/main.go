// Webchat is a chatbot for many users that runs as any number of replicas.
//
//	go run ./examples/webchat                      # with a pretend shop
//	go run ./examples/webchat -config mcp.json     # with your own servers
//
// The model comes from -model and the environment, as in the chat example. A
// replica keeps nothing of its own: threads, open questions and logins are in the
// store, so another replica with the same -store carries on where one has died.
// The file store serves one machine; contrib/sqlstore and contrib/redis serve a fleet.
//
// A user here is a random cookie, and anyone who reaches the port spends your
// model's tokens and uses your servers. Put your own login in front before you
// leave loopback. docs/webchat.md has the rest.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/models"
	"github.com/patchbay/patchbay/session/apps"
	"github.com/patchbay/patchbay/store"
)

type settings struct {
	addr, url         string
	appsAddr, appsURL string
	store, config     string
	model             models.Options
}

func main() {
	var set settings
	flag.StringVar(&set.addr, "addr", "127.0.0.1:8080", "address to listen on")
	flag.StringVar(&set.store, "store", "webchat-store", "directory that the replicas share")
	flag.StringVar(&set.config, "config", "", "config `file` with the MCP servers (default: a pretend shop)")
	flag.StringVar(&set.model.Model, "model", "", "model name; anthropic:NAME and gemini:NAME use those vendors' own APIs")
	flag.StringVar(&set.model.BaseURL, "base-url", "", "the model's endpoint, by default an OpenAI-compatible one")
	flag.StringVar(&set.url, "url", "", "origin at which browsers reach the chat, for logins to return to (default: from -addr)")
	flag.StringVar(&set.appsAddr, "apps-addr", "", "address to serve the sandbox of MCP Apps on (default: a free port beside -addr)")
	flag.StringVar(&set.appsURL, "apps-url", "", "origin at which browsers reach that sandbox (default: from -apps-addr)")
	flag.Parse()
	if err := serve(set); err != nil {
		log.Fatal(err)
	}
}

func serve(set settings) error {
	model, err := models.FromEnv(set.model)
	if err != nil {
		return err
	}
	shared, err := store.OpenDir(set.store)
	if err != nil {
		return err
	}
	pages, err := net.Listen("tcp", set.addr)
	if err != nil {
		return err
	}
	ip := pages.Addr().(*net.TCPAddr).IP
	sandbox, err := net.Listen("tcp", cmp.Or(set.appsAddr, net.JoinHostPort(ip.String(), "0")))
	if err != nil {
		return err
	}
	s := &site{
		store: shared, modelName: model.Model(), loopback: ip.IsLoopback(),
		url: strings.TrimSuffix(cmp.Or(set.url, "http://"+pages.Addr().String()), "/"), appsURL: set.appsURL,
	}
	_, s.appsPort, _ = net.SplitHostPort(sandbox.Addr().String())
	handler, err := s.open(set.config, model)
	if err != nil {
		return err
	}
	defer s.close()
	log.Printf("serving http://%s", pages.Addr())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	failed := make(chan error, 2)
	for listener, handler := range map[net.Listener]http.Handler{pages: handler, sandbox: apps.Sandbox()} {
		srv := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
		defer srv.Close() // pages reconnect, and turns do not depend on their requests
		go func() { failed <- srv.Serve(listener) }()
	}
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	return err
}

// open starts the Host and the threads, and returns the handler of the site.
func (s *site) open(config string, model llm.Provider) (http.Handler, error) {
	opts, err := shopOptions()
	system := "You help customers of a small shop. Be brief."
	if config != "" {
		opts, err = host.LoadConfig(config, nil)
		system = "You are a helpful assistant. Use your tools where they help."
	}
	if err != nil {
		return nil, err
	}
	opts.Store, opts.Extensions, opts.Logger = s.store, apps.Extensions(), slog.Default()
	for i, server := range opts.Servers {
		if server.URL != "" {
			opts.Servers[i].Auth.RedirectURL = cmp.Or(server.Auth.RedirectURL, s.url+"/oauth/"+url.PathEscape(server.Name))
		}
	}
	if s.host, err = host.New(opts); err != nil {
		return nil, err
	}
	s.threads, err = thread.New(s.host, thread.Options{
		Store:     s.store,
		Agent:     agent.Options{Provider: model, System: system},
		Retention: 30 * 24 * time.Hour,
	})
	if err != nil {
		return nil, errors.Join(err, s.host.Close())
	}
	return s.routes()
}

// close lets running turns reach a stored step, from which another replica goes on.
func (s *site) close() {
	if err := errors.Join(s.threads.Close(), s.host.Close()); err != nil {
		log.Print(err)
	}
}
