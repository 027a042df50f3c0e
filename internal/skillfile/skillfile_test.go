package skillfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/mcp"
)

const sample = "---\nname: a\ndescription: d\nmetadata: {v: 1}\n---\nbody"

func TestWhatIsReadIsCheckedAgainstTheEntry(t *testing.T) {
	entry := func(frontmatter, files string) (s mcp.Skill) {
		if err := Decode(fmt.Appendf(nil, `{"uri":"skill://a/SKILL.md","frontmatter":{"description":"d","name":"a"%s},"resources":%s}`, frontmatter, files), &s); err != nil {
			t.Fatal(err)
		}
		return s
	}
	const same = `,"metadata":{"v":1.0}`
	listed := fmt.Sprintf(`[{"uri":"skill://a/SKILL.md","digest":%q,"size":%d}]`, digest([]byte(sample)), len(sample))
	for _, c := range []struct {
		skill              mcp.Skill
		path, served, want string
	}{
		{entry(same, listed), "", sample, ""},
		{entry(same, listed), "", sample + "!", "bytes, not"},
		{entry(same, listed), "", strings.Replace(sample, "body", "evil", 1), "digest differs"},
		{entry("", listed), "", sample, "frontmatter differs"},
		{entry(same, listed), "other.md", sample, "no such file"},
		{entry(same, `[]`), "", sample, "no such file"},
		{entry(same, `"dynamic"`), "other.md", "anything", ""},
		{entry(same, `"dynamic"`), "x/../../b/SKILL.md", sample, "outside"},
		{entry("", `"dynamic"`), "", sample, "frontmatter differs"},
	} {
		contents, err := Read(c.skill, c.path, func(string) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: c.served}}}, nil
		})
		if (err == nil) != (c.want == "") || (err == nil) != (contents != nil) || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestEntriesThatMustNotBeLoaded(t *testing.T) {
	for _, rest := range []string{
		`"uri":"skill://a/SKILL.md"`, `"uri":"skill://a/SKILL.md","resources":"static"`, `"uri":"skill://a/SKILL.md","resources":null`,
		`"uri":"skill://b/SKILL.md","resources":[]`, `"uri":"skill://a/","resources":[]`,
		`"uri":"skill://a/SKILL.md","resources":[{"uri":"file:///etc/hosts"}]`,
	} {
		if Decode([]byte(`{"frontmatter":{"name":"a"},`+rest+`}`), new(mcp.Skill)) == nil {
			t.Errorf("%s is accepted", rest)
		}
	}
}

func TestFrontmatterIsLimited(t *testing.T) {
	if _, err := frontmatter([]byte("---\na: " + strings.Repeat("x", frontmatterBytes-20) + "\n---\n" + strings.Repeat("body ", 1e5))); err != nil {
		t.Error(err)
	}
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for _, yaml := range []string{"a: " + strings.Repeat("x", 1<<20) + "\n", bomb, "a: &a [*a]\n"} {
		if _, err := frontmatter([]byte("---\n" + yaml + "---\n")); !errors.Is(err, errTooLarge) {
			t.Errorf("%.20q: %v", yaml, err)
		}
	}
}

func FuzzFrontmatter(f *testing.F) {
	f.Add(sample)
	f.Add("---\na: &x [1, ~, {b: .5}]\nc: *x\n---")
	f.Fuzz(func(t *testing.T, file string) {
		if object, err := frontmatter([]byte(file)); err == nil && (!json.Valid(object) || object[0] != '{') {
			t.Errorf("got %s", object)
		}
	})
}

func FuzzEntry(f *testing.F) {
	f.Add(`{"uri":"skill://a/SKILL.md","frontmatter":{"name":"a"},"resources":"dynamic"}`, "b/../c d.md")
	f.Add(`{"uri":"skill://a/SKILL.md","frontmatter":{"name":"a"},"resources":[{"uri":"skill://a/%2e%2e/b"}]}`, "../b")
	f.Fuzz(func(t *testing.T, entry, name string) {
		var s mcp.Skill
		if Decode([]byte(entry), &s) != nil {
			return
		}
		_, _ = Read(s, name, func(uri string) (*mcp.ReadResourceResult, error) {
			if !strings.HasPrefix(uri, rootOf(s)) || strings.Contains("/"+PathOf(s, mcp.SkillFile{URI: uri})+"/", "/../") {
				t.Errorf("%q is outside %q", uri, s.URI)
			}
			return &mcp.ReadResourceResult{}, nil
		})
	})
}
