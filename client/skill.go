package client

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/skillfile"
	"github.com/patchbay/patchbay/mcp"
)

// ErrSkillChanged means that a skill's file does not match the skill's entry. The
// skill may have been updated since: get its entry again with [Client.Skill].
var ErrSkillChanged = skillfile.ErrChanged

func (c *Client) hasSkills() bool {
	return c.conn.Info().Capabilities.Extensions[mcp.ExtensionSkills] != nil
}

// Skills yields the entries of the server's skills, and reads none of their
// files. A server may have more skills than it lists.
func (c *Client) Skills(ctx context.Context, opts ...CallOption) iter.Seq2[mcp.Skill, error] {
	return list(ctx, c, opts, listing[mcp.Skill]{
		method: mcp.MethodListSkills, member: "skills", declared: c.hasSkills(),
		decode: func(raw []byte, s *mcp.Skill) (string, error) {
			err := skillfile.Decode(raw, s)
			return s.URI, err
		},
	})
}

// Skill returns the current entry of a skill, listed or not, by the URI of its SKILL.md.
func (c *Client) Skill(ctx context.Context, uri string, opts ...CallOption) (mcp.Skill, error) {
	if !c.hasSkills() {
		return mcp.Skill{}, c.wrap(errors.New("the server has no skills"))
	}
	var result mcp.Fields
	if err := c.Request(ctx, mcp.MethodGetSkill, clientcore.Object("uri", uri), &result, opts...); err != nil {
		return mcp.Skill{}, err
	}
	var s mcp.Skill
	err := skillfile.Decode(result["skill"], &s)
	if err == nil && s.URI != uri {
		err = errors.New("it is another skill's")
	}
	if err != nil {
		return mcp.Skill{}, c.wrap(fmt.Errorf("the entry of the skill %q: %w", uri, err))
	}
	for _, f := range s.Files { // what is cached may be older than this entry
		c.cache.drop(f.URI, mcp.MethodReadResource)
	}
	return s, nil
}

// ReadSkill returns a skill's file by its path within the skill, such as
// "references/forms.md". An empty path means its SKILL.md. The entry must list
// the file with its size and digest, and a SKILL.md with its frontmatter, or the
// error is [ErrSkillChanged]. That shows that the two agree, not that either can
// be trusted: a skill is the server's text.
func (c *Client) ReadSkill(ctx context.Context, skill mcp.Skill, path string, opts ...CallOption) (*mcp.ResourceContents, error) {
	return skillfile.Read(skill, path, func(uri string) (*mcp.ReadResourceResult, error) { return c.ReadResource(ctx, uri, opts...) })
}
