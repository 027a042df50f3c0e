package peer

import (
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/proc"
)

// Service is a program that serves HTTP on loopback until its test ends.
type Service struct {
	// URL is the origin, without a path.
	URL string

	tb      testing.TB
	spec    proc.Spec
	process *proc.Process
}

// Serve starts the program with a free port in $PORT and waits until it listens.
func (p Program) Serve(tb testing.TB) *Service {
	tb.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	_ = free.Close()
	return p.ServeAt(tb, free.Addr().String())
}

// ServeAt is Serve for an address on loopback that has been chosen before.
func (p Program) ServeAt(tb testing.TB, address string) *Service {
	tb.Helper()
	_, port, _ := net.SplitHostPort(address)
	env := map[string]string{"PORT": port}
	maps.Copy(env, p.Env)
	s := &Service{
		URL: "http://" + address, tb: tb,
		// With next to no grace, stopping is as abrupt as a crash.
		spec: proc.Spec{Command: p.Command, Args: p.Args, Env: env, Grace: time.Nanosecond},
	}
	tb.Cleanup(func() {
		if s.Kill(); tb.Failed() && s.process != nil {
			tb.Logf("the server's last lines:\n%s", strings.Join(s.process.Stderr(), "\n"))
		}
	})
	s.Start()
	return s
}

// Kill ends the program without letting it finish anything.
func (s *Service) Kill() {
	if s.process != nil {
		s.process.Stop()
	}
}

// Start starts the program again, on the same port, after Kill.
func (s *Service) Start() {
	s.tb.Helper()
	process, err := proc.Start(s.spec)
	if err != nil {
		s.tb.Fatal(err)
	}
	s.process = process
	go func() { _, _ = io.Copy(io.Discard, process.Stdout) }() // until Kill closes it
	// Connecting proves nothing: a child that another test is forking just now may
	// still hold the listener that found the port.
	probe := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 5 * time.Second}
	for limit := time.After(patience); ; {
		if resp, err := probe.Head(s.URL + "/ready"); err == nil {
			_ = resp.Body.Close()
			return
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-process.Exited():
			s.tb.Fatal(process.Err())
		case <-limit:
			s.tb.Fatal("the server does not listen")
		}
	}
}
