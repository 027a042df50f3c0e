// Package testenv finds what tests need from outside the repository.
package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// Root returns the directory of the library's go.mod. It works from the tests
// of every module in the repository.
func Root(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	if err != nil {
		tb.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "internal", "mcpcore")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			tb.Fatal("the working directory is not inside the repository")
		}
		dir = parent
	}
}

// Data returns the path of a file or folder of outside test data, which lives
// under $PATCHBAY_TESTDATA or else ../shared/data beside the repository.
func Data(tb testing.TB, elem ...string) string {
	tb.Helper()
	base := os.Getenv("PATCHBAY_TESTDATA")
	if base == "" {
		base = filepath.Join("..", "shared", "data")
	}
	if !filepath.IsAbs(base) {
		base = filepath.Join(Root(tb), base)
	}
	path := filepath.Join(base, filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		Missing(tb, "outside test data (set PATCHBAY_TESTDATA): "+err.Error())
	}
	return path
}

// Missing skips the test for lack of what, or fails it when CI=true.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatal("missing " + what)
	}
	tb.Skip("missing " + what)
}
