package main

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/roots"
)

const childVar = "FSSERVER_TEST_CHILD"

var eras = []string{"2026-07-28", "2025-11-25", "2024-11-05"}

func TestMain(m *testing.M) {
	if os.Getenv(childVar) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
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

func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), childVar+"=1")
	return cmd
}

// A peer is a client of a running fsserver.
type peer struct {
	*client.Client
	t *testing.T
}

func connect(t *testing.T, at client.Endpoint, opts *client.Options) peer {
	c := must(client.Connect(t.Context(), at, opts))
	t.Cleanup(func() { c.Close() })
	return peer{c, t}
}

func start(t *testing.T, opts *client.Options, args ...string) peer {
	env := map[string]string{childVar: "1", "GORACE": "atexit_sleep_ms=0"}
	return connect(t, client.Endpoint{Command: must(os.Executable()), Args: args, Env: env}, opts)
}

func ask[T any](p peer, tool string, in any) (out T) {
	p.t.Helper()
	if err := p.Call(p.t.Context(), tool, in).Decode(&out); err != nil {
		p.t.Fatalf("%s %.200v: %v", tool, in, err)
	}
	return out
}

func (p peer) wantContent(path, want string) {
	p.t.Helper()
	if got := ask[piece](p, "read", readInput{Path: path}).Content; got != want {
		p.t.Errorf("%s holds %q, want %q", path, got, want)
	}
}

// wantRefusal tries each of tools on path.
func (p peer) wantRefusal(path, why string, tools ...string) {
	p.t.Helper()
	for _, tool := range tools {
		var in any = statInput{Path: path}
		if tool == "write" {
			in = writeInput{Path: path, Content: "overwritten"}
		}
		if r := p.Call(p.t.Context(), tool, in); r.Outcome != client.ToolError || !strings.Contains(r.Text(), why) {
			p.t.Errorf("%s %q: %v %q, want a refusal with %q", tool, path, r.Outcome, r.Text(), why)
		}
	}
}

// tree makes a directory to serve and, beside it, one whose name starts the same.
// The test fails if anything outside the first has changed by its end.
func tree(t *testing.T) (inside, outside string) {
	top := t.TempDir()
	inside, outside = filepath.Join(top, "my docs"), filepath.Join(top, "my docs-private")
	check(errors.Join(os.MkdirAll(filepath.Join(inside, "sub"), 0o700), os.Mkdir(outside, 0o700)))
	check(os.WriteFile(filepath.Join(inside, "a.txt"), []byte("inside"), 0o600))
	check(os.WriteFile(filepath.Join(outside, "secret"), []byte("outside"), 0o600))
	t.Cleanup(func() {
		if len(must(os.ReadDir(top))) != 2 || len(must(os.ReadDir(outside))) != 1 || string(must(os.ReadFile(filepath.Join(outside, "secret")))) != "outside" {
			t.Error("something was written outside")
		}
	})
	return inside, outside
}

func TestTools(t *testing.T) {
	dir, _ := tree(t)
	second := t.TempDir()
	p := start(t, nil, dir, second)
	if got := ask[listing](p, "list", nil).Entries; len(got) != 2 || got[0].Name != dir || got[1].Name != second {
		t.Errorf("in reach: %v", got)
	}
	p.wantContent("sub/../a.txt", "inside")
	p.wantContent(filepath.Join(dir, "a.txt"), "inside")

	ask[string](p, "write", writeInput{Path: "a.txt", Content: "é"})
	ask[string](p, "write", writeInput{Path: filepath.Join(second, "new", "deep", "b"), Content: "/wA=", Base64: true})
	if a, b := must(os.ReadFile(filepath.Join(dir, "a.txt"))), must(os.ReadFile(filepath.Join(second, "new", "deep", "b"))); string(a) != "é" || string(b) != "\xff\x00" {
		t.Errorf("the files hold %q and %q", a, b)
	}
	if got := ask[piece](p, "read", readInput{Path: filepath.Join(second, "new", "deep", "b")}); got != (piece{Content: "/wA=", Base64: true, Size: 2}) {
		t.Errorf("binary data reads as %+v", got)
	}
	got := ask[listing](p, "list", listInput{Path: "."}).Entries
	if len(got) != 2 || got[0] != ask[entry](p, "stat", statInput{Path: "a.txt"}) || got[0].Type != "file" || got[0].Size != 2 || got[1].Type != "directory" {
		t.Errorf("the listing is %+v", got)
	}
	p.wantRefusal("sub", "not a file", "read", "write")
	p.wantRefusal("a.txt", "not a directory", "list")
	p.wantRefusal("missing", "missing", "read", "stat", "list")
	p.wantRefusal("new/", "does not name a file", "write")
}

func TestPathsDoNotLeadOutside(t *testing.T) {
	dir, outside := tree(t)
	p := start(t, nil, dir)
	for _, path := range []string{"..", "../my docs-private/secret", "sub/../../my docs-private", "../new"} {
		p.wantRefusal(path, "escapes", "list", "read", "stat", "write")
	}
	p.wantRefusal("new/../../new", "", "write")
	for _, path := range []string{outside, filepath.Join(outside, "secret"), filepath.Dir(dir), dir + "/../my docs-private/new"} {
		p.wantRefusal(path, "outside the directories", "list", "read", "stat", "write")
	}
}

func TestLargeFiles(t *testing.T) {
	dir, _ := tree(t)
	huge := must(os.Create(filepath.Join(dir, "huge")))
	check(errors.Join(huge.Truncate(1<<30), huge.Close()))
	p := start(t, nil, dir)
	if got := ask[piece](p, "read", readInput{Path: "huge", Length: 1 << 40}); got.Size != 1<<30 || got.Next != 1<<20 {
		t.Errorf("size %d, next %d", got.Size, got.Next)
	}
	if got := ask[piece](p, "read", readInput{Path: "huge", Offset: 1<<30 - 3}); got.Content != "AAAA" || got.Next != 0 {
		t.Errorf("the end is %+v", got)
	}

	p = start(t, nil, "--max-bytes", "10", dir)
	ask[string](p, "write", writeInput{Path: "a.txt", Content: "0123456789"})
	p.wantRefusal("a.txt", "--max-bytes", "write")
	p.wantContent("a.txt", "0123456789")
	text, joined := strings.Repeat("a€😀é", 7)+"😀😀😀€€€€", ""
	check(os.WriteFile(filepath.Join(dir, "text"), []byte(text), 0o600))
	for in, more := (readInput{Path: "text"}), true; more; more = in.Offset > 0 {
		got := ask[piece](p, "read", in)
		joined, in.Offset = joined+got.Content, got.Next
	}
	if joined != text {
		t.Errorf("the pieces make %q", joined)
	}
}

func TestLargeDirectory(t *testing.T) {
	dir := t.TempDir()
	for i := range pageSize + 1 {
		check(os.WriteFile(filepath.Join(dir, fmt.Sprintf("%04d", i)), nil, 0o600))
	}
	p := start(t, nil, dir)
	first := ask[listing](p, "list", listInput{Path: dir})
	last := ask[listing](p, "list", listInput{Path: dir, After: first.Next})
	if len(first.Entries) != pageSize || len(last.Entries) != 1 || last.Entries[0].Name != "1000" || last.Next != "" {
		t.Errorf("%d entries, then %d", len(first.Entries), len(last.Entries))
	}
}

func TestRoots(t *testing.T) {
	for _, era := range eras {
		t.Run(era, func(t *testing.T) {
			dir, outside := tree(t)
			secret, set := filepath.Join(outside, "secret"), must(roots.New(dir))
			opts := &client.Options{Protocol: era, Handlers: client.Handlers{Roots: set.Handler()}}
			p := start(t, opts)
			ask[string](p, "write", writeInput{Path: "b.txt", Content: "written"})
			p.wantContent(filepath.Join(dir, "b.txt"), "written")
			p.wantRefusal(secret, "outside the directories", "read", "write")

			check(set.Replace(outside))
			p.wantContent(secret, "outside")
			p.wantRefusal(filepath.Join(dir, "a.txt"), "outside the directories", "read")
			start(t, opts, dir).wantRefusal(secret, "outside the directories", "read")

			check(set.Replace())
			p.wantRefusal("a.txt", "no directory is in reach", "read")
			start(t, &client.Options{Protocol: era}).wantRefusal("a.txt", "no directory is in reach", "read")
		})
	}
}

func TestReadOnly(t *testing.T) {
	dir, _ := tree(t)
	p := start(t, nil, dir, "--read-only")
	var names []string
	for tool, err := range p.Tools(t.Context()) {
		check(err)
		if *tool.Annotations.ReadOnlyHint {
			names = append(names, tool.Name)
		}
	}
	if slices.Sort(names); !slices.Equal(names, []string{"list", "read", "stat"}) {
		t.Errorf("the harmless tools are %v", names)
	}
	r := p.Call(t.Context(), "write", writeInput{Path: "b.txt"}, client.WithoutChecks())
	if _, err := os.Stat(filepath.Join(dir, "b.txt")); r.Outcome == client.OK || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("write gave %v, and the file %v", r.Outcome, err)
	}
	p.wantContent("a.txt", "inside")
}

// startHTTP returns the process and its URL.
func startHTTP(t *testing.T, dir string) (*exec.Cmd, string) {
	cmd := command(t, "--http", "127.0.0.1:0", dir)
	stderr := must(cmd.StderrPipe())
	check(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // its context has killed it
	words := strings.Fields(must(bufio.NewReader(stderr).ReadString('\n')))
	return cmd, words[len(words)-1]
}

func TestHTTP(t *testing.T) {
	dir, _ := tree(t)
	_, url := startHTTP(t, dir)
	for _, era := range eras {
		p := connect(t, client.Endpoint{URL: url}, &client.Options{Protocol: era})
		p.wantContent("a.txt", "inside")
		p.wantRefusal("..", "escapes", "list")
		p.Close()
	}
}

// These are parsed and not run, so that a mistake could not open a port.
func TestBadArguments(t *testing.T) {
	dir, _ := tree(t)
	for _, c := range []struct {
		want string
		args []string
	}{
		{"loopback", []string{"--http", ":8080", dir}},
		{"loopback", []string{"--http", "0.0.0.0:8080", dir}},
		{"needs a directory", []string{"--http", "localhost:0"}},
		{"not a directory", []string{filepath.Join(dir, "a.txt")}},
		{"empty", []string{""}},
		{"at least", []string{"--max-bytes", "0"}},
	} {
		if _, _, err := parseArguments(c.args); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.args, err, c.want)
		}
	}
	cmd := command(t, filepath.Join(dir, "missing"))
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "missing") {
		t.Errorf("%v: %s", cmd.ProcessState, out)
	}
}
