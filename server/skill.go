package server

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/patchbay/patchbay/internal/skillfile"
	"github.com/patchbay/patchbay/mcp"
)

// SetSkills serves the skills in fsys, such as an [embed.FS] or an [os.DirFS], in
// place of those that it served before. A skill is a folder with a SKILL.md, which
// begins with YAML that gives the folder's name and a description:
//
//	---
//	name: refunds
//	description: Handle a request for a refund.
//	---
//
// Each file becomes a resource, such as "skill://billing/refunds/SKILL.md" for
// billing/refunds/SKILL.md. Names that begin with a dot are left out. A skill may
// have 512 files and 16 MiB.
//
// The files are read now, so call it again when they change, though not from two
// goroutines at once. If any skill is not valid, nothing changes.
func (s *Server) SetSkills(fsys fs.FS) error {
	skills, files, err := skillfile.Load(fsys)
	if err != nil {
		return fmt.Errorf("skills: %w", err)
	}
	for _, f := range files {
		err := s.AddResource(f.Resource, func(context.Context, *Request, string) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{f.Contents}}, nil
		})
		if err != nil {
			return err
		}
	}
	return s.core.SetSkills(skills)
}
