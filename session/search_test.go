package session_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/patchbay/patchbay/session"
)

func scores(t *testing.T, s *session.Session, query string) (all []string) {
	t.Helper()
	for _, m := range must(s.Search(t.Context(), query, 10)) {
		all = append(all, fmt.Sprint(m.Tool.QualifiedName, " ", m.Score))
	}
	return all
}

func TestWithheldToolsDoNotShowInScores(t *testing.T) {
	other := session.Server{Name: "b", Endpoint: inProcess(newServer("b", "file_a_report"))}
	narrowed := openWith(t, session.Options{Policy: session.Policy{Deny: []string{"delete_*"}}},
		session.Server{Name: "a", Endpoint: inProcess(newServer("a", "read_file", "delete_file", "delete_every_old_file"))}, other)
	without := open(t, session.Server{Name: "a", Endpoint: inProcess(newServer("a", "read_file"))}, other)
	for _, query := range []string{"read a file", "delete_file"} {
		if got, want := scores(t, narrowed, query), scores(t, without, query); len(got) != 2 || !slices.Equal(got, want) {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
}

func TestAServerIsIndexedOnce(t *testing.T) {
	const tools = 2000
	big := must(session.Share(session.Server{Name: "big", Endpoint: inProcess(manyTools("big", tools))}, nil))
	defer big.Close()
	small := newServer("small")
	servers := []session.Server{{Name: "big", Shared: big}, {Name: "small", Endpoint: inProcess(small)}}
	allocations := func(s *session.Session) int {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		wantEqual(t, "matches", len(scores(t, s, "thing")), 10)
		runtime.ReadMemStats(&after)
		return int(after.Mallocs - before.Mallocs)
	}
	s := open(t, servers...)
	first := allocations(s)
	addTool(small, "new", done)
	check(s.Refresh(t.Context(), "small"))
	for what, s := range map[string]*session.Session{
		"after another server's change": s,
		"under another policy":          openWith(t, session.Options{UserPolicy: session.Policy{Deny: []string{"t1*"}}}, servers[0]),
	} {
		if again := allocations(s); first < tools || again > first/10 {
			t.Errorf("%d allocations %s, and %d for the first search", again, what, first)
		}
	}
}
