package repo

import (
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
			found[path] = strings.ReplaceAll(string(data), "\r\n", "\n")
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

// publicPackages returns the import paths of the library.
func publicPackages(t *testing.T) []string {
	private := regexp.MustCompile(`/(internal|test|examples|cmd)(/|$)`)
	return slices.DeleteFunc(strings.Fields(goCommand(t, "list", "-find", "./...")), private.MatchString)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
