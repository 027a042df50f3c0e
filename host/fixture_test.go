package host_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

const (
	childVar = "PATCHBAY_HOST_TEST_CHILD"
	large    = 16 << 20
)

var eras = []string{"2026-07-28", "2025-11-25"}

func TestMain(m *testing.M) {
	if mode := os.Getenv(childVar); mode != "" {
		if err := runChild(mode); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

type text struct {
	Text string `json:"text"`
}

type none struct{}

func runChild(mode string) error {
	srv := newServer("child")
	addTool(srv, "pid", func(context.Context, none) (string, error) { return fmt.Sprint(os.Getpid()), nil })
	addTool(srv, "token", func(context.Context, none) (string, error) { return os.Getenv("TOKEN"), nil })
	addTool(srv, "large", func(context.Context, none) (string, error) { return strings.Repeat("x", large), nil })
	switch mode {
	case "broken":
		return errors.New("cannot open the database")
	case "old":
		old := manyTools("a", 0)
		old.tools = []mcp.Tool{{Name: "probes"}}
		return old.Serve(context.Background(), os.Stdin, os.Stdout)
	case "slow":
		time.Sleep(200 * time.Millisecond)
	case "crashing":
		addTool(srv, "crash", func(context.Context, none) (string, error) {
			fmt.Fprintln(os.Stderr, "out of cheese")
			os.Exit(3)
			return "", nil
		})
	case "counting":
		journal, err := os.OpenFile(os.Getenv("JOURNAL"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		addTool(srv, "count", func(_ context.Context, in text) (string, error) {
			_, err := journal.WriteString(in.Text + "\n")
			return in.Text, err
		})
	}
	return srv.ServeStdio(context.Background())
}

// child is a server in a real process.
func child(name, mode string) host.Server {
	// The race detector otherwise sleeps for a second at exit.
	return host.Server{Name: name, Command: must(os.Executable()), Env: map[string]string{childVar: mode, "GORACE": "atexit_sleep_ms=0"}}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func addTool[In any](srv *server.Server, name string, run func(context.Context, In) (string, error)) {
	addDefined(srv, mcp.Tool{Name: name}, run)
}

func addDefined[In any](srv *server.Server, def mcp.Tool, run func(context.Context, In) (string, error)) {
	check(server.AddTool(srv, def, func(ctx context.Context, _ *server.Request, in In) (string, error) { return run(ctx, in) }))
}

func done(context.Context, none) (string, error) { return "done", nil }

type nap struct {
	Millis int `json:"millis"`
}

// newServer has the tools echo, which answers "name says text", fail, nap, and
// one that does nothing for each of more.
func newServer(name string, more ...string) *server.Server {
	srv := server.New(server.Options{Name: name, Version: "1"})
	addTool(srv, "echo", func(_ context.Context, in text) (string, error) { return name + " says " + in.Text, nil })
	addTool(srv, "fail", func(context.Context, none) (string, error) { return "", errors.New("no luck") })
	addTool(srv, "nap", func(ctx context.Context, in nap) (string, error) {
		select {
		case <-time.After(time.Duration(in.Millis) * time.Millisecond):
			return fmt.Sprint(name, in.Millis), nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
	for _, tool := range more {
		addTool(srv, tool, done)
	}
	return srv
}

// A rig serves in process, keeps what the client sent, and fails on request.
type rig struct {
	*server.Server
	starts, running atomic.Int32
	broken          atomic.Bool

	mu    sync.Mutex
	sent  bytes.Buffer
	kills []func()
}

func newRig(name string, more ...string) *rig { return &rig{Server: newServer(name, more...)} }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (r *rig) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	r.starts.Add(1)
	if r.broken.Load() {
		return errors.New("broken on purpose")
	}
	r.running.Add(1)
	defer r.running.Add(-1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var dead atomic.Bool
	r.mu.Lock()
	r.kills = append(r.kills, func() { dead.Store(true); cancel() })
	r.mu.Unlock()
	keep := writerFunc(func(p []byte) (int, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.sent.Write(p)
	})
	err := r.Server.Serve(ctx, io.TeeReader(in, keep), writerFunc(func(p []byte) (int, error) {
		if dead.Load() {
			return len(p), nil // a crash has no last words
		}
		return out.Write(p)
	}))
	if dead.Load() {
		return errors.New("killed")
	}
	return err
}

func (r *rig) kill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, kill := range r.kills {
		kill()
	}
	r.kills = nil
}

// got counts the requests of a method that have arrived.
func (r *rig) got(method string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes.Count(r.sent.Bytes(), []byte(`"method":"`+method+`"`))
}

func newHost(tb testing.TB, opts host.Options) *host.Host {
	tb.Helper()
	h, err := host.New(opts)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { h.Close() })
	return h
}

func connect(tb testing.TB, h *host.Host, opts *host.SessionOptions) *session.Session {
	tb.Helper()
	s, err := h.Connect(tb.Context(), opts)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func open(tb testing.TB, servers ...host.Server) *session.Session {
	tb.Helper()
	return connect(tb, newHost(tb, host.Options{Servers: servers}), nil)
}

func status(s *session.Session, name string) session.Status {
	for _, st := range s.Status() {
		if st.Name == name {
			return st
		}
	}
	return session.Status{}
}

func names(s *session.Session) []string {
	var all []string
	for _, tool := range must(s.Tools(context.Background())) {
		all = append(all, tool.QualifiedName)
	}
	return all
}

func wantNames(t *testing.T, s *session.Session, want ...string) {
	t.Helper()
	if got := names(s); !slices.Equal(got, want) {
		t.Fatalf("tools = %q, want %q", got, want)
	}
}

func wantText(tb testing.TB, r client.Result, want string) {
	tb.Helper()
	if r.Outcome != client.OK || r.Text() != want {
		tb.Fatalf("got %v %q (%v), want OK %q", r.Outcome, r.Text(), r.Err, want)
	}
}

func wantFailure(t *testing.T, r client.Result, outcome client.Outcome, err error) {
	t.Helper()
	if r.Outcome != outcome || !errors.Is(r.Err, err) {
		t.Fatalf("got %v (%v), want %v (%v)", r.Outcome, r.Err, outcome, err)
	}
}

func wantState(t *testing.T, s *session.Session, name string, want session.State) {
	t.Helper()
	if st := status(s, name); st.State != want {
		t.Fatalf("%s is %q (%v), want %q", name, st.State, st.Err, want)
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

// pending returns the events that are waiting.
func pending(events <-chan session.Event, kind session.EventKind) (all []session.Event) {
	for len(events) > 0 {
		if e := <-events; e.Kind == kind {
			all = append(all, e)
		}
	}
	return all
}

func firstRoot(_ context.Context, req *server.Request, _ none) (string, error) {
	list, err := req.Roots("roots")
	if err != nil {
		return "", err
	}
	return list[0].URI, nil
}
