package session

import (
	"context"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/skillfile"
	"github.com/patchbay/patchbay/internal/upstream"
	"github.com/patchbay/patchbay/mcp"
)

// A Skill is a skill's entry and the server that has it. Two servers' skills are
// unrelated even if they have the same name and URI.
type Skill struct {
	mcp.Skill
	Server string `json:"server"`
}

// Skills lists the servers' skills, as [Session.Resources] lists resources, and
// reads none of their files. Policy's rules for resources apply to their URIs.
func (s *Session) Skills(ctx context.Context) ([]Skill, error) {
	return gather(ctx, s, upstream.Skills, (*Policy).resourceRule, func(server string, skill mcp.Skill) Skill { return Skill{skill, server} })
}

// Skill returns the current entry of a server's skill, listed or not, by the URI
// of its SKILL.md.
func (s *Session) Skill(ctx context.Context, server, uri string, opts ...client.CallOption) (skill Skill, err error) {
	err = s.withPermitted(ctx, server, (*Policy).resourceRule, uri, func(ctx context.Context, m *member, c *upstream.Conn) (err error) {
		skill.Server = server
		skill.Skill, err = c.Skill(ctx, uri, m.Options(opts)...)
		return err
	})
	return skill, err
}

// ReadSkill reads a file of a skill from its server, and checks it as
// [client.Client.ReadSkill] does. An empty path means its SKILL.md.
func (s *Session) ReadSkill(ctx context.Context, skill Skill, path string, opts ...client.CallOption) (*mcp.ResourceContents, error) {
	return skillfile.Read(skill.Skill, path, func(uri string) (*mcp.ReadResourceResult, error) {
		return s.ReadResource(ctx, skill.Server, uri, opts...)
	})
}
