package repo

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/testenv"
)

var (
	fenced  = regexp.MustCompile("(?s)```.*?```")
	inline  = regexp.MustCompile("`[^`\n]*`")
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	dropped = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the names that GitHub gives to the headings of a page.
func anchors(text string) map[string]bool {
	found := map[string]bool{}
	for _, m := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
		base := strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-")
		name := base
		for n := 1; found[name]; n++ {
			name = fmt.Sprintf("%s-%d", base, n)
		}
		found[name] = true
	}
	return found
}

func TestLinksInDocs(t *testing.T) {
	pages := files(t, ".md")
	for page, text := range pages {
		prose := inline.ReplaceAllString(fenced.ReplaceAllString(text, ""), "")
		for _, m := range link.FindAllStringSubmatch(prose, -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if m[2] != "" && !anchors(pages[target])[m[2]] {
				t.Errorf("%s: %s has no section #%s", page, target, m[2])
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	root, pages := testenv.Root(t), files(t, ".md")
	for page := range pages {
		name := filepath.ToSlash(strings.TrimPrefix(page, root+string(filepath.Separator)))
		if strings.HasPrefix(name, "docs/") && !strings.Contains(pages[filepath.Join(root, "README.md")], "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
}

func TestPagesThatCodeNamesExist(t *testing.T) {
	mention := regexp.MustCompile(`[ (]docs/[\w/-]+\.md`)
	for _, ext := range []string{".go", ".sh", "Makefile"} {
		for path, code := range files(t, ext) {
			for _, m := range mention.FindAllString(code, -1) {
				if _, err := os.Stat(filepath.Join(testenv.Root(t), m[1:])); err != nil {
					t.Errorf("%s: %v", path, err)
				}
			}
		}
	}
}

func TestTheRootPackageMapsEveryPackage(t *testing.T) {
	doc := files(t, "doc.go")[filepath.Join(testenv.Root(t), "doc.go")]
	for _, path := range publicPackages(t) {
		if path != module && !strings.Contains(doc, "["+path+"]") {
			t.Errorf("doc.go does not mention %s", path)
		}
	}
}
