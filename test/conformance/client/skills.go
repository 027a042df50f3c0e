package main

import (
	"context"
	"strings"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
)

// useSkills loads each skill and then reads its other files, unless the scenario
// is the one in which a host only lists them.
func useSkills(ctx context.Context, c *client.Client, s scenario) error {
	return each(c.Skills(ctx), func(skill mcp.Skill) error {
		if s.name == "sep-2640-client-no-prefetch" {
			return nil
		}
		_, err := c.ReadSkill(ctx, skill, "")
		for _, f := range skill.Files {
			if err == nil && f.URI != skill.URI {
				_, err = c.ReadSkill(ctx, skill, strings.TrimPrefix(f.URI, strings.TrimSuffix(skill.URI, "SKILL.md")))
			}
		}
		return err
	})
}
