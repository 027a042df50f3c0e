package servercore

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/adapt"
	"github.com/patchbay/patchbay/mcp"
)

type skill struct{ def mcp.Skill }

func (s *skill) encode(*revision.Revision) ([]byte, error) { return codec.Marshal(s.def) }

// SetSkills lists skills in place of the earlier ones. Their files must have been
// added as resources. Those of the earlier ones that no skill has now are removed.
func (s *Server) SetSkills(skills []mcp.Skill) error {
	earlier, current, files := s.skills.all(), map[string]bool{}, map[string]bool{}
	for _, def := range skills {
		definition, err := codec.Marshal(def)
		if err != nil {
			return err
		}
		s.skills.put(def.URI, &skill{def}, definition)
		current[def.URI] = true
		for _, f := range def.Files {
			files[f.URI] = true
		}
	}
	for _, old := range earlier {
		if !current[old.def.URI] {
			s.skills.remove(old.def.URI)
		}
		for _, f := range old.def.Files {
			if !files[f.URI] {
				s.RemoveResource(f.URI)
			}
		}
	}
	s.hasSkills.Store(true)
	s.offer(func(caps *mcp.ServerCapabilities) {
		extensions := mcp.Fields{mcp.ExtensionSkills: []byte(`{"directoryRead":true}`)}
		maps.Copy(extensions, caps.Extensions)
		caps.Extensions = extensions
		offerResources(caps)
	})
	return s.err
}

// serveSkills answers the methods of the skills extension.
func serveSkills(c *Call) error {
	switch c.method {
	case mcp.MethodGetSkill:
		return getSkill(c)
	case mcp.MethodReadDirectory:
		return readDirectory(c)
	}
	return c.srv.skills.list(c, "skills")
}

func getSkill(c *Call) error {
	uri := codec.Unquote(codec.Get(c.params, "uri"))
	found := c.srv.skills.get(uri)
	if found == nil {
		return invalidParams("there is no skill at %.200q", uri)
	}
	c.era.cacheHints(c, nil, "")
	return c.put(map[string]mcp.Skill{"skill": found.def})
}

// readDirectory lists a folder of the skills' files, on one page.
func readDirectory(c *Call) error {
	uri := codec.Unquote(codec.Get(c.params, "uri"))
	children := map[string]mcp.Resource{}
	for _, s := range c.srv.skills.all() {
		for _, f := range s.def.Files {
			rest, within := strings.CutPrefix(f.URI, uri+"/")
			name, _, deeper := strings.Cut(rest, "/")
			switch file := c.srv.resources.get(f.URI); {
			case !within || name == "" || file == nil:
			case deeper:
				plain, _ := url.PathUnescape(name)
				children[name] = mcp.Resource{URI: uri + "/" + name, Name: plain, MIMEType: "inode/directory"}
			default:
				children[name] = adapt.Resource(c.rev, file.def)
			}
		}
	}
	if len(children) == 0 {
		return invalidParams("there is no folder at %.200q", uri)
	}
	sorted := slices.SortedFunc(maps.Values(children), func(a, b mcp.Resource) int { return strings.Compare(a.URI, b.URI) })
	c.era.cacheHints(c, nil, "")
	return c.put(mcp.ListResourcesResult{Resources: sorted})
}
