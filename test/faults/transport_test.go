package faults

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/server"
)

type transport string

const (
	inProcess  transport = "in-process"
	stdio      transport = "stdio"
	streamable transport = "http"
	sse        transport = "sse"
)

// serve starts the scenario's faulty server, unless the host will.
func (s *scenario) serve() (def host.Server, stop func()) {
	if s.Transport == stdio {
		encoded, err := json.Marshal(s)
		check(err)
		self, err := os.Executable()
		check(err)
		return host.Server{Command: self, Env: map[string]string{scenarioVariable: string(encoded), "GORACE": "atexit_sleep_ms=0"}}, func() {}
	}
	srv := s.server()
	if s.Transport == inProcess {
		return host.Server{InProcess: s.faults().Stream(srv)}, func() { srv.Close() }
	}

	var listener net.Listener
	pool := &http.Transport{}
	if s.FakeClock {
		memory := &memoryListener{conns: make(chan net.Conn), closed: make(chan struct{})}
		listener, pool.DialContext, def.HTTPClient = memory, memory.dial, &http.Client{Transport: pool}
	} else {
		var err error
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		check(err)
	}
	web := &http.Server{Handler: s.faults().Handler(srv.Handler())}
	var serving sync.WaitGroup
	serving.Go(func() { _ = web.Serve(listener) })
	def.URL, def.Transport = "http://"+listener.Addr().String()+"/mcp", client.Transport(s.Transport)
	return def, func() {
		srv.Close()
		web.Close()
		pool.CloseIdleConnections()
		serving.Wait()
	}
}

// memoryListener stands in for TCP, on which a fake clock cannot wait.
type memoryListener struct {
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func (l *memoryListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *memoryListener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *memoryListener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (*memoryListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

// After a reboot the old stream is silent, and only a POST finds out.
func TestAnSSESessionThatIsGoneIsReplaced(t *testing.T) {
	s := scenario{Protocol: "2024-11-05", Journal: journal(t.TempDir())}
	var current atomic.Pointer[server.Server]
	current.Store(s.server())
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().Handler().ServeHTTP(w, r) }))
	defer web.Close()
	h, err := host.New(host.Options{Servers: []host.Server{{Name: "s", URL: web.URL, Transport: client.SSE, Required: true}}})
	check(err)
	defer h.Close()
	sess, err := h.Connect(t.Context(), nil)
	check(err)
	current.Store(s.server())
	if r := sess.Call(t.Context(), "s:"+echoes, arguments{"again"}); r.Text() != "again" || len(s.Journal.read()) != 1 {
		t.Errorf("got %+v after %d runs", r, len(s.Journal.read()))
	}
}
