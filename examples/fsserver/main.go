// Fsserver is an MCP server that lists, reads, describes and writes files within
// the directories that it is given, or else within its client's roots.
//
//	fsserver [--read-only] [DIR...]
//	fsserver [--read-only] --http 127.0.0.1:PORT DIR...
//
// Every access goes through [os.Root], so neither ".." nor a symbolic link leads
// outside, even one that is changed during a call. A link with an absolute target
// is never followed. Hard links and mount points inside a directory are part of it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/patchbay/patchbay/server"
)

const usage = `Usage: fsserver [--read-only] [--max-bytes N] [--http 127.0.0.1:PORT] [DIR...]

Serves the files in each DIR, or without any, those in the client's roots.

`

func main() {
	f, address, err := parseArguments(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "fsserver:", err)
		os.Exit(2)
	}
	if err := serve(f, address); err != nil {
		fmt.Fprintln(os.Stderr, "fsserver:", err)
		os.Exit(1)
	}
}

func parseArguments(args []string) (f *files, address string, err error) {
	f = &files{}
	flags := flag.NewFlagSet("fsserver", flag.ExitOnError)
	flags.BoolVar(&f.readOnly, "read-only", false, "offer no tool that writes")
	flags.Int64Var(&f.maxBytes, "max-bytes", 1<<20, "the most that one call reads or writes")
	flags.StringVar(&address, "http", "", "serve at /mcp on this loopback `address`, in place of stdio")
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), usage)
		flags.PrintDefaults()
	}
	// Flags count after a directory too: a late --read-only must not be lost.
	for _ = flags.Parse(args); flags.NArg() > 0; _ = flags.Parse(flags.Args()[1:]) {
		if flags.Arg(0) == "" { // an unset variable, which would serve the working directory
			return nil, "", errors.New("a directory's name is empty")
		}
		dir, err := filepath.Abs(flags.Arg(0))
		if err == nil {
			err = checkDir(dir)
		}
		if err != nil {
			return nil, "", err
		}
		f.dirs = append(f.dirs, dir)
	}
	if f.maxBytes < minRead {
		return nil, "", fmt.Errorf("--max-bytes must be at least %d", minRead)
	}
	if address == "" {
		return f, "", nil
	}
	address = strings.Replace(address, "localhost:", "127.0.0.1:", 1)
	if at, err := netip.ParseAddrPort(address); err != nil || !at.Addr().IsLoopback() {
		return nil, "", errors.New("--http takes a loopback address such as 127.0.0.1:8080, since callers are not authenticated")
	}
	if len(f.dirs) == 0 {
		return nil, "", errors.New("--http needs a directory: with roots, any local caller could name any of your files")
	}
	return f, address, nil
}

func serve(f *files, address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	srv := server.New(server.Options{
		Name: "fsserver", Version: "1.0",
		Instructions: "Call list without a path to see the directories in reach. A relative path starts at the first of them.",
	})
	if err := f.addTools(srv); err != nil {
		return err
	}
	if address != "" {
		return serveHTTP(ctx, srv, address)
	}
	if err := srv.ServeStdio(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

func serveHTTP(ctx context.Context, srv *server.Server, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "serving at http://%s/mcp\n", listener.Addr())
	mux := http.NewServeMux()
	mux.Handle("/mcp", srv.Handler())
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return errors.Join(srv.Shutdown(drain), web.Shutdown(drain))
}
