// Webchat is a chatbot for many users that runs as any number of replicas.
//
// A replica keeps nothing between requests. Conversations and suspended turns
// are in a store, so an approval that one replica asked for can be answered
// through another:
//
//	go run ./examples/webchat -addr 127.0.0.1:8080 -store /tmp/webchat &
//	go run ./examples/webchat -addr 127.0.0.1:8081 -store /tmp/webchat &
//
// Ask the first to order something, then open the second in the same browser.
// The model comes from the environment, as in the chat example. The file store
// serves one machine; contrib/redis has the same wiring for a fleet.
//
// A user here is a random cookie, and anyone who reaches the port spends your
// model's tokens. Put your own login in front before you leave loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/patchbay/patchbay/llm/openai"
	"github.com/patchbay/patchbay/store"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "address to listen on")
	dir := flag.String("store", "webchat-store", "directory that the replicas share")
	var model openai.Options
	flag.StringVar(&model.Model, "model", "", "model name")
	flag.StringVar(&model.BaseURL, "base-url", "", "an OpenAI-compatible endpoint")
	flag.Parse()
	if err := serve(*addr, *dir, model); err != nil {
		log.Fatal(err)
	}
}

func serve(addr, dir string, opts openai.Options) error {
	model, err := openai.FromEnv(opts)
	if err != nil {
		return err
	}
	shared, err := store.OpenDir(dir)
	if err != nil {
		return err
	}
	r, err := newReplica(model, shared)
	if err != nil {
		return err
	}
	defer r.host.Close()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	log.Printf("serving http://%s", listener.Addr())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	srv := &http.Server{
		Handler:           r.handler(listener.Addr().(*net.TCPAddr).IP.IsLoopback()),
		ReadHeaderTimeout: 10 * time.Second,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	failed := make(chan error, 1)
	go func() { failed <- srv.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	// Running turns end with ctx. Shutdown waits while they save their state.
	return errors.Join(err, srv.Shutdown(context.Background()))
}
