package server_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

func skillNamed(name string) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte("---\nname: " + name + "\ndescription: About " + name + "\n---\nDo it.\n")}
}

func TestSkillsReachAClient(t *testing.T) {
	folder := fstest.MapFS{
		// As an editor on Windows saves it.
		"billing/refunds/SKILL.md":           {Data: []byte("\ufeff---\r\nname: refunds\r\ndescription: >\r\n  Handle a\r\n  refund\r\nupdated: 2026-03-01\r\nmetadata: {n: 1.50, 2: yes}\r\n---\r\nDo it.")},
		"billing/refunds/forms/für alle.txt": {Data: []byte("Grüße")},
		"billing/refunds/logo.png":           {Data: []byte("\x89PNG\r\n\x1a\n\xff")},
		"billing/refunds/empty":              {},
		"billing/refunds/.env":               {Data: []byte("SECRET=1")},
		"billing/refunds/late/SKILL.md":      skillNamed("late"),
		"README.md":                          {Data: []byte("no part of a skill")},
	}
	eachOf(t, func(t *testing.T, version string) {
		srv := newServer(t, server.Options{Limits: server.Limits{PageSize: 1}})
		must(t, srv.SetSkills(folder))
		c, err := client.Connect(t.Context(), client.Endpoint{InProcess: srv}, &client.Options{Protocol: version})
		must(t, err)
		defer c.Close()
		var skills []mcp.Skill
		for skill, err := range c.Skills(t.Context()) {
			must(t, err)
			skills = append(skills, skill)
		}
		if len(skills) != 2 {
			t.Fatalf("got %+v", skills)
		}
		refunds := skills[0]
		equal(t, fmt.Sprintf("%s %q %s %d", refunds.URI, refunds.Frontmatter.Description, refunds.Frontmatter.Extra, len(refunds.Files)),
			`skill://billing/refunds/SKILL.md "Handle a refund\n" map[metadata:{"n":1.5,"2":"yes"} updated:"2026-03-01"] 5`)
		for _, name := range []string{"SKILL.md", "forms/für alle.txt", "logo.png", "empty", "late/SKILL.md"} {
			contents, err := c.ReadSkill(t.Context(), refunds, "./"+name)
			must(t, err)
			data, _ := contents.Bytes()
			equal(t, string(data), string(folder["billing/refunds/"+name].Data))
		}
		_, err = c.ReadSkill(t.Context(), refunds, ".env")
		equal(t, errors.Is(err, fs.ErrNotExist), true)

		var listed mcp.ListResourcesResult
		must(t, c.Request(t.Context(), mcp.MethodReadDirectory, `{"uri":"skill://billing/refunds"}`, &listed))
		var children []string
		for _, r := range listed.Resources {
			children = append(children, r.Name+" "+r.MIMEType)
		}
		equal(t, strings.Join(children, ","), "refunds text/markdown,empty text/plain,forms inode/directory,late inode/directory,logo.png image/png")

		must(t, srv.SetSkills(fstest.MapFS{"billing/refunds/SKILL.md": skillNamed("refunds")}))
		_, err = c.ReadSkill(t.Context(), refunds, "")
		equal(t, errors.Is(err, client.ErrSkillChanged), true)
		refunds, err = c.Skill(t.Context(), refunds.URI)
		must(t, err)
		_, err = c.ReadSkill(t.Context(), refunds, "")
		must(t, err)
		_, gone := c.Skill(t.Context(), skills[1].URI)
		_, alsoGone := c.ReadResource(t.Context(), skills[1].URI)
		equal(t, gone != nil && alsoGone != nil, true)
	})
}

func TestAFolderThatIsOneSkill(t *testing.T) {
	srv := newServer(t, server.Options{})
	must(t, srv.SetSkills(fstest.MapFS{"SKILL.md": skillNamed("solo"), "a/b.md": {}}))
	p := dial(t, srv, modern, "{}")
	contains(t, p.call("skills/get", `"uri":"skill://solo/SKILL.md"`), "skill://solo/a/b.md", "ttlMs")
	equal(t, p.call("resources/directory/read", `"uri":"skill://solo/a/b.md"`).code(), "-32602")
}

func TestASkillBehindALink(t *testing.T) {
	srv := newServer(t, server.Options{})
	must(t, srv.SetSkills(fstest.MapFS{".store/v1/SKILL.md": skillNamed("linked"), "linked": {Mode: fs.ModeSymlink, Data: []byte(".store/v1")}}))
	contains(t, dial(t, srv, modern, "{}").call("skills/list", ""), "skill://linked/SKILL.md")
}

func TestSkillsThatAreNotValidChangeNothing(t *testing.T) {
	srv := newServer(t, server.Options{})
	full := func(files, bytes int) fstest.MapFS {
		folder := fstest.MapFS{"a/SKILL.md": skillNamed("a")}
		folder["a/0"] = &fstest.MapFile{Data: make([]byte, bytes-len(folder["a/SKILL.md"].Data))}
		for i := 2; i < files; i++ {
			folder[fmt.Sprint("a/", i)] = &fstest.MapFile{}
		}
		return folder
	}
	must(t, srv.SetSkills(full(512, 16<<20)))
	text := func(s string) fstest.MapFS { return fstest.MapFS{"b/SKILL.md": {Data: []byte(s)}} }
	for want, folder := range map[string]fstest.MapFS{
		"there is no SKILL.md":   {"b/skill.md": skillNamed("b")},
		"not that of its folder": {"b/SKILL.md": skillNamed("c")},
		"lower-case":             {"B/SKILL.md": skillNamed("B")},
		"description":            text("---\nname: b\n---\n"),
		"does not begin with":    text("# Title\n"),
		"yaml: line 3":           text("---\nname: b\ndescription: Use when: asked\n---\n"),
		"a field twice":          text("---\nname: b\nname: b\n---\n"),
		"files in a skill":       full(2000, 100),
		"a skill's size":         full(2, 16<<20+1),
	} {
		if err := srv.SetSkills(folder); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	contains(t, dial(t, srv, modern, "{}").call("skills/list", ""), "skill://a/511")
}
