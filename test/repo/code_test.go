package repo

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/internal/testenv"
)

// A block is a fenced block of a page, in Go or a console session.
type block struct {
	page     string // from the root of the repository
	line     int
	language string
	text     string
}

// blocks returns the blocks of all pages. The tutorial's come first, because the
// guides use the servers that it builds.
func blocks(t *testing.T) []block {
	root, pages := testenv.Root(t), files(t, ".md")
	tutorial := filepath.Join(root, "docs", "tutorial.md")
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(pages)), func(page string) bool { return page == tutorial })
	fence := regexp.MustCompile("(?s)```(go|console)\n(.*?)```")
	var found []block
	for _, page := range append([]string{tutorial}, others...) {
		text := pages[page]
		for _, m := range fence.FindAllStringSubmatchIndex(text, -1) {
			found = append(found, block{
				page:     filepath.ToSlash(page[len(root)+1:]),
				line:     1 + strings.Count(text[:m[4]], "\n"),
				language: text[m[2]:m[3]],
				text:     text[m[4]:m[5]],
			})
		}
	}
	return found
}

// Every Go block compiles, and every test among them passes. A console block shows
// commands for the program above it, which must print exactly what is shown.
func TestCodeInDocs(t *testing.T) {
	all := blocks(t)
	term := terminal{dir: t.TempDir(), binary: compile(t, all)}
	program, runs := -1, map[string]int{}
	for i, b := range all {
		switch {
		case b.language == "go" && testFunc.MatchString(b.text):
			if out, err := term.run(t, i, ""); err != nil {
				t.Errorf("%s:%d: %v\n%s", b.page, b.line, err, out)
			}
		case b.language == "go":
			program = i
		case b.page == "docs/tutorial.md" || strings.HasPrefix(b.page, "docs/guides/"):
			for _, session := range strings.Split("\n"+b.text, "\n$ ")[1:] {
				term.replay(t, b, program, session)
				runs[b.page]++
			}
		}
	}
	if runs["docs/tutorial.md"] == 0 {
		t.Error("no step of the tutorial was run")
	}
}

// A terminal stands for the reader's shell, in the folder of their module.
type terminal struct{ dir, binary string }

// typed matches a prompt and what the reader types at it.
var typed = regexp.MustCompile(`(?m)^> (.*)\n`)

// replay runs one command of b, and compares its output with the lines below it.
func (term terminal) replay(t *testing.T, b block, program int, session string) {
	command, shown, _ := strings.Cut(session+"\n", "\n")
	if name, ok := strings.CutPrefix(command, "go build -o bin/ ./"); ok {
		term.install(t, program, filepath.Join(term.dir, "bin", name))
		return
	}
	if command != "go run ." {
		t.Fatalf("%s:%d: this test cannot run %q", b.page, b.line, command)
	}
	var input strings.Builder
	for _, m := range typed.FindAllStringSubmatch(shown, -1) {
		input.WriteString(m[1] + "\n")
	}
	want := strings.TrimSpace(typed.ReplaceAllString(shown, "> ")) // a pipe does not echo
	if got, err := term.run(t, program, input.String()); err != nil || strings.TrimSpace(got) != want {
		t.Errorf("%s:%d: the program ended with %v, and printed\n%s\nbut the page shows\n%s", b.page, b.line, cmp.Or[any](err, "success"), got, want)
	}
}

// install makes the program of a block available at path, and returns its file.
func (term terminal) install(t *testing.T, program int, path string) string {
	file := path + filepath.Ext(term.binary)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Link(term.binary, file); err != nil {
		t.Fatal(err)
	}
	write(t, file+".block", packageName(program))
	return file
}

func (term terminal) run(t *testing.T, program int, input string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, term.install(t, program, filepath.Join(t.TempDir(), "main")))
	cmd.Dir, cmd.Stdin = term.dir, strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	return string(out), err
}
