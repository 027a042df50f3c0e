package limits

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	handshake = "2025-11-25"
	stateless = "2026-07-28"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(peerVariable); role != "" {
		check(runPeer(role, os.Args[1:]))
		return
	}
	// The clock for backtracking patterns runs on for a moment after a match.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2.runClock"))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// onFakeClock runs a subtest in which waiting costs nothing.
func onFakeClock(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// connect returns a Session with one server, named "s".
func connect(t *testing.T, s host.Server, opts host.Options) *session.Session {
	s.Name = "s"
	opts.Servers = []host.Server{s}
	h := must(host.New(opts))
	t.Cleanup(func() { h.Close() })
	return must(h.Connect(t.Context(), nil))
}

// scripted is a server with one tool, "t".
func scripted(protocol string, tool mcptest.Script) host.Server {
	return host.Server{InProcess: &mcptest.Server{Protocol: protocol, Tools: map[string]mcptest.Script{"t": tool}}}
}

func wantOK(t *testing.T, r client.Result) {
	t.Helper()
	if r.Outcome != client.OK {
		t.Errorf("within the limit: %s: %.300s", r.Outcome, r.Text())
	}
}

// wantLimit checks that err names a limit, in its type and in its text.
func wantLimit(t *testing.T, err error, name string, most int64) {
	t.Helper()
	if e, ok := errors.AsType[*mcp.LimitError](err); !ok || e.Max != most || !strings.Contains(e.Limit, name) || !strings.Contains(err.Error(), name) {
		t.Errorf("got %.300v, want the limit on %s (%d)", err, name, most)
	}
}

func text(size int) string { return strings.Repeat("x", size) }

// series joins n copies of format, each given its number, with commas.
func series(format string, n int) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, ",")
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// A trial makes n of something, and returns the error that this leads to.
type trial struct {
	limit       string
	most        int64
	under, over int
	run         func(t *testing.T, n int) error
}

// try runs each trial just under its limit and far over it.
func try(t *testing.T, trials ...trial) {
	for _, c := range trials {
		onFakeClock(t, c.limit, func(t *testing.T) {
			if err := c.run(t, c.under); err != nil {
				t.Errorf("with %d: %.300v", c.under, err)
			}
			wantLimit(t, c.run(t, c.over), c.limit, c.most)
		})
	}
}

// await reports whether the seconds passed before ctx ended.
func await(ctx context.Context, seconds int) bool {
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// limitIn gives its type back to a limit that has crossed the wire as text.
func limitIn(err error) error {
	if named := regexp.MustCompile(`over the limit on (.*?) \((\d+)\)`).FindStringSubmatch(fmt.Sprint(err)); named != nil {
		return &mcp.LimitError{Limit: named[1], Max: must(strconv.ParseInt(named[2], 10, 64))}
	}
	return err
}
