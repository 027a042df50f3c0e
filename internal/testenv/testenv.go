// Package testenv finds what tests need from outside the repository.
package testenv

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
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
// under $PATCHBAY_TESTDATA or else ../shared/data beside the repository. Without
// it the test is skipped, so use Data only in a test that is about that data.
func Data(tb testing.TB, elem ...string) string {
	tb.Helper()
	path, err := find(tb, elem)
	if err != nil {
		Missing(tb, err.Error())
	}
	return path
}

// OptionalData is like [Data] for a test that has more to check. Without the data
// it logs that check is left out, and returns "".
func OptionalData(tb testing.TB, check string, elem ...string) string {
	tb.Helper()
	path, err := find(tb, elem)
	if err == nil {
		return path
	}
	if inCI() {
		Missing(tb, err.Error())
	}
	tb.Logf("left out: %s, for lack of %v", check, err)
	return ""
}

func find(tb testing.TB, elem []string) (string, error) {
	tb.Helper()
	base := cmp.Or(os.Getenv("PATCHBAY_TESTDATA"), filepath.Join("..", "shared", "data"))
	if !filepath.IsAbs(base) {
		base = filepath.Join(Root(tb), base)
	}
	path := filepath.Join(base, filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("outside test data (set PATCHBAY_TESTDATA): %w", err)
	}
	return path, nil
}

// Missing skips the test for lack of what, or fails it when CI=true.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	switch {
	case inCI():
		tb.Fatal("missing " + what)
	case time.Now().Year() < 2020: // the fake clock starts in 2000
		tb.Fatal("a skip inside synctest.Test would show as a pass: look for this before it: " + what)
	default:
		tb.Skip("missing " + what)
	}
}

func inCI() bool { return os.Getenv("CI") == "true" }
