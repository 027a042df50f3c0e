package gateway

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/patchbay/patchbay/internal/mcpcore/servercore/adapt"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// A catalog is what the gateway shows of its upstreams.
type catalog struct {
	offer, tools, resources, templates, prompts *follower

	resourceByURI *mirror[session.Resource]
	templateByURI *mirror[session.Template]
	promptByName  *mirror[session.Prompt]

	// These are offer's own.
	offered mcp.ServerCapabilities
	verbose map[string]bool // the upstreams that were asked for their whole log
}

func (c *catalog) followers() []*follower {
	return []*follower{c.offer, c.tools, c.resources, c.templates, c.prompts}
}

// startMirrors fills the catalogue, and has it follow the Session from then on.
func (d *desk) startMirrors() {
	s, srv := d.session, d.server
	tools := &mirror[*tool]{
		session: s, log: d.log, list: d.listTools, add: d.addTool, remove: srv.RemoveTool,
		key:   func(t *tool) string { return t.def.Name },
		owner: func(t *tool) string { return t.owner },
	}
	resources := &mirror[session.Resource]{
		session: s, log: d.log, list: s.Resources, remove: srv.RemoveResource,
		key:   func(r session.Resource) string { return r.URI },
		owner: func(r session.Resource) string { return r.Server },
		add:   func(r session.Resource) error { return srv.AddResource(r.Resource, d.reader(r.Server)) },
	}
	templates := &mirror[session.Template]{
		session: s, log: d.log, list: s.Templates, remove: srv.RemoveTemplate,
		key:   func(t session.Template) string { return t.URITemplate },
		owner: func(t session.Template) string { return t.Server },
		add:   func(t session.Template) error { return srv.AddTemplate(t.ResourceTemplate, d.reader(t.Server)) },
	}
	prompts := &mirror[session.Prompt]{
		session: s, log: d.log, list: s.Prompts, key: d.promptName, add: d.addPrompt, remove: srv.RemovePrompt,
		owner: func(p session.Prompt) string { return p.Server },
	}
	d.catalog = catalog{
		offer: newFollower(d.updateOffer), tools: newFollower(tools.update), prompts: newFollower(prompts.update),
		resources: newFollower(resources.update), templates: newFollower(templates.update),
		resourceByURI: resources, templateByURI: templates, promptByName: prompts, verbose: map[string]bool{},
	}
	var first sync.WaitGroup
	for _, f := range d.catalog.followers() {
		first.Go(func() { f.refresh(d.life) })
		d.spawn(func() { f.follow(d.life) })
	}
	first.Wait()
}

// beforeList keeps a listing true even for upstreams that announce no changes.
func (d *desk) beforeList(ctx context.Context, req *request) {
	switch c := &d.catalog; req.Method() {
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

func (d *desk) promptName(p session.Prompt) string {
	if d.opts.Unprefixed {
		return p.Name
	}
	return p.Alias
}

func (d *desk) addPrompt(p session.Prompt) error {
	def := p.Prompt
	def.Name = d.promptName(p)
	return d.server.AddPrompt(def, func(ctx context.Context, req *request, args map[string]string) (*mcp.GetPromptResult, error) {
		return d.getPrompt(ctx, req, p, args)
	})
}

// updateOffer declares what at least one upstream serves. Changes to lists are
// always announced, since the gateway notices them itself.
func (d *desk) updateOffer(ctx context.Context) (changed bool) {
	var caps mcp.ServerCapabilities
	var instructions []string
	statuses := d.session.Status()
	for _, s := range statuses {
		has := s.Info.Capabilities
		if has.Tools != nil || s.Info.Protocol == "" { // one that is yet to come up most likely brings tools
			caps.Tools = &mcp.ListCapability{ListChanged: true}
		}
		if adapt.HasTasks(&has) {
			caps.Tasks = mcp.Fields{}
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
		if text := s.Info.Instructions; text != "" && d.opts.Unprefixed {
			instructions = append(instructions, text)
		} else if text != "" {
			instructions = append(instructions, fmt.Sprintf("Server %q, whose name prefixes its tools and prompts, says:\n%s", s.Name, text))
		}
	}
	if slices.ContainsFunc(statuses, func(s session.Status) bool { return s.State == session.Connecting }) {
		// It may replace one that clients are using, and the methods of that must stay.
		before := d.catalog.offered
		caps.Prompts, caps.Resources = cmp.Or(before.Prompts, caps.Prompts), cmp.Or(before.Resources, caps.Resources)
		if before.Completions != nil {
			caps.Completions = before.Completions
		}
	}
	// A task outlives its upstream's definition, and its client must be able to ask about it.
	if d.catalog.offered.Tasks != nil {
		caps.Tasks = mcp.Fields{}
	}
	if len(statuses) == 0 || d.opts.Tools != AllTools {
		caps.Tools = &mcp.ListCapability{ListChanged: true}
	}
	d.catalog.offered = caps
	d.server.SetCapabilities(&caps)
	d.server.SetInstructions(strings.Join(instructions, "\n\n"))
	d.askForLogs(ctx, statuses)
	for _, s := range statuses {
		if s.State == session.Ready {
			d.resubscribe(ctx, s.Name)
		}
	}
	return true
}

// askForLogs has each upstream with one level for all calls send its whole log,
// which is then filtered by each client's own level. A shared one's is no user's to set.
func (d *desk) askForLogs(ctx context.Context, statuses []session.Status) {
	for _, s := range statuses {
		told := d.catalog.verbose[s.Name] && s.State != session.Ready // one that has come up may be new under its name
		if s.Info.Capabilities.Logging == nil || !hadHandshake(s) || s.Shared || told {
			continue
		}
		err := d.session.SetLogLevel(ctx, s.Name, mcp.LogDebug)
		if d.catalog.verbose[s.Name] = err == nil; err != nil {
			d.log.Debug("could not set an upstream's log level", "server", s.Name, "error", err)
		}
	}
}
