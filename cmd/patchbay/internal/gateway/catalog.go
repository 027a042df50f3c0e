package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

// A catalog is what the gateway shows of its upstreams.
type catalog struct {
	offer, tools, resources, templates, prompts *follower

	resourceByURI *mirror[session.Resource]
	templateByURI *mirror[session.Template]
	promptByName  *mirror[session.Prompt]

	verbose map[string]bool // the upstreams that were asked for their whole log; offer's own
}

func (c *catalog) followers() []*follower {
	return []*follower{c.offer, c.tools, c.resources, c.templates, c.prompts}
}

// startMirrors fills the catalogue, and has it follow the Session from then on.
func (g *Gateway) startMirrors(ctx context.Context) {
	s, srv := g.session, g.server
	tools := &mirror[session.Tool]{
		list: s.Tools, key: g.toolName, add: g.addTool, remove: srv.RemoveTool, log: g.log,
	}
	resources := &mirror[session.Resource]{
		list: s.Resources, remove: srv.RemoveResource, log: g.log,
		key: func(r session.Resource) string { return r.URI },
		add: func(r session.Resource) error { return srv.AddResource(r.Resource, g.reader(r.Server)) },
	}
	templates := &mirror[session.Template]{
		list: s.Templates, remove: srv.RemoveTemplate, log: g.log,
		key: func(t session.Template) string { return t.URITemplate },
		add: func(t session.Template) error { return srv.AddTemplate(t.ResourceTemplate, g.reader(t.Server)) },
	}
	prompts := &mirror[session.Prompt]{
		list: s.Prompts, key: g.promptName, add: g.addPrompt, remove: srv.RemovePrompt, log: g.log,
	}
	g.catalog = catalog{
		offer: newFollower(g.updateOffer), tools: newFollower(tools.update), prompts: newFollower(prompts.update),
		resources: newFollower(resources.update), templates: newFollower(templates.update),
		resourceByURI: resources, templateByURI: templates, promptByName: prompts, verbose: map[string]bool{},
	}
	var first sync.WaitGroup
	for _, f := range g.catalog.followers() {
		first.Go(func() { f.refresh(ctx) })
		g.workers.Go(func() { f.follow(g.life) })
	}
	first.Wait()
}

// beforeList keeps a listing true even for upstreams that announce no changes.
func (g *Gateway) beforeList(ctx context.Context, req *server.Request) {
	switch c := &g.catalog; req.Method() {
	case mcp.MethodListTools:
		c.tools.refresh(ctx)
	case mcp.MethodListResources:
		c.resources.refresh(ctx)
	case mcp.MethodListTemplates:
		c.templates.refresh(ctx)
	case mcp.MethodListPrompts:
		c.prompts.refresh(ctx)
	}
}

var legalToolName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)

func (g *Gateway) toolName(t session.Tool) string {
	if g.opts.Unprefixed && legalToolName.MatchString(t.Name) {
		return t.Name
	}
	return t.Alias
}

func (g *Gateway) promptName(p session.Prompt) string {
	if g.opts.Unprefixed {
		return p.Name
	}
	return p.Alias
}

func (g *Gateway) addTool(t session.Tool) error {
	def := t.Tool
	// The gateway follows an upstream's task to its end, so to clients it is a plain call.
	def.Name, def.Execution = g.toolName(t), nil
	return g.server.AddRawTool(def, func(ctx context.Context, req *server.Request, args json.RawMessage) (*mcp.CallToolResult, error) {
		return g.callTool(ctx, req, t.Server, t.QualifiedName, args)
	}, &server.ToolOptions{SkipValidation: true})
}

func (g *Gateway) addPrompt(p session.Prompt) error {
	def := p.Prompt
	def.Name = g.promptName(p)
	return g.server.AddPrompt(def, func(ctx context.Context, req *server.Request, args map[string]string) (*mcp.GetPromptResult, error) {
		return g.getPrompt(ctx, req, p, args)
	})
}

// updateOffer declares what at least one upstream serves. Changes to lists are
// always announced, since the gateway notices them itself.
func (g *Gateway) updateOffer(ctx context.Context) (changed bool) {
	var caps mcp.ServerCapabilities
	var instructions []string
	statuses := g.session.Status()
	for _, s := range statuses {
		has := s.Info.Capabilities
		if has.Tools != nil || s.Info.Protocol == "" { // one that is yet to come up most likely brings tools
			caps.Tools = &mcp.ListCapability{ListChanged: true}
		}
		if has.Prompts != nil {
			caps.Prompts = &mcp.ListCapability{ListChanged: true}
		}
		if has.Resources != nil {
			subscribe := has.Resources.Subscribe || caps.Resources != nil && caps.Resources.Subscribe
			caps.Resources = &mcp.ResourcesCapability{ListChanged: true, Subscribe: subscribe}
		}
		if has.Completions != nil {
			caps.Completions = mcp.Fields{}
		}
		if has.Logging != nil {
			caps.Logging = mcp.Fields{}
		}
		if text := s.Info.Instructions; text != "" && g.opts.Unprefixed {
			instructions = append(instructions, text)
		} else if text != "" {
			instructions = append(instructions, fmt.Sprintf("Server %q, whose name prefixes its tools and prompts, says:\n%s", s.Name, text))
		}
	}
	if len(statuses) == 0 {
		caps.Tools = &mcp.ListCapability{}
	}
	g.server.SetCapabilities(&caps)
	g.server.SetInstructions(strings.Join(instructions, "\n\n"))
	g.askForLogs(ctx, statuses)
	return true
}

// askForLogs has each upstream with one level for all calls send its whole log,
// which is then filtered by each client's own level.
func (g *Gateway) askForLogs(ctx context.Context, statuses []session.Status) {
	for _, s := range statuses {
		if s.Info.Capabilities.Logging == nil || !hadHandshake(s) || g.catalog.verbose[s.Name] {
			continue
		}
		err := g.session.SetLogLevel(ctx, s.Name, mcp.LogDebug)
		if g.catalog.verbose[s.Name] = err == nil; err != nil {
			g.log.Debug("could not set an upstream's log level", "server", s.Name, "error", err)
		}
	}
}
