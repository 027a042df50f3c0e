package sessiontest

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/session"
)

// Eras has the newest revision of each era, the stateless one first.
var Eras = []string{"2026-07-28", "2025-11-25"}

// Must returns v, and panics on an error.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// Check panics on an error.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Status returns one server's status.
func Status(s *session.Session, name string) session.Status {
	for _, st := range s.Status() {
		if st.Name == name {
			return st
		}
	}
	return session.Status{}
}

// Names returns the qualified names of the tools.
func Names(s *session.Session) []string {
	var all []string
	for _, tool := range Must(s.Tools(context.Background())) {
		all = append(all, tool.QualifiedName)
	}
	return all
}

// WantNames checks the qualified names of the tools.
func WantNames(t *testing.T, s *session.Session, want ...string) {
	t.Helper()
	if got := Names(s); !slices.Equal(got, want) {
		t.Fatalf("tools = %q, want %q", got, want)
	}
}

// WantText checks that a call succeeded with that text.
func WantText(tb testing.TB, r client.Result, want string) {
	tb.Helper()
	if r.Outcome != client.OK || r.Text() != want {
		tb.Fatalf("got %v %q (%v), want OK %q", r.Outcome, r.Text(), r.Err, want)
	}
}

// WantFailure checks how a call failed.
func WantFailure(t *testing.T, r client.Result, outcome client.Outcome, err error) {
	t.Helper()
	if r.Outcome != outcome || !errors.Is(r.Err, err) {
		t.Fatalf("got %v (%v), want %v (%v)", r.Outcome, r.Err, outcome, err)
	}
}

// WantState checks a server's state.
func WantState(t *testing.T, s *session.Session, name string, want session.State) {
	t.Helper()
	if st := Status(s, name); st.State != want {
		t.Fatalf("%s is %q (%v), want %q", name, st.State, st.Err, want)
	}
}

// WantEqual checks a value.
func WantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

// Pending returns the events that are waiting.
func Pending(events <-chan session.Event, kind session.EventKind) (all []session.Event) {
	for len(events) > 0 {
		if e := <-events; e.Kind == kind {
			all = append(all, e)
		}
	}
	return all
}

// WantRefusal checks that policy kept a call from being sent.
func WantRefusal(t *testing.T, r client.Result, rule session.Rule) {
	t.Helper()
	WantFailure(t, r, client.ToolError, client.ErrRefused)
	if e, ok := errors.AsType[*session.PolicyError](r.Err); !ok || e.Rule != rule || r.MayHaveRun {
		t.Fatalf("got %+v, want a refusal by %s", r, rule)
	}
}

// InEachEra runs a test once for each era, on fake time.
func InEachEra(t *testing.T, test func(t *testing.T, era string)) {
	for _, era := range Eras {
		t.Run(era, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, era) }) })
	}
}
