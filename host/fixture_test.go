package host_test

import (
	"context"
	"testing"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/internal/sessiontest"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

func TestMain(m *testing.M) {
	sessiontest.ServeIfChild()
	goleak.VerifyTestMain(m)
}

type (
	text = sessiontest.Text
	none = sessiontest.None
	nap  = sessiontest.Nap
	rig  = sessiontest.Rig
	late = sessiontest.Late
)

var (
	library     = sessiontest.Library
	done        = sessiontest.Done
	newServer   = sessiontest.NewServer
	newRig      = sessiontest.NewRig
	check       = sessiontest.Check
	status      = sessiontest.Status
	names       = sessiontest.Names
	wantNames   = sessiontest.WantNames
	wantText    = sessiontest.WantText
	wantFailure = sessiontest.WantFailure
	wantState   = sessiontest.WantState
	pending     = sessiontest.Pending
	wantRefusal = sessiontest.WantRefusal
	inEachEra   = sessiontest.InEachEra
	manyTools   = sessiontest.ManyTools
	eras        = sessiontest.Eras
)

func must[T any](v T, err error) T { return sessiontest.Must(v, err) }

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	sessiontest.WantEqual(t, what, got, want)
}

func addTool[In any](srv *server.Server, name string, run func(context.Context, In) (string, error)) {
	sessiontest.AddTool(srv, name, run)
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

func firstRoot(_ context.Context, req *server.Request, _ none) (string, error) {
	list, err := req.Roots("roots")
	if err != nil {
		return "", err
	}
	return list[0].URI, nil
}

// child is a server in a real process.
func child(name, mode string) host.Server {
	e := sessiontest.Child(mode)
	return host.Server{Name: name, Command: e.Command, Env: e.Env}
}
