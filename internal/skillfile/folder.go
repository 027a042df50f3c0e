package skillfile

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// The extension's limits on one skill, and those of the Agent Skills format.
const (
	mostFiles       = 512
	mostBytes       = 16 << 20
	mostName        = 64
	mostDescription = 1024
)

var validName = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

// A File is a file of a skill, as a resource.
type File struct {
	mcp.Resource
	Contents mcp.ResourceContents
}

// Load reads every skill in fsys, and returns their files by URI. A skill's
// URI is its folder's path, or its name if that folder is the root.
func Load(fsys fs.FS) (skills []mcp.Skill, files map[string]File, err error) {
	files = map[string]File{}
	err = walk(fsys, ".", func(name string) error {
		if path.Base(name) != Main {
			// The walk does not enter links, which is how skills are often installed.
			name = path.Join(name, Main)
			if _, err := fs.Stat(fsys, name); err != nil {
				return nil //nolint:nilerr // any other file
			}
		}
		skill, err := load(fsys, path.Dir(name), files)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		skills = append(skills, skill)
		return nil
	})
	if err == nil && skills == nil {
		err = errors.New("there is no " + Main)
	}
	return skills, files, err
}

// walk visits the files under dir, except those that are hidden, such as .git and .env.
func walk(fsys fs.FS, dir string, visit func(name string) error) error {
	return fs.WalkDir(fsys, dir, func(name string, d fs.DirEntry, err error) error {
		switch hidden := name != dir && strings.HasPrefix(path.Base(name), "."); {
		case err == nil && hidden && d.IsDir():
			return fs.SkipDir
		case err != nil || hidden || d.IsDir():
			return err
		}
		return visit(name)
	})
}

func load(fsys fs.FS, dir string, files map[string]File) (s mcp.Skill, err error) {
	main, err := readFile(fsys, path.Join(dir, Main), mostBytes)
	if err == nil {
		s.Frontmatter, err = describe(main)
	}
	if err != nil {
		return s, err
	}
	root := dir
	if dir == "." {
		root = s.Frontmatter.Name
	} else if path.Base(dir) != s.Frontmatter.Name {
		return s, fmt.Errorf("its name %q is not that of its folder", s.Frontmatter.Name)
	}
	s.URI = "skill://" + escape(path.Join(root, Main))
	room := int64(mostBytes)
	err = walk(fsys, dir, func(name string) error {
		if len(s.Files) == mostFiles {
			return &mcp.LimitError{Limit: "files in a skill", Max: mostFiles}
		}
		data, err := readFile(fsys, name, room)
		if err != nil {
			return err
		}
		room -= int64(len(data))
		f := fileOf(rootOf(s)+escape(strings.TrimPrefix(name, dir+"/")), path.Base(name), data)
		if f.URI == s.URI {
			f.Name, f.Description = s.Frontmatter.Name, s.Frontmatter.Description
		}
		if files[f.URI].Description == "" { // a nested skill's own entry names its SKILL.md
			files[f.URI] = f
		}
		s.Files = append(s.Files, mcp.SkillFile{URI: f.URI, Digest: digest(data), Size: *f.Size})
		return nil
	})
	return s, err
}

func readFile(fsys fs.FS, name string, room int64) ([]byte, error) {
	switch info, err := fs.Stat(fsys, name); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case info.Size() > room:
		return nil, &mcp.LimitError{Limit: "a skill's size in bytes", Max: mostBytes}
	}
	return fs.ReadFile(fsys, name)
}

func describe(main []byte) (f mcp.SkillFrontmatter, err error) {
	object, err := frontmatter(main)
	if err == nil {
		err = codec.Unmarshal(object, &f)
	}
	switch {
	case err != nil:
	case !validName.MatchString(f.Name) || len(f.Name) > mostName:
		err = fmt.Errorf("its name %q must be 1 to %d lower-case letters and digits, with single hyphens between them", f.Name, mostName)
	case f.Description == "" || utf8.RuneCountInString(f.Description) > mostDescription:
		err = fmt.Errorf("its description must have 1 to %d characters", mostDescription)
	}
	return f, err
}

func fileOf(uri, name string, data []byte) File {
	f := File{Resource: mcp.Resource{URI: uri, Name: name, MIMEType: "text/markdown", Size: new(int64(len(data)))}}
	if path.Ext(name) != ".md" {
		f.MIMEType, _, _ = strings.Cut(cmp.Or(mime.TypeByExtension(path.Ext(name)), http.DetectContentType(data)), ";")
	}
	if utf8.Valid(data) {
		f.Contents.Text = string(data)
	} else {
		f.Contents.Blob = base64.StdEncoding.EncodeToString(data)
	}
	return f
}
