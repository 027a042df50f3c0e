package skillfile

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// ErrChanged is client.ErrSkillChanged.
var ErrChanged = errors.New("the skill is not what its entry describes")

// Decode reads a server's entry, and refuses one that must not be loaded.
func Decode(entry []byte, s *mcp.Skill) error {
	if err := codec.Unmarshal(entry, s); err != nil {
		return err
	}
	switch root := rootOf(*s); {
	case root == s.URI || s.Frontmatter.Name == "" || !strings.HasSuffix(root, "/"+s.Frontmatter.Name+"/"):
		return fmt.Errorf("its URI does not end with its name and /%s", Main)
	case codec.IsNull(codec.Get(entry, "resources")):
		return errors.New("it does not list its files")
	case slices.ContainsFunc(s.Files, func(f mcp.SkillFile) bool { return !strings.HasPrefix(f.URI, root) }):
		return errors.New("it lists a file outside its folder")
	}
	return nil
}

// rootOf returns the URI of a skill's folder, with a final slash.
func rootOf(s mcp.Skill) string { return strings.TrimSuffix(s.URI, Main) }

// PathOf returns where a file of a skill is within it.
func PathOf(s mcp.Skill, f mcp.SkillFile) string {
	name := strings.TrimPrefix(f.URI, rootOf(s))
	if unescaped, err := url.PathUnescape(name); err == nil {
		return unescaped
	}
	return name
}

func escape(name string) string { return (&url.URL{Path: name}).EscapedPath() }

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// Read gets the file of a skill at a relative path, by default its SKILL.md, and
// checks it against the skill's entry.
func Read(s mcp.Skill, name string, read func(uri string) (*mcp.ReadResourceResult, error)) (*mcp.ResourceContents, error) {
	name = path.Clean(cmp.Or(name, Main))
	contents, err := verified(s, name, read)
	if err != nil {
		return nil, fmt.Errorf("%.200q of the skill %.200q: %w", name, s.URI, err)
	}
	return contents, nil
}

func verified(s mcp.Skill, name string, read func(uri string) (*mcp.ReadResourceResult, error)) (*mcp.ResourceContents, error) {
	want := mcp.SkillFile{URI: rootOf(s) + escape(name)}
	switch i := slices.IndexFunc(s.Files, func(f mcp.SkillFile) bool { return PathOf(s, f) == name }); {
	case !fs.ValidPath(name):
		return nil, errors.New("the path leads outside the skill")
	case i >= 0:
		want = s.Files[i]
	case s.Files != nil:
		return nil, fmt.Errorf("%w: the entry lists no such file: %w", ErrChanged, fs.ErrNotExist)
	}
	result, err := read(want.URI)
	if err != nil {
		return nil, err
	}
	if len(result.Contents) != 1 {
		return nil, fmt.Errorf("the server gave %d contents for one file", len(result.Contents))
	}
	contents := result.Contents[0]
	if contents.URI = want.URI; contents.Blob != "" {
		contents.Text = "" // which is not what is checked
	}
	data, err := contents.Bytes()
	switch {
	case err != nil:
		return nil, err
	case s.Files != nil && int64(len(data)) != want.Size:
		return nil, fmt.Errorf("%w: it has %d bytes, not %d", ErrChanged, len(data), want.Size)
	case s.Files != nil && digest(data) != want.Digest:
		return nil, fmt.Errorf("%w: its digest differs", ErrChanged)
	case name == Main:
		err = checkFrontmatter(data, s.Frontmatter)
	}
	return &contents, err
}

func checkFrontmatter(file []byte, listed mcp.SkillFrontmatter) error {
	inFile, err := frontmatter(file)
	if err != nil {
		return err
	}
	inEntry, err := codec.Marshal(listed)
	var a, b any
	if err != nil || json.Unmarshal(inFile, &a) != nil || json.Unmarshal(inEntry, &b) != nil || !reflect.DeepEqual(a, b) {
		return fmt.Errorf("%w: its frontmatter differs", ErrChanged)
	}
	return nil
}
