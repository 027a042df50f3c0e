package repo

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/testenv"
)

// files returns the text of the project's files that end in ext, by path.
func files(t *testing.T, ext string) map[string]string {
	found := map[string]string{}
	err := filepath.WalkDir(testenv.Root(t), func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && slices.Contains([]string{".git", ".cache", "node_modules"}, d.Name()):
			return fs.SkipDir
		case strings.HasSuffix(path, ext):
			data, err := os.ReadFile(path)
			found[path] = string(data)
			return err
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d files: %v", len(found), err)
	}
	return found
}

func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = testenv.Root(t)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, out)
	}
	return string(out)
}

// A Go block is a whole file, which is compiled here, or an excerpt of code that
// is compiled anyway.
func TestCodeInDocsCompiles(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var sources []string
	for _, code := range files(t, ".go") {
		sources = append(sources, squeeze(code))
	}
	overlay, packages, blocks := map[string]string{}, []string{}, 0
	for page, text := range files(t, ".md") {
		for _, m := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(text, -1) {
			code := squeeze(m[1])
			if blocks++; slices.ContainsFunc(sources, func(s string) bool { return strings.Contains(s, code) }) {
				continue
			}
			if !regexp.MustCompile(`(?m)^package `).MatchString(m[1]) {
				t.Errorf("%s has a block that is neither a file nor an excerpt:\n%s", page, m[1])
				continue
			}
			dir, file := fmt.Sprintf("./%s-%d", filepath.Base(page), blocks), filepath.Join(t.TempDir(), "block.go")
			if err := os.WriteFile(file, []byte(m[1]), 0o600); err != nil {
				t.Fatal(err)
			}
			overlay[filepath.Join(testenv.Root(t), dir, "block.go")], packages = file, append(packages, dir)
		}
	}
	if blocks == 0 {
		t.Fatal("found no Go blocks")
	}
	config := filepath.Join(t.TempDir(), "overlay.json")
	data, _ := json.Marshal(map[string]map[string]string{"Replace": overlay})
	if err := os.WriteFile(config, data, 0o600); err != nil {
		t.Fatal(err)
	}
	// With more than one package, go build writes no program.
	goCommand(t, append([]string{"build", "-overlay", config, "./mcp"}, packages...)...)
}

func TestLinksInDocs(t *testing.T) {
	root, pages := testenv.Root(t), files(t, ".md")
	for page, text := range pages {
		text = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(text, "")
		for _, m := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), m[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
		if filepath.Dir(page) == filepath.Join(root, "docs") && !strings.Contains(pages[filepath.Join(root, "README.md")], "(docs/"+filepath.Base(page)+")") {
			t.Errorf("the README does not list %s", page)
		}
	}
}
