package roots

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/patchbay/patchbay/mcp"
)

func TestURIs(t *testing.T) {
	for _, c := range []struct {
		path, uri string
		windows   bool
	}{
		{"/", "file:///", false},
		{"/srv/my files/100%#?", "file:///srv/my%20files/100%25%23%3F", false},
		{`/srv/é日\x`, "file:///srv/%C3%A9%E6%97%A5%5Cx", false},
		{`C:\`, "file:///C:/", true},
		{`C:\My Files\é`, "file:///C:/My%20Files/%C3%A9", true},
		{`\\nas\share\a b`, "file://nas/share/a%20b", true},
	} {
		if got := toURI(c.path, c.windows); got != c.uri {
			t.Errorf("URI of %q = %q, want %q", c.path, got, c.uri)
		}
		if got, err := toPath(c.uri, c.windows); got != c.path || err != nil {
			t.Errorf("path of %q = %q, %v, want %q", c.uri, got, err, c.path)
		}
	}
	for path, want := range map[string]string{`\\?\C:\a`: "file:///C:/a", `\\?\UNC\nas\s`: "file://nas/s"} {
		if got := toURI(path, true); got != want {
			t.Errorf("URI of %q = %q, want %q", path, got, want)
		}
	}
	if got, _ := toPath("file:///c%3A/a", true); got != `c:\a` {
		t.Errorf("an escaped drive colon gave %q", got)
	}
}

func TestBadURIs(t *testing.T) {
	for windows, uris := range map[bool][]string{
		false: {"", "/a", "https://h/a", "file:a", "file://h/a", "file:///a/%2e%2e/b", "file:///a?b", "file:///a%00", "file:///%zz"},
		true:  {"file:///a", "file:///C:/a%5C..%5Cb", "file:///C:a"},
	} {
		for _, uri := range uris {
			if got, err := toPath(uri, windows); err == nil {
				t.Errorf("path of %q = %q, want an error", uri, got)
			}
		}
	}
}

func names(roots []mcp.Root) (names []string) {
	for _, r := range roots {
		names = append(names, r.Name)
	}
	return names
}

func TestSetNoticesOnlyChanges(t *testing.T) {
	var s Set
	notices := 0
	stop := s.Handler().Watch(func() { notices++; s.List() })
	step := func(err error, wantNotices int, want ...string) {
		t.Helper()
		if got := names(s.List()); err != nil || notices != wantNotices || !slices.Equal(got, want) {
			t.Fatalf("got %q after %d notices (%v), want %q after %d", got, notices, err, want, wantNotices)
		}
	}
	step(s.Add("b", "a", "./b"), 1, "b", "a")
	step(s.Add("a/"), 1, "b", "a")
	step(s.Remove("c"), 1, "b", "a")
	step(s.Remove("b"), 2, "a")
	step(s.Replace("c", "d"), 3, "c", "d")
	if s.Add("e", "") == nil {
		t.Error("an empty path was accepted")
	}
	stop()
	step(s.Remove("c"), 3, "d")
}

func TestPerServer(t *testing.T) {
	var code, rest Set
	h := PerServer(map[string]*Set{"git": &code, "fs": &code}, &rest)
	var notices atomic.Int32
	defer h.Watch(func() { notices.Add(1) })()
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			if err := code.Add(fmt.Sprint("dir", i)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	git, _ := h.List(t.Context(), mcp.Origin{Server: "git"})
	other, _ := h.List(t.Context(), mcp.Origin{Server: "web"})
	if len(git) != 20 || len(other) != 0 || other == nil || notices.Load() != 20 {
		t.Errorf("git sees %d roots, web sees %#v, %d notices", len(git), other, notices.Load())
	}
}
