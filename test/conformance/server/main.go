// Command server is what the official conformance suite tests as a server: the
// fixtures that its scenarios name, built on the public API alone.
//
// With -http it serves at /mcp on that address, and otherwise on standard input
// and output.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/patchbay/patchbay/server"
)

func main() {
	addr := flag.String("http", "", "serve HTTP on this `address`; without a host, on loopback")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *addr)
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "conformance server:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, addr string) error {
	srv := server.New(server.Options{Name: "patchbay-conformance", Version: "1.0.0", Complete: complete})
	defer srv.Close()
	if err := errors.Join(addTools(srv), addInputTools(srv), addTaskTools(srv), addResources(srv), addPrompts(srv), addSkills(srv)); err != nil {
		return err
	}
	if addr == "" {
		return srv.ServeStdio(ctx)
	}
	if strings.HasPrefix(addr, ":") {
		addr = "127.0.0.1" + addr
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "serving http://%s/mcp\n", listener.Addr())
	mux := http.NewServeMux()
	mux.Handle("/mcp", srv.Handler())
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { web.Close() })()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
