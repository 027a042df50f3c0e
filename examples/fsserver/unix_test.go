//go:build unix

package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/patchbay/patchbay/client"
)

func TestLinksDoNotLeadOutside(t *testing.T) {
	dir, outside := tree(t)
	links := map[string]string{
		"file": "../my docs-private/secret", "dir": "../my docs-private", "up": "sub/../..", "chain": "file",
		"dangling": "../my docs-private/new", "dangling-dir": "../new/deep",
		"absolute": filepath.Join(outside, "secret"), "absolute-dangling": filepath.Join(outside, "new"),
	}
	p := start(t, nil, dir)
	for name, target := range links {
		check(os.Symlink(target, filepath.Join(dir, name)))
	}
	for name, target := range links {
		p.wantRefusal(name, "escapes", "list", "read", "write")
		p.wantRefusal(filepath.Join(dir, name), "escapes", "list", "read", "write")
		for _, beyond := range []string{"/", "/.", "/secret", "/new/b"} {
			p.wantRefusal(name+beyond, "escapes", "list", "read", "stat", "write")
		}
		if got := ask[entry](p, "stat", statInput{Path: name}); got.Type != "symlink" || got.Size != 0 || must(os.Readlink(filepath.Join(dir, name))) != target {
			t.Errorf("the link is now %+v", got)
		}
	}
	check(os.Symlink("loop", filepath.Join(dir, "loop")))
	p.wantRefusal("loop", "too many", "read", "write")
}

func TestLinksWorkInside(t *testing.T) {
	dir, _ := tree(t)
	alias := filepath.Join(t.TempDir(), "alias")
	check(os.Symlink(dir, alias))
	check(os.Symlink("../a.txt", filepath.Join(dir, "sub", "link")))
	check(os.Symlink("sub/later", filepath.Join(dir, "dangling")))
	p := start(t, nil, alias)
	p.wantContent("sub/link", "inside")
	ask[string](p, "write", writeInput{Path: "sub/link", Content: "one"})
	ask[string](p, "write", writeInput{Path: "dangling", Content: "two"})
	p.wantContent(filepath.Join(alias, "a.txt"), "one")
	p.wantContent(filepath.Join(must(filepath.EvalSymlinks(dir)), "sub", "later"), "two")
}

func TestWriteRespectsPermissionsAndHardLinks(t *testing.T) {
	dir, outside := tree(t)
	check(os.Link(filepath.Join(outside, "secret"), filepath.Join(dir, "hard")))
	file := filepath.Join(dir, "a.txt")
	check(os.Chmod(file, 0o770))
	p := start(t, nil, dir)
	ask[string](p, "write", writeInput{Path: "hard", Content: "new"})
	ask[string](p, "write", writeInput{Path: "a.txt", Content: "new"})
	if mode := must(os.Stat(file)).Mode(); mode != 0o770 {
		t.Errorf("the mode became %v", mode)
	}
	check(os.Chmod(file, 0o400))
	p.wantRefusal("a.txt", "read-only", "write")
}

func TestNamedPipeDoesNotBlock(t *testing.T) {
	dir, _ := tree(t)
	check(syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	check(os.Symlink("pipe", filepath.Join(dir, "link")))
	p := start(t, nil, dir)
	p.wantRefusal("pipe", "special", "list", "read", "write")
	p.wantRefusal("link", "special", "list", "read", "write")
	p.wantRefusal("pipe/x", "not a directory", "list", "read", "stat", "write")
	if got := ask[listing](p, "list", listInput{Path: "."}).Entries; len(got) != 4 || got[2].Type != "special" {
		t.Errorf("the listing is %+v", got)
	}
}

func TestHTTPStopsCleanly(t *testing.T) {
	dir, _ := tree(t)
	cmd, url := startHTTP(t, dir)
	connect(t, client.Endpoint{URL: url}, nil).wantContent("a.txt", "inside")
	check(cmd.Process.Signal(syscall.SIGTERM))
	if err := cmd.Wait(); err != nil {
		t.Errorf("it ended with %v", err)
	}
}
