package main

import (
	"testing/fstest"

	"github.com/patchbay/patchbay/server"
)

// addSkills serves a skill with folders of its own, and one under a prefix.
func addSkills(srv *server.Server) error {
	return srv.SetSkills(fstest.MapFS{
		"refunds/SKILL.md":                 {Data: []byte("---\nname: refunds\ndescription: Handle a request for a refund\nmetadata:\n  version: \"2\"\n---\nAnswer with one of templates/.\n")},
		"refunds/templates/letter.md":      {Data: []byte("We have refunded your order.\n")},
		"refunds/templates/regional/eu.md": {Data: []byte("You may withdraw within 14 days.\n")},
		"sales/quotes/SKILL.md":            {Data: []byte("---\nname: quotes\ndescription: Write a quote\n---\nState the price without tax.\n")},
	})
}
