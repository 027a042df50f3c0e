package repo

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/testenv"
)

// A page cites a test as `TestName`, or as `folder.TestName` with the end of its path.
func TestCitedTestsExist(t *testing.T) {
	folders := map[string][]string{}
	declaration := regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w+)\(`)
	for path, code := range files(t, "_test.go") {
		for _, m := range declaration.FindAllStringSubmatch(code, -1) {
			folders[m[1]] = append(folders[m[1]], filepath.ToSlash(filepath.Dir(path)))
		}
	}
	citation := regexp.MustCompile("`(?:([a-z/]+)\\.)?((?:Test|Fuzz)[A-Z]\\w*)`")
	pages := files(t, ".md")
	if !citation.MatchString(pages[filepath.Join(testenv.Root(t), "docs", "security.md")]) {
		t.Error("the security page cites no test")
	}
	for page, text := range pages {
		for _, m := range citation.FindAllStringSubmatch(text, -1) {
			found := false
			for _, folder := range folders[m[2]] {
				found = found || m[1] == "" || strings.HasSuffix(folder, "/"+m[1])
			}
			if !found {
				t.Errorf("%s cites %s, which does not exist", page, m[0])
			}
		}
	}
}
