package servercore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/yosida95/uritemplate/v3"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/adapt"
	"github.com/patchbay/patchbay/mcp"
)

// ReadFunc reads a resource. Vars holds the variables of its template, if any.
type ReadFunc func(ctx context.Context, c *Call, vars map[string]string) (*mcp.ReadResourceResult, error)

type resource struct {
	def  mcp.Resource
	read ReadFunc
}

func (r *resource) encode(rev *revision.Revision) ([]byte, error) {
	return codec.Marshal(adapt.Resource(rev, r.def))
}

type template struct {
	def     mcp.ResourceTemplate
	read    ReadFunc
	pattern *uritemplate.Template
	literal int // how many of its characters are fixed
}

func (t *template) encode(rev *revision.Revision) ([]byte, error) {
	return codec.Marshal(adapt.Template(rev, t.def))
}

// longestMatched is the longest URI that is tried against templates, whose
// matcher takes memory in proportion.
const longestMatched = 16 << 10

var expression = regexp.MustCompile(`\{[^}]*\}`)

func offerResources(caps *mcp.ServerCapabilities) {
	caps.Resources = &mcp.ResourcesCapability{ListChanged: true, Subscribe: true}
}

// AddResource adds a resource, or replaces the one with its URI.
func (s *Server) AddResource(def mcp.Resource, read ReadFunc) error {
	def.Name = cmp.Or(def.Name, def.URI)
	definition, err := own(&def)
	if scheme, _, ok := strings.Cut(def.URI, ":"); err == nil {
		if u, bad := url.Parse(scheme + ":"); !ok || bad != nil || u.Scheme == "" {
			err = errors.New("its URI has no scheme")
		}
	}
	if err != nil {
		return fmt.Errorf("resource %q: %w", def.URI, err)
	}
	changed := s.resources.put(def.URI, &resource{def, read}, definition)
	s.offer(offerResources)
	s.changed(resourceList, changed)
	return s.err
}

// RemoveResource reports whether there was such a resource.
func (s *Server) RemoveResource(uri string) bool {
	return s.changed(resourceList, s.resources.remove(uri))
}

// AddTemplate adds a template, or replaces the one with its URI template.
func (s *Server) AddTemplate(def mcp.ResourceTemplate, read ReadFunc) error {
	if def.URITemplate == "" {
		return errors.New("a resource template needs a URI template")
	}
	def.Name = cmp.Or(def.Name, def.URITemplate)
	pattern, invalid := uritemplate.New(def.URITemplate)
	definition, err := own(&def)
	if err = cmp.Or(invalid, err); err != nil {
		return fmt.Errorf("resource template %q: %w", def.URITemplate, err)
	}
	literal := len(expression.ReplaceAllString(def.URITemplate, ""))
	changed := s.templates.put(def.URITemplate, &template{def, read, pattern, literal}, definition)
	s.offer(offerResources)
	s.changed(resourceList, changed)
	return s.err
}

// RemoveTemplate reports whether there was such a template.
func (s *Server) RemoveTemplate(uriTemplate string) bool {
	return s.changed(resourceList, s.templates.remove(uriTemplate))
}

// resolve finds what reads uri: a resource, else the matching template that fixes
// the most characters, else the fallback. Read is nil if there is none.
func (s *Server) resolve(uri string) (read ReadFunc, vars map[string]string, mimeType string) {
	if r := s.resources.get(uri); r != nil {
		return r.read, nil, r.def.MIMEType
	}
	if len(uri) > longestMatched {
		return s.cfg.ReadResource, nil, ""
	}
	templates := s.templates.all()
	slices.SortFunc(templates, func(a, b *template) int {
		return cmp.Or(b.literal-a.literal, strings.Compare(a.def.URITemplate, b.def.URITemplate))
	})
	for _, t := range templates {
		if values := t.pattern.Match(uri); values != nil {
			vars = map[string]string{}
			for name, value := range values {
				vars[name] = strings.Join(value.V, ",")
			}
			return t.read, vars, t.def.MIMEType
		}
	}
	return s.cfg.ReadResource, nil, ""
}

func notFound(uri string) error {
	failure := mcp.Errorf(mcp.CodeResourceNotFound, "resource not found: %.200q", uri)
	failure.Data = append(codec.AppendString([]byte(`{"uri":`), uri), '}')
	return failure
}

// orNotFound gives the protocol's form to a handler's word that uri is missing.
func orNotFound(err error, uri string) error {
	if errors.Is(err, fs.ErrNotExist) {
		return notFound(uri)
	}
	return err
}

func readResource(c *Call) error {
	if c.name == "" {
		return invalidParams("%s needs a uri", c.method)
	}
	read, vars, mimeType := c.srv.resolve(c.name)
	if read == nil {
		return notFound(c.name)
	}
	if err := c.era.resume(c); err != nil {
		return err
	}
	var result *mcp.ReadResourceResult
	err := c.converse(func() (err error) {
		result, err = read(c.ctx, c, vars)
		return err
	})
	if err != nil {
		return orNotFound(err, c.name)
	}
	if result == nil {
		return notFound(c.name)
	}
	contents := slices.Clone(result.Contents)
	for i := range contents {
		if part := &contents[i]; part.URI == "" || part.URI == c.name {
			part.URI, part.MIMEType = c.name, cmp.Or(part.MIMEType, mimeType)
		}
	}
	c.resultMeta = result.Meta
	c.era.cacheHints(c, result.TTLMs, result.CacheScope)
	return c.put(mcp.ReadResourceResult{Contents: contents, Extra: result.Extra})
}
