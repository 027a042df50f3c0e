package session_test

import (
	"context"
	"testing"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/sessiontest"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

func TestMain(m *testing.M) {
	sessiontest.ServeIfChild()
	goleak.VerifyTestMain(m)
}

type (
	text       = sessiontest.Text
	none       = sessiontest.None
	nap        = sessiontest.Nap
	rig        = sessiontest.Rig
	writerFunc = sessiontest.WriterFunc
	plain      = sessiontest.Plain
	late       = sessiontest.Late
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

func inProcess(srv client.StreamServer) client.Endpoint { return client.Endpoint{InProcess: srv} }

// child is a server in a real process.
func child(name, mode string) session.Server {
	return session.Server{Name: name, Endpoint: sessiontest.Child(mode)}
}

func openWith(t *testing.T, opts session.Options, servers ...session.Server) *session.Session {
	t.Helper()
	s, err := session.Connect(t.Context(), servers, &opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func open(t *testing.T, servers ...session.Server) *session.Session {
	t.Helper()
	return openWith(t, session.Options{}, servers...)
}
